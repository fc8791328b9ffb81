"""Tells a `broker` command with `--inventory` how Ansible would reach a host. It contacts nothing."""
from typing import Any

from ansible.plugins.action import ActionBase
from ssh_broker import compat, reports
from ssh_broker.hosts import Unavailable, describe


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        action = compat.action_of(self, task_vars)
        try:
            reports.send(describe(action.connection, action.connected_name))
        except Unavailable as reason:
            reports.send({"name": str(action.connected_name), "unavailable": str(reason)})
        except (AttributeError, KeyError, TypeError) as error:
            return {"failed": True, "msg": f"broker: login --inventory cannot work with {compat.RELEASE} ({error})"}
        return {"skipped": True}
