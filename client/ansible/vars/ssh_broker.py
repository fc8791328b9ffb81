"""Switches ssh-broker's plugin on. It is a vars plugin, and gives no variables, because that kind alone is loaded for
every run without being enabled and without hiding anything of the user's."""
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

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

    def get_vars(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}


def attach() -> None:
    """The package is imported by path, as Ansible would take anything below this folder for a plugin."""
    spec = importlib.util.spec_from_file_location("ssh_broker", Path(__file__).parents[1] / "ssh_broker/__init__.py")
    assert spec and spec.loader
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("ssh_broker.attach").attach(str(Path(__file__).parent))


def refuse_synchronize(reason: str) -> None:
    """With no guard on its password it must not run, so Ansible is given this action in its place."""

    class ActionModule(ActionBase):  # type: ignore[misc]
        def run(self, *_: Any, **__: Any) -> dict[str, Any]:
            return {"failed": True, "msg": f"broker: {reason}"}

    for name in "ansible_collections.ansible.posix.plugins.action.synchronize", "ansible.plugins.action.synchronize":
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name])["ActionModule"] = ActionModule


if "ssh_broker" not in sys.modules:
    # An uninstall would leave the compiled files behind.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    try:
        attach()
    except Exception as error:
        fault = (
            f"the plugin cannot attach to ansible-core {release.__version__} ({type(error).__name__}: {error}). "
            "Tasks still run over the broker, without --fast, but every synchronize fails, as it could give a password "
            "away. Upgrade or reinstall ssh-broker."
        )
        refuse_synchronize(fault)
        Display().warning(f"ssh-broker: {fault}")
    finally:
        sys.dont_write_bytecode = before
