"""Ansible's own `ssh` connection plugin, with what can go through a worker taken out."""
import contextlib
import hashlib
import os
import shlex
import tempfile
from typing import Any, Callable, NamedTuple, Optional, Sequence

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

from ..host.worker.frames import Frame
from .file_steps import FileStep, FileSteps, Written
from .launch import Command, describe_call
from .link import HubLink, NoHub

Outcome = tuple[int, bytes, bytes]


class NeedsOrdinaryWay(Exception):
    """The module has not run."""


class Parcel(NamedTuple):
    """A module, as Ansible has packed it."""

    command: Command
    launch: dict[str, Any]
    wrapper: list[bytes]  # in three parts, of which the second is the text of its zip file
    has_terminal: bool
    about: dict[str, str]  # for the audit log

    def request(self) -> dict[str, Any]:
        return {
            "archive": hashlib.sha256(self.wrapper[1]).hexdigest(),
            "interpreter": self.command.interpreter,
            "variables": self.command.variables,
            "terminal": self.has_terminal,
            "about": self.about,
        }


class Connection(ConnectionBase):  # type: ignore[misc]
    """Mixed into the stock class. Ansible finds a plugin's options by the name of its class, so this one's is fixed."""

    hub: HubLink
    file_steps: FileSteps
    ssh: list[str]
    key: str  # of its host, in the hub
    is_making_folder = False
    facts: Optional[dict[str, str]] = None
    # A no_log task's data stays out of sudo's input, which may be logged, and off a lasting worker's command line.
    is_secret = False

    def exec_command(self, cmd: str, in_data: Optional[bytes] = None, sudoable: bool = True) -> Outcome:
        written = self.file_steps.recognise(cmd)
        if written and not in_data and not sudoable:
            with contextlib.suppress(NoHub):
                return self.put_off_or_recall(written, cmd)
        return self.run_by_ssh(cmd, in_data, sudoable)

    def put_file(self, in_path: str, out_path: str) -> Any:
        content = None if self.is_secret else self.file_steps.content_of(in_path, out_path)
        if content is None:
            self.catch_up()
            return super().put_file(in_path, out_path)
        step = FileStep(["put", out_path], content, lambda: self.put_content(content, out_path))
        self.file_steps.pending.append(step)
        return 0, b"", b""

    def fetch_file(self, in_path: str, out_path: str) -> Any:
        self.catch_up()
        return super().fetch_file(in_path, out_path)

    def make_folder(self, stock: Callable[..., str], *words: Any, **named: Any) -> str:
        self.is_making_folder = True
        try:
            return stock(*words, **named)
        finally:
            self.is_making_folder = False

    def run_by_ssh(self, command: str, in_data: Optional[bytes] = None, sudoable: bool = False) -> Outcome:
        self.catch_up()
        outcome: Outcome = super().exec_command(command, in_data=in_data, sudoable=sudoable)
        return outcome

    def put_content(self, content: Any, destination: str) -> None:
        """Ansible may have removed the file by now."""
        with tempfile.NamedTemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as file:
            file.write(content[4:])
            file.flush()
            os.chmod(file.name, int(content[:4], 8) | 0o400)
            super().put_file(file.name, destination)

    def ask(self, verb: str, blobs: Sequence[bytes] = (), **fields: Any) -> Frame:
        return self.hub.ask({"verb": verb, "host": self.key, **fields}, blobs)

    def recall(self, name: str) -> Optional[str]:
        if self.facts is None:
            self.facts = self.ask("learn").fields
        return self.facts.get(name)

    def learn(self, name: str, value: str) -> None:
        self.facts = self.ask("learn", facts={name: value, "is reached": "yes"}).fields

    def run_and_learn(self, command: str, name: str) -> Outcome:
        status, output, errors = self.run_by_ssh(command)
        if status == 0:
            with contextlib.suppress(NoHub):
                self.learn(name, os.fsdecode(output))
        return status, output, errors

    def catch_up(self) -> None:
        """Does the steps that were put off, as something is about to depend on them."""
        steps = self.file_steps.take()
        if steps:
            try:
                reply = self.ask("perform", [one.content for one in steps], steps=[one.words for one in steps])
            except NoHub:
                reply = Frame({}, [])
            for step in steps[reply.fields.get("steps", 0):]:
                step.ordinary_way()

    def put_off_or_recall(self, written: Written, command: str) -> Outcome:
        arguments = written.arguments
        output: Optional[str] = ""
        if written.method == "expand_user":
            # Only for the temporary folder: the home in a task's own path may have moved.
            if not self.is_making_folder:
                return self.run_by_ssh(command)
            output = self.recall(command)
            if output is None:
                return self.run_and_learn(command, command)
        elif written.method == "mkdtemp":
            folder = self.file_steps.folder = os.path.normpath(f"{arguments['tmpdir']}/{arguments['basefile']}")
            # The first one is made for real, as that is where the errors come.
            if self.recall(f"has {arguments['tmpdir']}") is None:
                return self.run_and_learn(command, f"has {arguments['tmpdir']}")
            self.put_off(["mkdir", folder], command, AnsibleConnectionFailure)
            output = f"{arguments['basefile']}={folder}\n"
        elif written.method == "chmod":
            self.put_off([arguments["mode"], *arguments["paths"]], command, AnsibleError)
        else:
            self.remove_folder(command)
        return 0, os.fsencode(str(output)), b""

    def put_off(self, words: list[str], command: str, error: Callable[[str], Exception]) -> None:
        def ordinary_way() -> None:
            status, _, errors = self.run_by_ssh(command)
            if status != 0:
                raise error(f"Failed to prepare the temporary directory: {command}: {errors.decode(errors='replace')}")

        self.file_steps.pending.append(FileStep(words, b"", ordinary_way))

    def remove_folder(self, command: str) -> None:
        """Nobody waits for that, except the end of the run."""
        folder, self.file_steps.folder = self.file_steps.folder, ""
        was_never_made = ["mkdir", folder] in [step.words for step in self.file_steps.take()]
        if not was_never_made:
            self.ask("remove", path=folder, command=describe_call([*self.ssh, command]))

    def run_in_worker(self, parcel: Parcel, follower: Optional[Parcel] = None) -> tuple[Outcome, Optional[Outcome]]:
        """The follower must change nothing. It may be run right afterwards, in the same round trip."""
        launch = parcel.launch
        try:
            if not self.recall("is reached"):
                # Ansible's own ssh gives the password, and has the words for a host that cannot be reached.
                super().exec_command("exit 0", sudoable=False)
                self.learn("is reached", "yes")
        except NoHub:
            raise NeedsOrdinaryWay() from None
        if self.is_secret and parcel.command.shows_variables:
            launch = {**launch, "key": os.urandom(16).hex(), "is_for_one_task": True}
        if launch["account"]:
            self.catch_up()
        steps = self.file_steps.take()
        request = parcel.request()
        request.update(steps=[step.words for step in steps], folder=self.file_steps.folder)
        blobs = [*(step.content for step in steps), *parcel.wrapper]
        if follower:
            request["follower"], blobs = follower.request(), blobs + follower.wrapper
        try:
            reply, outputs = self.ask("run", blobs, launch=launch, **request)
        except NoHub:
            reply, outputs = {"steps": 0}, []
        self.file_steps.pending = steps[reply.get("steps", len(steps)):]
        if "status" in reply:
            followers = (reply["follower"], outputs[2], outputs[3]) if "follower" in reply else None
            return (reply["status"], outputs[0], outputs[1]), followers
        if "lost" in reply:
            if self.file_steps.folder:
                with contextlib.suppress(NoHub):
                    self.remove_folder(f"rm -rf {shlex.quote(self.file_steps.folder)}")
            raise AnsibleConnectionFailure(f"The worker was lost, and the task may have run: {reply['lost']}")
        if reply.get("obstacle") == "wrong password":
            raise AnsibleError("Incorrect sudo password")
        raise NeedsOrdinaryWay()
