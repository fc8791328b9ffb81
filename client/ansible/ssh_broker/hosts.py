"""How Ansible reaches a host, in the form that the `broker` program reads."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, Optional

from . import compat

PREFIX = Path(__file__).resolve().parents[4]

# Ansible adds these for a host with no password. The broker only ever asks, so they would just keep a person from
# answering.
NO_PASSWORD_OPTIONS = [
    *("-o", "KbdInteractiveAuthentication=no"),
    *("-o", "PreferredAuthentications=gssapi-with-mic,gssapi-keyex,hostbased,publickey"),
    *("-o", "PasswordAuthentication=no"),
]
WRAPPER_SECONDS = 60


class Unavailable(Exception):
    """The broker cannot serve a host, for a reason that is no sign of an attack."""


def program_of(connection: Any, option: str = "ssh_executable") -> Path:
    program = str(connection.get_option(option))
    return Path(shutil.which(program) or program).resolve()


def is_ours(program: Path) -> bool:
    return program.name == "broker"


def is_openssh(program: Path) -> bool:
    return program.name == "ssh" and not is_script(program)


def is_script(program: Path) -> bool:
    try:
        with program.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


def call_behind_wrapper(connection: Any, options: list[str]) -> Optional[dict[str, Any]]:
    """What broker-ssh gets when the user's own ssh_executable is run. Nothing unless that is the same command.

    Neither broker-ssh, which is told to describe its call, nor OpenSSH, which is given -G, then connects.
    """
    command = "exit 0"
    words = [str(connection.get_option("ssh_executable")), *options, "-G", compat.address_of(connection), command]
    variables = {**os.environ, "BROKER_ANSIBLE_PURPOSE": "describe"}
    try:
        output = subprocess.run(words, env=variables, input=b"", capture_output=True, timeout=WRAPPER_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    calls = [json.loads(text) for text in re.findall(rb"(?m)^ssh-broker-call (.*)$", output)]
    if len(calls) != 1 or calls[0]["arguments"][-1:] != [command] or calls[0]["folder"] != os.getcwd():
        return None
    return {"ssh": without(calls[0]["arguments"][:-1], ["-G"]), "agent": calls[0]["agent"]}


def without(words: list[str], unwanted: list[str]) -> list[str]:
    for at in range(len(words)):
        if words[at:at + len(unwanted)] == unwanted:
            return words[:at] + words[at + len(unwanted):]
    return words


def describe(connection: Any, name: str) -> dict[str, Any]:
    if not compat.is_ssh(connection):
        raise Unavailable(f"Ansible reaches {name} by {connection.transport}, not by its own ssh plugin")
    options, program = without(compat.ssh_options(connection), NO_PASSWORD_OPTIONS), program_of(connection)
    call: Optional[dict[str, Any]]
    if is_ours(program) or is_openssh(program):
        call = {"ssh": [*options, "--", compat.address_of(connection)], "agent": os.environ.get("SSH_AUTH_SOCK", "")}
    else:
        call = call_behind_wrapper(connection, options)
    if not call:
        raise Unavailable(f"Ansible reaches {name} through {program}, which does not run the broker's ssh")
    return {
        **call,
        "name": str(name),
        "password": compat.login_password(connection),
        "prompt": str(connection.get_option("sshpass_prompt") or "assword"),
    }
