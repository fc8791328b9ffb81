"""Ansible's `ssh` connection plugin, and its shell plugin."""
import contextlib
import inspect
import io
import os
import shlex
from typing import Any, Callable, ContextManager, Iterator, Optional

from ansible import constants
from ansible.plugins import loader

from .methods import wrapping


def is_ssh(connection: Any) -> bool:
    """Whether it is Ansible's own plugin, or built on it. Mitogen's has the same `transport`, and is neither."""
    kind = connection if isinstance(connection, type) else type(connection)
    return any(base.__module__.endswith(".connection.ssh") for base in kind.__mro__)


def is_plain_ssh(connection: Any) -> bool:
    """Whether it is Ansible's own plugin itself. One that is built on it may change where a command runs."""
    return is_ssh(connection) and connection.ansible_name == "ansible.builtin.ssh"


def shell_of(connection: Any) -> Any:
    return connection._shell


def forget_folder(connection: Any) -> None:
    """Keeps Ansible from trying to remove its temporary folder."""
    shell_of(connection).tmpdir = None


@contextlib.contextmanager
def taking_over_retries(connection: Any) -> Iterator[int]:
    """Gives the number of times that Ansible would run a command again after losing its connection."""
    retries = int(connection.get_option("reconnection_retries")) if is_ssh(connection) else 0
    if retries:
        connection.set_option("reconnection_retries", 0)
    try:
        yield retries
    finally:
        if retries:
            connection.set_option("reconnection_retries", retries)


def address_of(connection: Any) -> str:
    return str(connection.get_option("host") or connection.host)


def is_set_for_all_hosts(connection: Any, option: str) -> bool:
    """Whether its value comes from ansible.cfg or the environment."""
    loader.connection_loader.get("ssh", class_only=True)  # which reads its options, if it went by another name so far
    value, origin = constants.config.get_config_value_and_origin(option, plugin_type="connection", plugin_name="ssh")
    return bool(origin != "default" and value == connection.get_option(option))


def login_password(connection: Any) -> str:
    """Empty unless Ansible would give it to the server. With a PKCS#11 provider, it is a smartcard's PIN."""
    mechanism = connection.has_option("password_mechanism") and connection.get_option("password_mechanism")
    is_pin = connection.get_option("pkcs11_provider")
    return "" if mechanism == "disable" or is_pin else str(connection.get_option("password") or "")


def ssh_options(connection: Any) -> list[str]:
    """The options that Ansible gives ssh when it has no password. With one, releases before 2.21 start on sshpass."""
    context, build = connection._play_context, connection._build_command
    hidden = {name: connection.get_option(name) for name in ("password", "pkcs11_provider")}
    connection.host, in_context, context.password = address_of(connection), context.password, None
    # set_option(None) would bring back a value from ansible.cfg.
    for name in hidden:
        connection.set_option(name, "")
    try:
        options = [os.fsdecode(word) for word in build("ssh", "ssh")[1:]]
    finally:
        context.password = in_context
        for name, value in hidden.items():
            connection.set_option(name, value)
    return [*(["-o", f"PKCS11Provider={hidden['pkcs11_provider']}"] if hidden["pkcs11_provider"] else []), *options]


def wrapping_module_command(shell: Any, build: Callable[..., str]) -> ContextManager[None]:
    if list(inspect.signature(type(shell).build_module_command).parameters)[1:4] != ["env_string", "shebang", "cmd"]:
        raise TypeError("build_module_command has other parameters")
    return wrapping(shell, "build_module_command", build)


def editing_assignments(connection: Any, edit: Callable[[str], str]) -> ContextManager[None]:
    """`edit` gets the text for sh that sets the task's environment, which stands inside become and before a module."""
    shell = shell_of(connection)

    def build(stock: Callable[..., str], env_string: str, *words: Any, **named: Any) -> str:
        return stock(edit(env_string), *words, **named)

    return wrapping_module_command(shell, build) if shell.SHELL_FAMILY == "sh" else contextlib.nullcontext()


def replacing_piped_command(connection: Any, replace: Callable[[str], str]) -> ContextManager[None]:
    """`replace` gets the command that a module is about to be piped to, before become and without others' edits."""
    shell = shell_of(connection)

    def build(stock: Callable[..., str], env_string: str, shebang: str, cmd: str, *words: Any, **named: Any) -> str:
        if cmd:  # the path of a module that was uploaded
            return stock(env_string, shebang, cmd, *words, **named)
        return replace(type(shell).build_module_command(shell, env_string, shebang, cmd, *words, **named))

    return wrapping_module_command(shell, build)


def prefixing_path(connection: Any, prefix: str, inherited: str = "") -> ContextManager[None]:
    """Both are text for sh. `prefix` goes before the task's own PATH, or else before `inherited`, if that is given."""

    def edit(assignments: str) -> str:
        own = [shlex.quote(word[len("PATH="):]) for word in shlex.split(assignments) if word.startswith("PATH=")]
        path = own[0] if own else inherited
        return f"{assignments} PATH={prefix}{path}" if path else assignments

    return editing_assignments(connection, edit)


def keep_password_pipe_open(connection: Any) -> None:
    """Ansible writes the password after it has started sshpass, and fails the task if that is just then exiting. Over
    a held connection a command can be that quick, so the pipe gets a second reader."""

    def store(owner: Any, pipe: Optional[tuple[int, int]]) -> None:
        vars(owner)["sshpass_pipe"] = pipe
        if pipe:
            owner.ssh_broker_pipe_reader = io.FileIO(os.dup(pipe[0]))

    type(connection).sshpass_pipe = property(lambda owner: vars(owner).get("sshpass_pipe"), store)
