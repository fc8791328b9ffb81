"""How Ansible reaches a host, in the form that the `broker` program reads."""
import os
import shutil
from pathlib import Path
from typing import Any

from . import compat

PREFIX = Path(__file__).resolve().parents[4]

# Ansible adds these for a host with no password. The broker only ever asks, so they would just keep a person from
# answering.
NO_PASSWORD_OPTIONS = [
    *("-o", "KbdInteractiveAuthentication=no"),
    *("-o", "PreferredAuthentications=gssapi-with-mic,gssapi-keyex,hostbased,publickey"),
    *("-o", "PasswordAuthentication=no"),
]


class Unavailable(Exception):
    """The broker cannot serve a host, for a reason that is no sign of an attack."""


def program_of(connection: Any) -> str:
    """The name of the file behind ssh_executable."""
    program = str(connection.get_option("ssh_executable"))
    return Path(shutil.which(program) or program).resolve().name


def without(words: list[str], unwanted: list[str]) -> list[str]:
    for at in range(len(words)):
        if words[at:at + len(unwanted)] == unwanted:
            return words[:at] + words[at + len(unwanted):]
    return words


def describe(connection: Any, name: str) -> dict[str, Any]:
    if not compat.is_ssh(connection):
        raise Unavailable(f"Ansible reaches {name} by {connection.transport}, not by its own ssh plugin")
    if program_of(connection) not in ("broker", "ssh"):
        raise Unavailable(f"Ansible reaches {name} through {connection.get_option('ssh_executable')}")
    options = without(compat.ssh_options(connection), NO_PASSWORD_OPTIONS)
    return {
        "name": str(name),
        "ssh": [*options, "--", compat.address_of(connection)],
        "password": compat.login_password(connection),
        "prompt": str(connection.get_option("sshpass_prompt") or "assword"),
        "agent": os.environ.get("SSH_AUTH_SOCK", ""),
    }
