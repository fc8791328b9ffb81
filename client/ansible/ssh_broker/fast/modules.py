"""Sends an action's modules to a worker. Ansible still packs each one, wraps it in become and reads its result."""
import contextlib
from typing import Any, Callable, Iterator, Optional

from ansible import constants

from .. import compat
from ..features import FAST, FOLDER_COPIES
from ..hosts import call_behind_wrapper, is_ours, is_script, program_of
from .connection import Connection, NeedsOrdinaryWay, Outcome, Parcel
from .file_steps import FileSteps
from .launch import Command, describe_launch, host_key, is_plain_sudo, is_unprivileged, ssh_words, take_apart
from .link import HubLink, NoHub
from .lookahead import Lookahead

# Ansible's common code alone is more than this. What it pipes to find an interpreter is far less.
SMALLEST_WRAPPER_BYTES = 32 << 10


@contextlib.contextmanager
def using_workers(action: compat.Action, hub: HubLink) -> Iterator[None]:
    connection = action.connection
    is_suited = suits(connection) and leads_to_broker(connection, hub)
    if is_suited:
        adopt(connection, hub, is_secret=bool(action.task.no_log or constants.DEFAULT_NO_LOG))
    is_diverted = is_suited and can_divert(action)
    # An account cannot be changed or removed while it has a process.
    account = connection.become.get_option("become_user") if is_diverted and is_unprivileged(connection) else ""
    with contextlib.suppress(NoHub):
        hub.ask({"verb": "leave accounts", "but": str(account)})
    with contextlib.ExitStack() as wrappers:
        if is_suited:
            wrappers.enter_context(action.wrapping_folder_making(connection.make_folder))
        if is_diverted:
            # Where Ansible would have made a folder, a module must not make its own, in the become user's home.
            needs_folder = not connection.get_option("pipelining") and not is_unprivileged(connection)
            prepare = action.folder_maker() if needs_folder else lambda: None
            wrappers.enter_context(action.wrapping_modules(ModuleRunner(action, prepare).run))
        yield


def suits(connection: Any) -> bool:
    if not compat.is_plain_ssh(connection):
        return False
    needs_openssh = connection.get_option("pkcs11_provider")
    has_sh = compat.shell_of(connection).SHELL_FAMILY == "sh"
    return has_sh and not needs_openssh and not constants.DEFAULT_KEEP_REMOTE_FILES


def leads_to_broker(connection: Any, hub: HubLink) -> bool:
    program = program_of(connection)
    if not is_script(program):
        return is_ours(program)
    question = {"verb": "learn", "host": host_key(connection)}
    try:
        answer = hub.ask(question).fields.get("leads to broker")
        if answer is None:
            answer = bool(call_behind_wrapper(connection, compat.ssh_options(connection)))
            hub.ask({**question, "facts": {"leads to broker": answer}})
    except NoHub:
        return False
    return bool(answer)


def can_divert(action: compat.Action) -> bool:
    connection = action.connection
    has_other_become = connection.become and (not is_plain_sudo(connection.become) or connection.is_secret)
    is_piping_off = not connection.get_option("pipelining") and compat.has_chosen_pipelining(action)
    return not (action.is_synchronize or action.task.async_val or has_other_become or is_piping_off)


def adopt(connection: Any, hub: HubLink, is_secret: bool) -> None:
    """Again for each item of a loop, which may have other options."""
    ssh, key = ssh_words(connection), host_key(connection)
    if not isinstance(connection, Connection):
        file_steps, stock = FileSteps(compat.shell_of(connection)), type(connection)
        connection.__class__ = type("Connection", (Connection, stock), {"__module__": stock.__module__})
        connection.file_steps = file_steps
    connection.hub, connection.ssh, connection.key = hub, ssh, key
    connection.facts, connection.is_secret = None, is_secret


class Diversion:
    """Has Ansible pipe one module, to the command that starts a worker. `send` is then given the module instead."""

    def __init__(self, action: compat.Action, call: compat.ModuleCall, send: Callable[[Parcel], Outcome]) -> None:
        self.connection = connection = action.connection
        module = (call.module_name or action.task.action).removeprefix("ansible.legacy.")
        self.about, self.send = {"host": str(action.connected_name), "module": module}, send
        self.command: Optional[Command] = None
        # As Ansible would have it.
        self.has_terminal = not connection.get_option("pipelining") and bool(connection.get_option("use_tty"))

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        connection, pipelines = self.connection, self.connection.get_option("pipelining")
        with compat.replacing_piped_command(connection, self.start_worker_instead):
            with compat.wrapping(connection, "exec_command", self.exec_command):
                connection.set_option("pipelining", True)
                try:
                    yield
                finally:
                    connection.set_option("pipelining", pipelines)

    def start_worker_instead(self, command: str) -> str:
        self.command = take_apart(command)
        if not self.command:
            raise NeedsOrdinaryWay()
        return self.command.bootstrap

    def exec_command(self, stock: Callable[..., Outcome], cmd: str, in_data: Any = None, **named: Any) -> Outcome:
        is_wrapper = len(in_data or "") >= SMALLEST_WRAPPER_BYTES
        if not in_data or not (self.command or is_wrapper):
            return stock(cmd, in_data=in_data, **named)
        launch, span = None, compat.find_archive(in_data)
        with FAST.attempt():
            if is_wrapper and not (self.command and span):
                raise LookupError("it sends its modules in an unknown form")
            launch = describe_launch(self.connection, self.connection.ssh, cmd)
        if not (self.command and span and launch):
            raise NeedsOrdinaryWay()
        start, end = span
        wrapper = [in_data[:start], in_data[start:end], in_data[end:]]
        user = str(self.connection.become.get_option("become_user")) if launch["success"] else ""
        return self.send(Parcel(self.command, launch, wrapper, self.has_terminal, {**self.about, "become_user": user}))


class ModuleRunner:
    """For the modules of one action."""

    def __init__(self, action: compat.Action, prepare: Callable[[], None]) -> None:
        self.action, self.prepare, self.lookahead = action, prepare, Lookahead(action)

    def run(self, call: compat.ModuleCall) -> compat.Result:
        self.prepare()
        answer, follower = None, None
        with FOLDER_COPIES.attempt():
            answer = self.lookahead.take_answer(call)
            follower = self.pack(self.lookahead.follower_of(call))

        def send(parcel: Parcel) -> Outcome:
            if answer:
                return answer
            connection: Connection = self.action.connection
            outcome, self.lookahead.answer = connection.run_in_worker(parcel, follower)
            return outcome

        with contextlib.suppress(NeedsOrdinaryWay), contextlib.ExitStack() as diverted:
            with FAST.attempt():
                diverted.enter_context(Diversion(self.action, call, send).in_place())
            return call.execute()
        return call.execute()

    def pack(self, call: Optional[compat.ModuleCall]) -> Optional[Parcel]:
        parcels: list[Parcel] = []

        def keep(parcel: Parcel) -> Outcome:
            parcels.append(parcel)
            raise NeedsOrdinaryWay()

        if call:
            with contextlib.suppress(NeedsOrdinaryWay), Diversion(self.action, call, keep).in_place():
                call.execute(call.arguments)
        return parcels[0] if parcels else None
