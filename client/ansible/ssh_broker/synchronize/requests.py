"""Requests for a grant; client/ansible_support/grant.cpp lists their fields. Each function here can raise Unavailable.

Nothing about the target comes from the module's arguments, where the source's user and port may stand.
"""
import contextlib
import functools
import json
import re
from typing import Any, Iterator

from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean

from .. import compat
from ..features import COPIES_BETWEEN_HOSTS
from ..hosts import Unavailable, describe
from .permit import is_pull, permit
from .rsync_opts import remote_program


@contextlib.contextmanager
def asking_ansible() -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except AnsibleError as error:
        raise Unavailable(str(error)) from error
    except Exception as error:
        COPIES_BETWEEN_HOSTS.turn_off(f"{type(error).__name__}: {error}")
        obstacle = COPIES_BETWEEN_HOSTS.obstacle
        raise Unavailable(f"the plugin cannot do that with {compat.RELEASE} ({obstacle})") from error


@asking_ansible()
def sudo_password(action: compat.Action, arguments: dict[str, Any]) -> str:
    """The action writes `sudo` into rsync_path under become. A task's own gets the password only then too."""
    if not remote_program(arguments).startswith("sudo "):
        return ""
    target = compat.OwnHost(action)
    is_by_become = arguments.get("rsync_path") and not action.task.args.get("rsync_path")
    has_become = action.task.become or boolean(target.variable("ansible_become"), strict=False)
    return target.sudo_password() if is_by_become or has_become else ""


@asking_ansible()
def describe_target(action: compat.Action) -> dict[str, Any]:
    name, target = action.variables["inventory_hostname"], compat.OwnHost(action)
    connection = target.ssh_connection()
    if connection is None:
        raise Unavailable(f"Ansible reaches {name} by {target.connection_name()}, not by its own ssh plugin")
    return describe(connection, name)


def route_of_tasks(action: compat.Action, arguments: dict[str, Any]) -> str:
    """How Ansible itself reaches the target, for the ssh of an rsync on the controller. Empty if that is not known."""
    path = str(arguments["src" if is_pull(arguments) else "dest"])
    typed = re.match(r"(?:\[(?:[^@\]]*@)?([^\]]+)\]|(?:[^@/:]*@)?\[([^\]]+)\]|(?:[^@/:]*@)?([^@/:]+)):", path)
    # The task may name another host, and then the action adds none.
    if not typed or path == str(action.task.args.get("src" if is_pull(arguments) else "dest")):
        return ""
    try:
        return json.dumps(["".join(typed.groups("")), *describe_target(action)["ssh"]])
    except Unavailable:
        return ""


def account_of(arguments: dict[str, Any]) -> str:
    """The target as the source's own ssh would reach it."""
    account = re.match(r"(?:\[[^\]]*\]|[^:])*", str(arguments["src" if is_pull(arguments) else "dest"]))
    return f"{account.group() if account else ''}:{arguments.get('dest_port') or 22}"


def expand(action: compat.Action, call: compat.ModuleCall, word: str) -> tuple[str, str]:
    """The `command` module expands its arguments as synchronize's does, and runs as the same user."""
    script = 'printf "%s\\0" "$1"; pwd -P'
    result = action.run_beside(call, "ansible.legacy.command", {"argv": ["/bin/sh", "-c", script, "sh", word]})
    expanded, separator, folder = str(result.get("stdout")).rpartition("\0")
    if not separator:
        raise Unavailable(f"{action.connected_name} cannot say what {word} stands for: {result.get('msg')}")
    return expanded, folder


@asking_ansible()
def for_controller(action: compat.Action, call: compat.ModuleCall) -> dict[str, Any]:
    arguments = call.arguments
    target = describe_target(action)
    if action.task.args.get("dest_port"):
        target["ssh"][:0] = ["-p", str(action.task.args["dest_port"])]
    if boolean(arguments.get("verify_host"), strict=False):
        target["ssh"][:0] = ["-o", "StrictHostKeyChecking=yes"]
    allowed = permit(action.task, arguments, functools.partial(expand, action, call))
    return {**allowed, "target": target, "sudo_password": sudo_password(action, arguments)}


@asking_ansible()
def for_source(action: compat.Action, call: compat.ModuleCall) -> dict[str, Any]:
    if compat.PASSWORD_PARAMETER not in call.arguments:
        raise LookupError(f"synchronize has no {compat.PASSWORD_PARAMETER}")
    connection = compat.stock_connection(action)
    source = describe(connection, action.connected_name)
    if not compat.is_plain_ssh(connection):
        raise Unavailable(f"the connection plugin of {action.connected_name} may run commands somewhere else")
    user = connection.become and connection.become.get_option("become_user")
    paths = [] if is_pull(call.arguments) else [str(call.arguments["src"])]
    source_side = {"python": python_of(action), "user": str(user or ""), "paths": paths}
    return {**for_controller(action, call), "source": source, **source_side}


def python_of(action: compat.Action) -> str:
    """The one that Ansible uses on the source, or is likely to find there."""
    variables = compat.delegate_variables(action)
    discovered = (variables.get("ansible_facts") or {}).get("discovered_interpreter_python")
    named = (variables.get("ansible_python_interpreter"), discovered)
    return next((str(one) for one in named if re.fullmatch(r"/[\w./+-]*", str(one))), "/usr/bin/python3")
