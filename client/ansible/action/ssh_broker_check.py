"""Tells `broker doctor` which features work with this Ansible, by rehearsing each one. It contacts nothing."""
import sys
from typing import Any, Callable, Sequence

from ansible.plugins.action import ActionBase
from ssh_broker import calls, compat, features, reports
from ssh_broker.host.worker.frames import Frame
from ssh_broker.hosts import describe
from ssh_broker.synchronize import requests, steering


class AgreeableHub:
    """Knows the host already, and has every module succeed."""

    def ask(self, fields: dict[str, Any], blobs: Sequence[bytes] = ()) -> Frame:
        if fields["verb"] == "run":
            return Frame({"status": 0}, [b'{"in_worker": true}', b""])
        return Frame({"is reached": "yes", "has /tmp": "", "leads to broker": True}, [])


def mark_calls(action: compat.Action) -> None:
    with calls.marking(action):
        pass


def carry_a_copy(action: compat.Action) -> None:
    with steering.steer(action, None):
        requests.describe_target(action)
        compat.OwnHost(action).sudo_password()


def use_a_worker(action: compat.Action) -> None:
    sys.dont_write_bytecode = True  # an uninstall would leave the compiled files behind
    from ssh_broker.fast import modules

    hub: Any = AgreeableHub()
    with modules.using_workers(action, hub):
        action.connection.set_option("ssh_executable", "false")  # in case the module goes the ordinary way
        try:
            result = action.run_module("ansible.builtin.ping")
        except Exception:
            result = {}
    if not result.get("in_worker"):
        raise LookupError(features.FAST.obstacle or "a module does not reach the worker")


REHEARSALS: dict[str, Callable[[compat.Action], object]] = {
    "plays": lambda _: None,  # they need nothing of the plugin
    features.MARKED_CALLS.name: mark_calls,
    "login --inventory": lambda action: describe(action.connection, action.connected_name),
    features.COPIES_BETWEEN_HOSTS.name: carry_a_copy,
    features.FAST.name: use_a_worker,
}


def obstacle_to(rehearse: Callable[[compat.Action], object], action: compat.Action) -> str:
    try:
        rehearse(action)
    except Exception as error:
        return str(error) or type(error).__name__
    return ""


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        action = compat.action_of(self, task_vars)
        found = [{"name": name, "obstacle": obstacle_to(rehearse, action)} for name, rehearse in REHEARSALS.items()]
        reports.send({"release": compat.RELEASE, "features": found})
        return {"skipped": True}
