"""The worker's loop. It reads requests from stdin, gives each task to a fork, and writes the results to stdout.

Every request gets a `done`, or else is missing from a `leaving`, which proves that it was never begun.
"""
import contextlib
import gc
import importlib
import os
import select
import shutil
import signal
import time
from typing import Any, Dict, Optional, Sequence

from . import frames
from .archives import Archive, CommonCode
from .staleness import Surroundings, imported_folders, is_script
from .standby import Standby, rehearse
from .steps import perform_all
from .streams import Streams

READY = b"ssh-broker's worker is ready\n"
KILL_AFTER_SECONDS = 2
# A terminal gives a few KiB at a time, and what a task has left running may write for ever.
MAX_LAST_READS = 64
# Once the input has ended, only a write that fails shows that the hub has gone.
HEARTBEAT_SECONDS = 0.5
# Every wrapper imports these.
WRAPPER_IMPORTS = "datetime pkgutil resource runpy tempfile encodings.cp437".split()


class Child:
    def __init__(self, pid: int, streams: Streams, folder: str) -> None:
        self.pid, self.ends, self.folder = pid, streams, folder
        self.streams = {streams.output: bytearray(), streams.errors: bytearray()}
        self.open = list(self.streams)
        self.kill_at: Optional[float] = None

    def read(self, pipe: int) -> bool:
        """False if there was nothing."""
        try:
            data = os.read(pipe, 1 << 20)
        except BlockingIOError:
            return False
        except OSError:
            data = b""  # how a terminal ends
        self.streams[pipe] += data
        if not data:
            self.open.remove(pipe)
        return bool(data)

    def signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, number)

    def cancel(self) -> None:
        """As when its terminal closes. Only once, or the second signal would interrupt its clean-up."""
        if self.kill_at is None:
            self.signal(signal.SIGHUP)
            self.kill_at = time.monotonic() + KILL_AFTER_SECONDS

    def status(self) -> Optional[int]:
        """What a shell would give. What the task left running is not waited for, as on a terminal."""
        if self.kill_at and time.monotonic() >= self.kill_at:
            self.signal(signal.SIGKILL)
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if pid == 0:
            return None
        for pipe in list(self.open):
            for _ in range(MAX_LAST_READS):
                if not self.read(pipe):
                    break
        self.close()
        return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)

    def close(self) -> None:
        self.ends.close_workers_ends()


