"""The connection plugin. It is Ansible's own `ssh`, with what can go through a worker taken out."""
import functools
import json
import os
import shlex
import tempfile
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

from .. import internals
from ..hosts import program_of
from ..worker.frames import Frame
from .housekeeping import Housekeeping, Step
from .launch import Module, describe_call, describe_launch, is_wrapper, ssh_words, take_apart
from .link import HubLink, NoHub

Outcome = Tuple[int, bytes, bytes]
Result = Dict[str, Any]
# Runs a command as Ansible would, become and all.
Execute = Callable[[str], Result]


class NeedsOrdinaryWay(Exception):
    """The module has not run."""


class Connection(ConnectionBase):  # type: ignore[misc]
    """Mixed into the stock class. Ansible finds a plugin's options by the name of its class, so this one's is fixed."""

    hub: HubLink
    housekeeping: Housekeeping
    ssh: List[str]
    facts: Optional[Dict[str, str]] = None
    substitute: Optional[Callable[[str], Outcome]] = None
    expects_module = False
    is_unprivileged = False
    # A no_log task's data stays out of sudo's input, which may be logged, and off a lasting worker's command line.
    is_secret = False

    def exec_command(self, cmd: str, in_data: Optional[bytes] = None, sudoable: bool = True) -> Outcome:
        if self.substitute:
            substitute, self.substitute = self.substitute, None
            return substitute(cmd)
        self.catch_up()
        outcome: Outcome = super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        return outcome

    def put_file(self, in_path: str, out_path: str) -> Any:
        content = None if self.is_secret else self.housekeeping.content_of(in_path, out_path)
        if content is None:
            self.catch_up()
            return super().put_file(in_path, out_path)
        self.housekeeping.steps.append(Step(["put", out_path], content, lambda: self.put_content(content, out_path)))
        return 0, b"", b""

    def fetch_file(self, in_path: str, out_path: str) -> Any:
        self.catch_up()
        return super().fetch_file(in_path, out_path)

    def put_content(self, content: Any, destination: str) -> None:
        """Ansible may have removed the file by now."""
        with tempfile.NamedTemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as file:
            file.write(content[4:])
            file.flush()
            os.chmod(file.name, int(content[:4], 8) | 0o400)
            super().put_file(file.name, destination)

    def ask(self, verb: str, blobs: Sequence[bytes] = (), **fields: Any) -> Frame:
        return self.hub.ask({"verb": verb, "host": json.dumps(self.ssh), **fields}, blobs)

    def recall(self, name: str) -> Optional[str]:
        if self.facts is None:
            self.facts = self.ask("learn").fields
        return self.facts.get(name)

    def learn(self, name: str, value: str) -> None:
        self.facts = self.ask("learn", facts={name: value, "is reached": "yes"}).fields

    def instead(self, execute: Execute, command: str, substitute: Callable[[str], Outcome]) -> Result:
        """Lets Ansible wrap a command and shape its result, but gives the running to `substitute`."""
        self.substitute = substitute
        try:
            return execute(command)
        finally:
            self.substitute = None

    def catch_up(self) -> None:
        """Does the steps that were put off, as something is about to depend on them."""
        steps = self.housekeeping.take()
        if steps:
            try:
                reply = self.ask("perform", [step.content for step in steps], steps=[step.words for step in steps])
            except NoHub:
                reply = Frame({}, [])
            for step in steps[reply.fields.get("steps", 0):]:
                step.ordinary_way()

    def run_command(self, execute: Execute, command: str, payload: Any) -> Optional[Result]:
        """Nothing if it should run the ordinary way."""
        is_module = self.expects_module and is_wrapper(payload)
        try:
            return self.run_module(execute, command, payload) if is_module else self.keep_house(execute, command)
        except NoHub:
            if is_module:
                raise NeedsOrdinaryWay() from None
            return None

    def keep_house(self, execute: Execute, command: str) -> Optional[Result]:
        method, arguments = self.housekeeping.recognise(command)
        output: Optional[str] = ""
        if method == "expand_user":
            output = self.recall(command)
            if output is None:
                return self.run_and_learn(execute, command, command)
        elif method == "mkdtemp":
            folder = self.housekeeping.folder = os.path.normpath(f"{arguments['tmpdir']}/{arguments['basefile']}")
            # The first one is made for real, as that is where the errors come.
            if self.recall(f"has {arguments['tmpdir']}") is None:
                return self.run_and_learn(execute, command, f"has {arguments['tmpdir']}")
            self.put_off(["mkdir", folder], execute, command, AnsibleConnectionFailure)
            output = f"{arguments['basefile']}={folder}\n"
        elif method == "chmod":
            self.put_off([arguments["mode"], *arguments["paths"]], execute, command, AnsibleError)
        elif method == "remove":
            self.remove_folder(command)
        else:
            return None
        return self.instead(execute, command, lambda _: (0, str(output).encode(), b""))

    def run_and_learn(self, execute: Execute, command: str, name: str) -> Result:
        result = execute(command)
        if result["rc"] == 0:
            self.learn(name, result["stdout"])
        return result

    def put_off(self, words: List[str], execute: Execute, command: str, error: Callable[[str], Exception]) -> None:
        def ordinary_way() -> None:
            result = execute(command)
            if result["rc"] != 0:
                raise error(f"Failed to prepare the temporary directory: {command}: {result['stderr']}")

        self.housekeeping.steps.append(Step(words, b"", ordinary_way))

    def remove_folder(self, command: str) -> None:
        """Nobody waits for that, except the end of the run."""
        folder, self.housekeeping.folder = self.housekeeping.folder, ""
        was_never_made = ["mkdir", folder] in [step.words for step in self.housekeeping.take()]
        if not was_never_made:
            self.ask("remove", path=folder, command=describe_call([*self.ssh, f"/bin/sh -c {shlex.quote(command)}"]))

    def run_module(self, execute: Execute, command: str, payload: bytes) -> Result:
        module = take_apart(command, payload)
        if not module:
            raise NeedsOrdinaryWay()
        if not self.recall("is reached"):
            # Ansible's own ssh gives the password, and has the words for a host that cannot be reached.
            super().exec_command("exit 0", sudoable=False)
            self.learn("is reached", "yes")
        return self.instead(execute, module.bootstrap, functools.partial(self.send_module, module))

    def send_module(self, module: Module, bootstrap: str) -> Outcome:
        launch = describe_launch(self, self.ssh, bootstrap, self.is_unprivileged)
        if self.is_secret and module.shows_variables:
            launch.update(key=os.urandom(16).hex(), is_for_one_task=True)
        if not launch["keeps_house"]:
            self.catch_up()
        steps = self.housekeeping.take()
        blobs = [*(step.content for step in steps), *module.wrapper]
        terms = {
            "archive": module.archive,
            "interpreter": module.interpreter,
            "variables": module.variables,
            "steps": [step.words for step in steps],
        }
        try:
            reply, outputs = self.ask("run", blobs, launch=launch, folder=self.housekeeping.folder, **terms)
        except NoHub:
            reply, outputs = {"steps": 0}, []
        self.housekeeping.steps = steps[reply.get("steps", len(steps)):]
        if "status" in reply:
            return reply["status"], outputs[0], outputs[1]
        if "lost" in reply:
            raise AnsibleConnectionFailure(f"The worker was lost, and the task may have run: {reply['lost']}")
        if reply.get("obstacle") == "wrong password":
            raise AnsibleError("Incorrect sudo password")
        raise NeedsOrdinaryWay()


