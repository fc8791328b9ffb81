"""Ansible's commands around a module. They are put off, so that they travel with it."""
import functools
import inspect
import os
import re
import shlex
from typing import Any, Callable, NamedTuple, Optional

from ..host.worker.steps import OWNER_MODES

MAX_FOLDED_FILE_BYTES = 1 << 20
PLAIN_PATH = re.compile(r"/[\w./+@-]*$")


class FileStep(NamedTuple):
    words: list[str]  # for host/worker/steps.py
    content: bytes
    ordinary_way: Callable[[], object]


class Written(NamedTuple):
    """A command, and the call to the shell plugin that wrote it."""

    command: str
    method: str
    arguments: dict[str, Any]

    def is_sent_as(self, sent: str) -> bool:
        """Ansible gives it to a shell, and some releases add to it."""
        return any(sent.endswith(f" -c {shlex.quote(self.command + added)}") for added in ("", " && sleep 0"))


class FileSteps:
    """It learns which commands those are from the shell plugin that writes them, and so never parses one."""

    def __init__(self, shell: Any) -> None:
        self.written: Optional[Written] = None  # the last one
        self.pending: list[FileStep] = []
        self.folder = ""  # the temporary one, if it is the login user's alone
        for method in "expand_user", "mkdtemp", "chmod", "remove":
            setattr(shell, method, functools.partial(self.note, method, getattr(shell, method)))

    def note(self, method: str, write: Callable[..., str], *words: Any, **named: Any) -> str:
        command = write(*words, **named)
        self.written = Written(command, method, dict(inspect.signature(write).bind(*words, **named).arguments))
        return command

    def recognise(self, sent: str) -> Optional[Written]:
        """Nothing for any command that we leave alone."""
        written, self.written = self.written, None
        is_ours = written and written.is_sent_as(sent) and self.is_usual(written.method, written.arguments)
        return written if is_ours else None

    def is_usual(self, method: str, arguments: dict[str, Any]) -> bool:
        if method == "mkdtemp":
            is_private = arguments.get("mode", 0o700) == 0o700 and not arguments.get("system")
            return bool(is_private and arguments.get("basefile") and PLAIN_PATH.match(arguments.get("tmpdir") or ""))
        if method == "chmod":
            return arguments["mode"] in OWNER_MODES and all(map(self.is_inside, arguments["paths"]))
        return method != "remove" or os.path.normpath(arguments["path"]) == self.folder

    def is_inside(self, path: str) -> bool:
        return bool(self.folder) and (os.path.normpath(path) + "/").startswith(self.folder + "/")

    def content_of(self, source: str, destination: str) -> Optional[bytes]:
        """A small upload's mode and bytes. Nothing if it should go by itself."""
        try:
            if not self.is_inside(destination) or not 0 <= os.path.getsize(source) <= MAX_FOLDED_FILE_BYTES:
                return None
            with open(source, "rb") as file:
                return b"%04o" % (os.fstat(file.fileno()).st_mode & 0o777) + file.read()
        except OSError:
            return None

    def take(self) -> list[FileStep]:
        steps, self.pending = self.pending, []
        return steps
