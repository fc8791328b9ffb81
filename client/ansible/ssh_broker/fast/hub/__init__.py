"""The process that keeps a run's workers. Ansible forks for each task, so none of its own could. It imports nothing of
Ansible's, and writes no log, as what it carries may be `no_log`."""
