"""The worker of `--fast`, which runs on a host. The hub sends this source at the start of its session, so it is never
in a file there. It must run on Python 3.6, with only the standard library."""
