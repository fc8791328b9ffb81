"""Which Ansible this is, and how it finds vars plugins."""
import os
from pathlib import Path

from ansible import constants, release
from ansible.plugins import loader
from ansible.vars import plugins

RELEASE = f"ansible-core {release.__version__}"


def restore_vars_plugins(our_folder: str) -> None:
    """ANSIBLE_VARS_PLUGINS hides the folders that ansible.cfg names, and the default ones."""
    if os.environ.get("ANSIBLE_VARS_PLUGINS") != our_folder:
        return
    del os.environ["ANSIBLE_VARS_PLUGINS"]
    try:
        hidden = constants.config.get_config_value("DEFAULT_VARS_PLUGIN_PATH", variables=vars(constants))
    finally:
        os.environ["ANSIBLE_VARS_PLUGINS"] = our_folder
    finder = loader.vars_loader
    visible = set(finder.all(path_only=True))
    finder.config = hidden
    finder.add_directory(our_folder)  # which also has it look again
    if hasattr(plugins, "cached_vars_plugin_order"):
        enable_by_name([Path(path).stem for path in finder.all(path_only=True) if path not in visible])
    else:
        list(finder.all(class_only=True))


def enable_by_name(names: list[str]) -> None:
    """2.16.0 to 2.16.3 list the plugins only once, and are in the middle of that. They read the enabled ones next."""
    automatic = [name for name in names if not getattr(loader.vars_loader.get(name), "REQUIRES_ENABLED", False)]
    constants.VARIABLE_PLUGINS_ENABLED[:0] = [name for name in automatic if name != "ssh_broker"]
