"""Takes a module's command and payload apart, into what starts a worker and what is the task's own."""
import hashlib
import json
import os
import re
import shlex
from typing import Any, Dict, List, NamedTuple, Optional

from ..hosts import address_of
from ..internals import ssh_options

ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
# Python, its libraries or Ansible's common code read these only as they start.
READ_AT_START = re.compile(
    r"(PYTHON|_?_PYVENV_|LD_|DYLD_|LC_|OPENSSL_|MALLOC_|_ANSIBLE_)\w*|LANG|LANGUAGE|LOCPATH|HOME|GLIBC_TUNABLES"
    r"|SUDO_(USER|UID|GID)"
)
ARCHIVE = re.compile(rb'''ZIPDATA = """|\nzip_?data=['"]''')
# One line, for a login shell such as csh. It reads the worker's source, after its length.
BOOTSTRAP = (
    "import sys; sys.path = list(filter(None, sys.path)); assert sys.version_info >= (3, 6); "
    "exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))"
)


class Module(NamedTuple):
    bootstrap: str
    shows_variables: bool  # on the worker's command line
    interpreter: List[str]
    variables: Dict[str, str]
    archive: str  # a digest
    wrapper: List[bytes]  # before the archive's text, that text, and after


def is_wrapper(payload: Any) -> bool:
    return isinstance(payload, bytes) and b"\n_ANSIBALLZ_WRAPPER = True" in payload[:8192]


def take_apart(command: str, payload: bytes) -> Optional[Module]:
    """Nothing unless both are as Ansible usually makes them. The command is variables, and then an interpreter."""
    opening = ARCHIVE.search(payload)
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    count = next((at for at, word in enumerate(words) if not ASSIGNMENT.match(word)), 0)
    variables = dict(word.split("=", 1) for word in words[:count])
    assignments = {name: f"{name}={shlex.quote(value)}" for name, value in variables.items()}
    interpreter = [shlex.quote(word) for word in words[count:]]
    needs_no_shell = command.split() == " ".join([*assignments.values(), *interpreter]).split()
    if not opening or not needs_no_shell or not interpreter:
        return None
    is_searched_for = not words[count].startswith("/") or len(interpreter) > 1
    at_start = [
        text
        for name, text in assignments.items()
        if READ_AT_START.fullmatch(name) or (name == "PATH" and is_searched_for)
    ]
    start = opening.end()
    end = payload.index(payload[start - 1:start], start)
    return Module(
        " ".join([*at_start, *interpreter, "-c", shlex.quote(BOOTSTRAP)]),
        bool(at_start),
        words[count:],
        variables,
        hashlib.sha256(payload[start:end]).hexdigest(),
        [payload[:start], payload[start:end], payload[end:]],
    )


def ssh_words(connection: Any) -> List[str]:
    """The host is held by now, so nothing may be asked."""
    address = address_of(connection)
    program = str(connection.get_option("ssh_executable"))
    options = ["-oBatchMode=yes", *ssh_options(connection, address), "-T", "-oControlPath=none"]
    return [program, *options, "--", address]


def describe_call(words: List[str], purpose: str = "") -> Dict[str, Any]:
    environment = {**os.environ, "BROKER_FALLBACK": "never", "BROKER_ANSIBLE_PURPOSE": purpose}
    return {"words": words, "environment": environment, "folder": os.getcwd()}


def describe_launch(connection: Any, ssh: List[str], command: str, is_unprivileged: bool) -> Dict[str, Any]:
    """`command` is the bootstrap as Ansible has wrapped it, perhaps in sudo. Equal keys can share a worker."""
    become = connection.become
    success = become.success if become and become.success and become.success in command else ""
    prompt = become.prompt if success else ""
    password = str(become.get_option("become_pass") or "") if prompt else ""
    lasting = command.replace(success, "").replace(prompt, "")
    return {
        **describe_call([*ssh, command], "worker"),
        "key": hashlib.sha256(json.dumps([lasting, password]).encode()).hexdigest(),
        "success": success,
        "prompt": prompt,
        "password": password,
        "keeps_house": not (success and is_unprivileged),
        "timeout": 2 + 3 * int(connection.get_option("timeout")),
    }
