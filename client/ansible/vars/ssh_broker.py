"""Switches ssh-broker's plugin on. It is a vars plugin, and gives no variables, because that kind alone is loaded for
every run without being enabled and without hiding anything of the user's."""
import importlib.util
import sys
from pathlib import Path
from typing import Any, Dict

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


def import_package() -> None:
    """By path, as Ansible would take anything below this folder for a plugin."""
    spec = importlib.util.spec_from_file_location("ssh_broker", Path(__file__).parents[1] / "ssh_broker/__init__.py")
    assert spec and spec.loader
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    package.attach(str(Path(__file__).parent))


if "ssh_broker" not in sys.modules:
    # An uninstall would leave the compiled files behind.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    try:
        import_package()
    except Exception as error:
        Display().warning(
            f"ssh-broker's plugin cannot attach to this Ansible ({error}). A delegated synchronize runs as it does "
            "without the plugin: it needs a [[delegate]] rule, and a target's inventory password goes to the source."
        )
    finally:
        sys.dont_write_bytecode = before
