"""ssh-broker's Ansible plugin. It carries delegated synchronize, and tells the broker what a call is for.

internals.py is the only module that uses Ansible's private methods, and synchronize.py decides how a copy goes.
"""
import os
from typing import Any, Dict, Optional

from . import internals, synchronize
from .hosts import address_of, purpose

FACT_MODULES = {"setup", "ansible.builtin.setup", "ansible.legacy.setup"}


def attach(vars_folder: str) -> None:
    internals.restore_vars_plugins(vars_folder)
    internals.hook(name_host, run_module)


def name_host(connection: Any, name: str) -> None:
    """With the address, since whatever the task starts inherits the variable, and may call another host."""
    if connection.transport == "ssh":
        os.environ["BROKER_ANSIBLE_HOST"] = f"{address_of(connection)} {name}"
    else:
        os.environ.pop("BROKER_ANSIBLE_HOST", None)


def run_module(step: internals.Step, module: Optional[str], arguments: Dict[str, Any]) -> Dict[str, Any]:
    if module == "ansible.posix.synchronize":
        return synchronize.run(step, arguments)
    if step.connection.transport != "ssh":
        return step.execute(arguments)
    if (module or step.task.action) in FACT_MODULES:
        with purpose("without-shims"):
            return step.execute(arguments)
    # A task's own PATH would hide the shims of a [[delegate]] rule.
    return step.execute(arguments, path_prefix="${SSH_BROKER_SHIMS:+$SSH_BROKER_SHIMS:}" if step.sets_path() else "")
