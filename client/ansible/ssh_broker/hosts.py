"""How Ansible reaches a host, in the form that the `broker` program reads."""
import contextlib
import functools
import os
import shutil
from pathlib import Path
from typing import Any, Dict, Iterator, List

from .internals import context_of, runs_ssh, ssh_options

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


def address_of(connection: Any) -> str:
    host = connection.get_option("host")
    is_unset = not host or host == "inventory_hostname"  # the default, which older releases leave as it stands
    return str(context_of(connection).remote_addr if is_unset else host)


def program_of(connection: Any) -> str:
    """The name of the file behind ssh_executable."""
    program = str(connection.get_option("ssh_executable"))
    return Path(shutil.which(program) or program).resolve().name


def without(words: List[str], unwanted: List[str]) -> List[str]:
    for at in range(len(words)):
        if words[at:at + len(unwanted)] == unwanted:
            return words[:at] + words[at + len(unwanted):]
    return words


def describe(connection: Any, name: str) -> Dict[str, Any]:
    if not runs_ssh(connection):
        raise Unavailable(f"Ansible reaches {name} by {connection.transport}, not by its own ssh plugin")
    if program_of(connection) not in ("broker", "ssh"):
        raise Unavailable(f"Ansible reaches {name} through {connection.get_option('ssh_executable')}")
    address = address_of(connection)
    return {
        "name": str(name),
        "ssh": [*without(ssh_options(connection, address), NO_PASSWORD_OPTIONS), "--", address],
        "password": str(connection.get_option("password") or context_of(connection).password or ""),
        "prompt": str(connection.get_option("sshpass_prompt") or "assword"),
    }


@contextlib.contextmanager
def marking_calls(variable: str, word: str) -> Iterator[None]:
    """Tells broker-ssh something about the calls inside; see client/config/ansible_call.hpp."""
    os.environ[variable] = word
    try:
        yield
    finally:
        del os.environ[variable]


without_shims = functools.partial(marking_calls, "BROKER_ANSIBLE_PURPOSE", "without-shims")
queueing = functools.partial(marking_calls, "BROKER_ANSIBLE_QUEUE", "yes")
