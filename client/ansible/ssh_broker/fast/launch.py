"""Takes a module's command apart, into what starts a worker and what is the task's own."""
import hashlib
import json
import os
import re
import shlex
from typing import Any, NamedTuple, Optional

from .. import compat

ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
# Python, its libraries or Ansible's common code read these only as they start.
READ_AT_START = re.compile(
    r"(PYTHON|_?_PYVENV_|LD_|DYLD_|LC_|OPENSSL_|MALLOC_|_ANSIBLE_)\w*|LANG|LANGUAGE|LOCPATH|HOME|GLIBC_TUNABLES"
    r"|SUDO_(USER|UID|GID)"
)
# One line, for a login shell such as csh. It reads the worker's source, after its length.
BOOTSTRAP = (
    "import sys; sys.path = list(filter(None, sys.path)); assert sys.version_info >= (3, 6); "
    "exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))"
)


class Command(NamedTuple):
    bootstrap: str
    shows_variables: bool  # on the worker's command line
    interpreter: list[str]
    variables: dict[str, str]


def take_apart(command: str) -> Optional[Command]:
    """Nothing unless it is as Ansible usually makes it: variables, and then an interpreter."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    count = next((at for at, word in enumerate(words) if not ASSIGNMENT.match(word)), 0)
    variables = dict(word.split("=", 1) for word in words[:count])
    assignments = {name: f"{name}={shlex.quote(value)}" for name, value in variables.items()}
    interpreter = [shlex.quote(word) for word in words[count:]]
    needs_no_shell = command.split() == " ".join([*assignments.values(), *interpreter]).split()
    if not needs_no_shell or not interpreter:
        return None
    is_searched_for = not words[count].startswith("/") or len(interpreter) > 1
    at_start = [
        text
        for name, text in assignments.items()
        if READ_AT_START.fullmatch(name) or (name == "PATH" and is_searched_for)
    ]
    bootstrap = " ".join([*at_start, *interpreter, "-c", shlex.quote(BOOTSTRAP)])
    return Command(bootstrap, bool(at_start), words[count:], variables)


def ssh_words(connection: Any) -> list[str]:
    """The host is held by now, so nothing may be asked."""
    program = str(connection.get_option("ssh_executable"))
    options = ["-oBatchMode=yes", *compat.ssh_options(connection), "-T", "-oControlPath=none"]
    return [program, *options, "--", compat.address_of(connection)]


def host_key(connection: Any) -> str:
    """Equal for calls that may share what the run has learnt. Another password must be tried for itself."""
    return hashlib.sha256(json.dumps([ssh_words(connection), compat.login_password(connection)]).encode()).hexdigest()


def is_plain_sudo(become: Any) -> bool:
    """Another program or flag may start a login shell or pass variables on, and then no two tasks start alike."""
    flags = str(become.get_option("become_flags") or "").split()
    is_sudo = become.name == "sudo" and os.path.basename(become.get_option("become_exe") or "sudo") == "sudo"
    return is_sudo and all(re.fullmatch(r"-[HSn]+|--set-home|--stdin|--non-interactive", flag) for flag in flags)


def describe_call(words: list[str], purpose: str = "") -> dict[str, Any]:
    environment = {**os.environ, "BROKER_FALLBACK": "never", "BROKER_ANSIBLE_PURPOSE": purpose}
    return {"words": words, "environment": environment, "folder": os.getcwd()}


def is_unprivileged(connection: Any) -> bool:
    """Whether become goes to a user who cannot read the login user's files."""
    user = connection.become and connection.become.get_option("become_user")
    privileged = [*compat.shell_of(connection).get_option("admin_users"), connection.get_option("remote_user")]
    return bool(user) and user not in privileged


def describe_launch(connection: Any, ssh: list[str], command: str) -> dict[str, Any]:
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
        "account": str(become.get_option("become_user")) if success and is_unprivileged(connection) else "",
        "become_timeout": 2 + int(connection.get_option("timeout")),  # as Ansible has it
        "timeout": 2 + 3 * int(connection.get_option("timeout")),
    }