class Server:
    def __init__(self, under_sudo: bool) -> None:
        self.under_sudo = under_sudo
        self.surroundings = Surroundings(under_sudo)
        self.archives: Dict[str, Archive] = {}
        self.common: Optional[CommonCode] = None
        self.children: Dict[int, Child] = {}  # by request
        self.followers: Dict[int, frames.Frame] = {}  # by the request that each waits for
        self.standby: Optional[Standby] = None
        self.last_task: Dict[str, Any] = {}  # which the next is likely to resemble
        self.is_leaving = False
        self.next_heartbeat = 0.0
        self.received = bytearray()
        # Nothing that is imported or forked can then reach the session by mistake.
        self.input, self.output = os.dup(0), os.dup(1)
        with open(os.devnull, "r+b") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self.wake, self.waker = os.pipe()
        os.set_blocking(self.waker, False)
        signal.set_wakeup_fd(self.waker)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        os.write(self.output, READY)
        for name in WRAPPER_IMPORTS:
            importlib.import_module(name)
        while self.children or not self.is_leaving:
            frame = frames.take(self.received)
            if frame:
                self.handle(frame)
            elif self.last_task and not (self.standby or self.received or self.is_leaving):
                self.standby = self.fork(self.last_task, has_time=True)
            else:
                self.wait()
        self.dismiss_standby()

    def wait(self) -> None:
        owners = {pipe: child for child in self.children.values() for pipe in child.open}
        needs_clock = self.input < 0 or any(child.kill_at for child in self.children.values())
        watched = [self.wake, *owners, *([self.input] if self.input >= 0 else [])]
        if self.input < 0 and time.monotonic() >= self.next_heartbeat:
            self.next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
            self.send({"done": None})
        for pipe in select.select(watched, [], [], 0.1 if needs_clock else None)[0]:
            if pipe in owners:
                owners[pipe].read(pipe)
            elif pipe == self.wake:
                os.read(pipe, 4096)
            else:
                self.receive()
        for request, child in list(self.children.items()):
            status = child.status()
            if status is not None:
                del self.children[request]
                self.send({"done": request, "status": status}, [bytes(data) for data in child.streams.values()])
                if child.kill_at and child.folder:
                    perform_all([["remove", child.folder]], [b""], self.under_sudo)  # Ansible may be gone
                if request in self.followers:
                    self.handle(self.followers.pop(request))

    def receive(self) -> None:
        data = os.read(self.input, 1 << 20)
        self.received += data
        if not data:
            os.close(self.input)
            self.input = -1
            self.leave()

    def send(self, fields: Dict[str, Any], blobs: Sequence[bytes] = ()) -> None:
        data = memoryview(frames.encode(fields, blobs))
        try:
            while data:
                data = data[os.write(self.output, data):]
        except OSError:
            self.quit()

    def leave(self) -> None:
        if not self.is_leaving:
            self.is_leaving = True
            self.send({"leaving": list(self.children)})

    def quit(self) -> None:
        self.is_leaving = True
        for child in self.children.values():
            child.cancel()

    def handle(self, frame: frames.Frame) -> None:
        fields = frame.fields
        if "quit" in fields:
            self.quit()
        elif "cancel" in fields:
            if fields["cancel"] in self.children:
                self.children[fields["cancel"]].cancel()
        elif fields.get("follows") and fields["request"] - 1 in self.children:
            self.followers[fields["request"] - 1] = frame
        elif self.is_leaving or ("archive" in fields and self.common and self.surroundings.have_changed()):
            self.leave()
        elif any(is_script(shutil.which(word) or "") for word in fields.get("interpreter", [])):
            self.send({"done": fields["request"], "steps": 0, "obstacle": "refused"})  # it may do anything
        else:
            done = perform_all(fields["steps"], frame.blobs, self.under_sudo)
            if "archive" in fields and done == len(fields["steps"]):
                self.start(fields, *frame.blobs[done:])
            else:
                self.send({"done": fields["request"], "steps": done})

    def start(self, fields: Dict[str, Any], head: bytes, text: bytes, tail: bytes) -> None:
        """The archive's text comes only until a task has run with it."""
        if fields["archive"] not in self.archives or fields["terminal"] != self.last_task.get("terminal"):
            self.dismiss_standby()
        if fields["archive"] not in self.archives:
            self.archives[fields["archive"]] = Archive(text)
            self.common = self.common or CommonCode(self.archives[fields["archive"]])
            self.surroundings.watch([*imported_folders(), *fields["interpreter"]])
            # Otherwise each fork's collector visits, and so copies, all of the worker's memory.
            getattr(gc, "freeze", gc.collect)()
        order = frames.Frame(fields, [head, tail])
        fork, self.standby = self.standby, None
        if fork and not fork.give(order):
            fork.reap()
            fork = None
        if not fork:
            fork = self.fork(fields, has_time=False)
            fork.give(order)
        self.children[fields["request"]] = Child(fork.pid, fork.streams, fields["folder"])
        self.last_task = {name: fields[name] for name in ("archive", "terminal")}

    def fork(self, like: Dict[str, Any], has_time: bool) -> Standby:
        """It returns only in the worker."""
        assert self.common
        standby = Standby(Streams(like["terminal"], self.under_sudo))
        if standby.pid:
            return standby
        signal.set_wakeup_fd(-1)
        for pipe in {self.input, self.output, self.wake, self.waker} - {-1}:
            os.close(pipe)
        for child in self.children.values():
            child.close()
        if has_time:
            with contextlib.suppress(Exception):  # which must not become the task's failure
                rehearse(self.archives[like["archive"]], self.common)
        task = standby.await_task(self.archives, self.common)
        if task:
            task.run()
        os._exit(0)

    def dismiss_standby(self) -> None:
        if self.standby:
            self.standby.dismiss()
            self.standby = None


def main(under_sudo: bool) -> None:
    Server(under_sudo).serve()
    os._exit(0)
