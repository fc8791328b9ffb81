"""`broker with --fast`, inside Ansible: modules go to a worker on the host, by way of the hub. docs/fast.md has the
design. None of this is imported without that flag."""