def adopt(connection: Any, hub: HubLink) -> None:
    """For each task, and each item of a loop, once its options are set."""
    if not isinstance(connection, Connection):
        is_ours = internals.runs_ssh(connection) and program_of(connection) == "broker"
        if not is_ours or internals.shell_of(connection).SHELL_FAMILY != "sh" or constants.DEFAULT_KEEP_REMOTE_FILES:
            return
        stock = type(connection)
        connection.__class__ = type("Connection", (Connection, stock), {"__module__": stock.__module__})
        connection.hub, connection.housekeeping = hub, Housekeeping(internals.shell_of(connection))
    connection.ssh, connection.facts = ssh_words(connection), None
    connection.is_secret = internals.is_no_log()


def run_command(connection: Any, execute: Execute, command: str, payload: Any) -> Optional[Result]:
    return connection.run_command(execute, command, payload) if isinstance(connection, Connection) else None


def run_in_worker(step: internals.Step, arguments: Any) -> Optional[Result]:
    """Nothing if the module has not run, and should the ordinary way."""
    connection: Any = step.connection
    if not isinstance(step.connection, Connection) or step.task.async_val:
        return None
    if connection.become and (connection.become.name != "sudo" or connection.is_secret):
        return None
    pipelines = connection.get_option("pipelining")
    if not pipelines and step.has_chosen_pipelining():
        return None
    connection.is_unprivileged = step.is_unprivileged()
    if not pipelines and not connection.is_unprivileged:
        step.make_temporary_folder()  # as the module would otherwise make one in the become user's home
    connection.set_option("pipelining", True)
    connection.expects_module = True
    try:
        return step.execute(arguments)
    except NeedsOrdinaryWay:
        return None
    finally:
        connection.set_option("pipelining", pipelines)
        connection.expects_module = False
