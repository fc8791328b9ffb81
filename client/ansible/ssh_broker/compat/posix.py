"""What ansible.posix's synchronize action reads, and what it gives its module."""
import importlib
import re
from typing import Any, Iterator, Mapping

PASSWORD_PARAMETER = "_local_rsync_password"
# The action reads the first two. Ansible's ssh plugin reads the third as well, so a later action might.
PASSWORD_VARIABLES = "ansible_ssh_pass", "ansible_password", "ansible_ssh_password"
ACTION_MODULES = "ansible_collections.ansible.posix.plugins.action.synchronize", "ansible.plugins.action.synchronize"


def runs_rsync(arguments: Mapping[str, Any]) -> bool:
    """An action that is built on synchronize may run other modules too."""
    return any(name.startswith("_local_rsync") for name in arguments)


class Hiding(Mapping[str, Any]):
    """Variables without the passwords. They are read only when asked for, as reading one can run a lookup."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables = variables

    def __getitem__(self, name: str) -> Any:
        if name in PASSWORD_VARIABLES:
            raise KeyError(name)
        return self.variables[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.variables if name not in PASSWORD_VARIABLES)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class HidingInHostvars(Mapping[str, Any]):
    def __init__(self, hostvars: Mapping[str, Any], host: str) -> None:
        self.hostvars, self.host = hostvars, host

    def __getitem__(self, host: str) -> Any:
        return Hiding(self.hostvars[host]) if host == self.host else self.hostvars[host]

    def __contains__(self, host: object) -> bool:
        return host in self.hostvars

    def __iter__(self) -> Iterator[str]:
        return iter(self.hostvars)

    def __len__(self) -> int:
        return len(self.hostvars)


def without_password(variables: Mapping[str, Any]) -> dict[str, Any]:
    """A task's variables, with its host's password in neither of the two places where the action looks."""
    return {**Hiding(variables), "hostvars": HidingInHostvars(variables["hostvars"], variables["inventory_hostname"])}


def inventory_password(variables: Mapping[str, Any]) -> Any:
    """What the action would give the source, for a copy to another host."""
    own = variables["hostvars"][variables["inventory_hostname"]]
    return own.get("ansible_ssh_pass") or own.get("ansible_password")


def ssh_args_parameter() -> str:
    """The module's parameter for more ssh options, which ansible.posix 1.6 renamed, and began to document."""
    module = importlib.import_module("ansible_collections.ansible.posix.plugins.modules.synchronize")
    return "_ssh_args" if re.search(r"^\s*_ssh_args:", module.DOCUMENTATION, re.MULTILINE) else "ssh_args"
