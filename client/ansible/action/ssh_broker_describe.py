"""Tells `broker login --inventory` how Ansible would reach a host. It contacts nothing."""
import fcntl
import json
import os
from typing import Any, Dict

from ansible.plugins.action import ActionBase
from ssh_broker.hosts import Unavailable, describe
from ssh_broker.internals import Step


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: Any = None, task_vars: Any = None) -> Dict[str, Any]:
        try:
            host = describe(Step(self).connection, task_vars["inventory_hostname"])
        except Unavailable:
            return {"skipped": True}
        # It holds the password, so it must not be part of the result, which callbacks see.
        with open(__file__) as lock, open(int(os.environ["BROKER_ANSIBLE_PIPE"]), "w", closefd=False) as pipe:
            fcntl.flock(lock, fcntl.LOCK_EX)
            print(json.dumps(host), file=pipe, flush=True)
        return {"skipped": True}
