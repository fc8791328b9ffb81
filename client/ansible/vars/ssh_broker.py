"""Switches ssh-broker's plugin on. It is a vars plugin, and gives no variables, because that kind alone is loaded for
every run without being enabled and without hiding anything of the user's.

Ansible skips a plugin that does not load, which would leave passwords unguarded. So this file suits Python 3.6.
"""
import importlib.util
import sys
from pathlib import Path
from typing import Any, Dict

from ansible import release
from ansible.plugins.action import ActionBase
from ansible.plugins.vars import BaseVarsPlugin
from ansible.utils.display import Display

DOCUMENTATION = """
name: ssh_broker
short_description: Carries delegated synchronize over ssh-broker's connections
description: Gives no variables. See ssh-broker's docs/ansible.md.
"""


class VarsModule(BaseVarsPlugin):  # type: ignore[misc]
    REQUIRES_ENABLED = False
    is_stateless = True

    def get_vars(self, *_: Any, **__: Any) -> Dict[str, Any]:
        return {}


def attach() -> None:
    """The package is imported by path, as Ansible would take anything below this folder for a plugin."""
    spec = importlib.util.spec_from_file_location("ssh_broker", Path(__file__).parents[1] / "ssh_broker/__init__.py")
    assert spec and spec.loader
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("ssh_broker.attach").attach(str(Path(__file__).parent))


def could_give_password(task: Any, variables: Dict[str, Any]) -> bool:
    """Against the user's will, that is. A fact could come from the source, and so is no consent."""
    own = variables["hostvars"][variables["inventory_hostname"]]
    is_fact = "broker_delegate" in (variables.get("ansible_facts") or {})
    has_consent = variables.get("broker_delegate") == "direct" and not is_fact
    return bool(task.delegate_to) and not has_consent and ("ansible_ssh_pass" in own or "ansible_password" in own)


def refuse_unguarded_copies(reason: str) -> None:
    """The last defence, which uses nothing of the package that has failed."""
    stock_init = ActionBase.__init__

    def init(plugin: Any, task: Any, *words: Any, **named: Any) -> None:
        def run(tmp: Any = None, task_vars: Any = None) -> Any:
            if could_give_password(task, task_vars):
                return {"failed": True, "msg": f"broker: {reason}"}
            return type(plugin).run(plugin, task_vars=task_vars)

        stock_init(plugin, task, *words, **named)
        if any(base.__module__.endswith(".synchronize") for base in type(plugin).__mro__):
            plugin.run = run

    ActionBase.__init__ = init


if "ssh_broker" not in sys.modules:
    # An uninstall would leave the compiled files behind.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    try:
        attach()
    except Exception as error:
        fault = (
            f"the plugin cannot attach to ansible-core {release.__version__} ({type(error).__name__}: {error}). "
            "Tasks still run over the broker, without --fast, but a delegated synchronize fails if it could give a "
            "password away. Upgrade or reinstall ssh-broker, and use ansible-core 2.14 or later."
        )
        refuse_unguarded_copies(fault)
        Display().warning(f"ssh-broker: {fault}")
    finally:
        sys.dont_write_bytecode = before
