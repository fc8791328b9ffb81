"""What the plugin tells broker-ssh about a task's calls, through the environment; see ansible_support/calls.hpp."""
import contextlib
import functools
import os
import re
import shlex
from typing import Any, Callable, Iterator

from ansible.errors import AnsibleError

from . import compat
from .features import OneWarning
from .hosts import is_openssh, is_ours, program_of

FACT_MODULES = "setup", "gather_facts"
QUEUE_LINE = re.compile(rb"^broker: (waiting for|got) a session on .*\n", re.MULTILINE)
BYPASSED, UNKNOWN_HOST_KEY = OneWarning(), OneWarning()


@contextlib.contextmanager
def setting(variable: str, word: str) -> Iterator[None]:
    before, os.environ[variable] = os.environ.get(variable, ""), word
    try:
        yield
    finally:
        os.environ[variable] = before


without_shims = functools.partial(setting, "BROKER_ANSIBLE_PURPOSE", "without-shims")
queueing = functools.partial(setting, "BROKER_ANSIBLE_QUEUE", "yes")


def drop_queue_lines(stock: Callable[..., Any], *words: Any, **named: Any) -> tuple[int, bytes, bytes]:
    """A `become` command that waits for a session says so on stderr, which `raw` would take for its own."""
    status, output, errors = stock(*words, **named)
    return status, output, QUEUE_LINE.sub(b"", errors)


def advise_on_host_key(host: str, stock: Callable[..., Any], *words: Any, **named: Any) -> Any:
    """For a host with a password, Ansible puts words of its own in place of broker-ssh's. The result stays as it is."""
    try:
        return stock(*words, **named)
    except AnsibleError as error:
        if "Host Key checking is enabled" in str(error):
            advice = f"To see the key and accept it, run: broker login --inventory FILE {shlex.quote(host)}"
            UNKNOWN_HOST_KEY.give(f"the host key of {host} is not known. {advice}")
        raise


@contextlib.contextmanager
def marking(action: compat.Action) -> Iterator[None]:
    connection = action.connection
    if not compat.is_ssh(connection):
        for variable in "BROKER_ANSIBLE_HOST", "BROKER_ANSIBLE_ALL_OURS":
            os.environ.pop(variable, None)
        yield
        return
    # With the address, since whatever the task starts inherits the variable, and may call another host.
    os.environ["BROKER_ANSIBLE_HOST"] = f"{compat.address_of(connection)} {action.connected_name}"
    programs = [program_of(connection, f"{tool}_executable") for tool in ("ssh", "sftp", "scp")]
    os.environ["BROKER_ANSIBLE_ALL_OURS"] = "yes" if all(map(is_ours, programs)) else "no"
    if is_openssh(programs[0]) and compat.is_set_for_all_hosts(connection, "ssh_executable"):
        BYPASSED.give(f"your ssh_executable is kept, so tasks run over {programs[0]} and not over the broker.")
    compat.keep_password_pipe_open(connection)
    with contextlib.ExitStack() as marks:
        marks.enter_context(compat.wrapping(connection, "exec_command", drop_queue_lines))
        advising = functools.partial(advise_on_host_key, str(action.connected_name))
        marks.enter_context(compat.wrapping(connection, "exec_command", advising))
        if action.task.action.rpartition(".")[2] in FACT_MODULES:
            marks.enter_context(without_shims())
        elif not action.is_synchronize:
            # A task's own PATH would hide the shims of a [[delegate]] rule.
            marks.enter_context(compat.prefixing_path(connection, "${SSH_BROKER_SHIMS:+$SSH_BROKER_SHIMS:}"))
        yield
