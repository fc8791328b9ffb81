"""The worker of `--fast`. The hub sends this source at the start of its session."""
