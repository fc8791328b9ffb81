"""ssh-broker's Ansible plugin. It carries delegated synchronize, and tells the broker what a call is for.

internals.py is the only module that uses Ansible's private methods, and synchronize.py decides how a copy goes.
fast/, hub/ and worker/ are `--fast`.
"""
import os
from typing import Any, Dict, Optional

from ansible.utils.display import Display

from . import internals, queue_lines, synchronize
from .hosts import address_of, without_shims

SYNCHRONIZE = "ansible.posix.synchronize"
FACT_MODULES = {"setup", "ansible.builtin.setup", "ansible.legacy.setup"}


def attach(vars_folder: str) -> None:
    internals.restore_vars_plugins(vars_folder)
    if os.environ.get("BROKER_FAST") != "yes" or not attach_with_workers():
        internals.hook(prepare_connection, run_module)


def attach_with_workers() -> bool:
    try:
        from .fast import connection, dependencies, link

        internals.check(internals.EXPECTED + internals.EXPECTED_BY_FAST)
        hub = link.HubLink()
    except Exception as error:
        Display().warning(f"ssh-broker's --fast does not work with this Ansible ({error}). Tasks run the ordinary way.")
        return False

    def on_connection(stock: Any, name: str) -> None:
        prepare_connection(stock, name)
        connection.adopt(stock, hub)

    def on_module(step: internals.Step, module: Optional[str], arguments: Dict[str, Any]) -> Dict[str, Any]:
        result = None if module == SYNCHRONIZE else connection.run_in_worker(step, arguments)
        return run_module(step, module, arguments) if result is None else result

    internals.hook(on_connection, on_module)
    internals.hook_commands(connection.run_command)
    shared = dependencies.Dependencies(hub)
    internals.hook_packing(shared.pack, shared.parse, shared.find_imports)
    return True


def prepare_connection(connection: Any, name: str) -> None:
    if internals.runs_ssh(connection):
        queue_lines.drop_from_results(connection)
        # With the address, since whatever the task starts inherits the variable, and may call another host.
        os.environ["BROKER_ANSIBLE_HOST"] = f"{address_of(connection)} {name}"
    else:
        os.environ.pop("BROKER_ANSIBLE_HOST", None)


def run_module(step: internals.Step, module: Optional[str], arguments: Dict[str, Any]) -> Dict[str, Any]:
    if module == SYNCHRONIZE:
        return synchronize.run(step, arguments)
    if not internals.runs_ssh(step.connection):
        return step.execute(arguments)
    if (module or step.task.action) in FACT_MODULES:
        with without_shims():
            return step.execute(arguments)
    # A task's own PATH would hide the shims of a [[delegate]] rule.
    return step.execute(arguments, path_prefix="${SSH_BROKER_SHIMS:+$SSH_BROKER_SHIMS:}" if step.sets_path() else "")
