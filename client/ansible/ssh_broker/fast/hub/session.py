"""One worker, as the hub sees it: a `broker-ssh` that runs for as long as the worker does."""
import asyncio
import contextlib
import functools
import itertools
import time
from pathlib import Path
from typing import Any, Dict, List, Optional, Set

from ...host.worker import frames
from .notes import Notes

READY = b"ssh-broker's worker is ready\n"
# A request that is sent into a dead connection cannot be repeated, so after this much quiet the worker speaks first.
TRUSTED_QUIET_SECONDS = 2
PING_SECONDS = 5
# Where the daemon allows no worker, broker-ssh ends with another status.
SSH_FAILURE = 255
MAX_GREETING_BYTES = 1 << 20
LOADER = """
import types
for name, source in {sources!r}:
    module = sys.modules["ssh_broker_worker" + name] = types.ModuleType("ssh_broker_worker" + name)
    module.__package__, module.__path__ = "ssh_broker_worker", []
    exec(compile(source, "<ssh-broker worker>", "exec"), vars(module))
module.main({under_sudo})
"""


class NotStarted(Exception):
    """No worker came up. The text is a word for the task: `refused`, `wrong password` or `unreachable`."""


class NotBegun(Exception):
    """The worker has certainly not acted on a request."""


class Lost(Exception):
    """The worker has gone, and may have acted on a request."""


@functools.lru_cache(maxsize=None)
def worker_program(under_sudo: bool) -> bytes:
    folder = Path(frames.__file__).parent
    names = "frames", "steps", "staleness", "archives", "streams", "task", "standby", "server"
    sources = [("", ""), *((f".{name}", (folder / f"{name}.py").read_text()) for name in names)]
    program = LOADER.format(sources=sources, under_sudo=under_sudo).encode()
    return b"%d\n" % len(program) + program


class Session:
    """`launch` is from fast/launch.py."""

    def __init__(self, launch: Dict[str, Any]) -> None:
        self.launch = launch
        self.pending: Dict[int, "asyncio.Future[frames.Frame]"] = {}
        self.sizes: Dict[int, int] = {}  # of pending requests
        self.archives: Set[str] = set()
        self.numbers = itertools.count()
        self.tasks_run = 0
        self.takes_requests = True
        self.is_leaving = False
        self.last_heard = time.monotonic()
        self.complaint = b""
        self.notes = Notes()
        self.process: Optional[asyncio.subprocess.Process] = None
        self.started: "asyncio.Future[str]" = asyncio.get_event_loop().create_future()
        self.life = asyncio.ensure_future(self.live())

    async def live(self) -> None:
        pipe, launch = asyncio.subprocess.PIPE, self.launch
        try:
            self.process = process = await asyncio.create_subprocess_exec(
                *launch["words"], stdin=pipe, stdout=pipe, stderr=pipe, cwd=launch["folder"],
                env={**launch["environment"], **self.notes.variables()}, pass_fds=[self.notes.theirs.fileno()],
                limit=MAX_GREETING_BYTES,
            )
            self.notes.theirs.close()
            assert process.stdout and process.stderr
            errors = asyncio.ensure_future(self.read_errors(process.stderr))
            with contextlib.suppress(asyncio.IncompleteReadError):
                await asyncio.wait_for(self.start(process.stdout), launch["timeout"])
                self.started.set_result("")
                await self.read_replies(process.stdout)
            self.takes_requests = False
            await asyncio.wait([errors, asyncio.ensure_future(process.wait())], timeout=1)
        except (OSError, ValueError, asyncio.TimeoutError, asyncio.LimitOverrunError):
            pass  # those who wait are told below
        finally:
            await self.end()

    async def start(self, output: asyncio.StreamReader) -> None:
        if self.launch["success"]:
            await asyncio.wait_for(output.readuntil(self.launch["success"].encode()), self.launch["become_timeout"])
        self.write(worker_program(bool(self.launch["success"])))
        await output.readuntil(READY)
        self.complaint, self.last_heard = b"", time.monotonic()

    async def read_errors(self, errors: asyncio.StreamReader) -> None:
        """Gives sudo its password once."""
        prompt, answered = self.launch["prompt"].encode(), False
        while not errors.at_eof():
            self.complaint = self.complaint[-4096:] + await errors.read(4096)
            if prompt and prompt in self.complaint and not self.started.done():
                if answered:
                    self.started.set_result("wrong password")
                    self.cut()
                else:
                    self.write(self.launch["password"].encode("utf-8", "surrogateescape") + b"\n")
                answered, self.complaint = True, b""

    async def read_replies(self, output: asyncio.StreamReader) -> None:
        while True:
            (size,) = frames.LENGTH.unpack(await output.readexactly(frames.LENGTH.size))
            frame = frames.decode(await output.readexactly(size))
            self.last_heard = time.monotonic()
            if "leaving" in frame.fields:
                self.takes_requests, self.is_leaving = False, True
                for number in set(self.pending) - set(frame.fields["leaving"]):
                    self.notes.send(number, "not run")
                    self.pending.pop(number).set_exception(NotBegun())
            elif frame.fields["done"] in self.pending:
                self.note_end(frame)
                self.pending.pop(frame.fields["done"]).set_result(frame)
            self.cut_if_abandoned()

    def note_end(self, reply: frames.Frame) -> None:
        number = reply.fields["done"]
        sizes = {"bytes_sent": self.sizes.pop(number, 0), "bytes_received": sum(map(len, reply.blobs))}
        if "status" in reply.fields:
            self.notes.send(number, "exited", status=reply.fields["status"], **sizes)
        else:
            self.notes.send(number, "not run")

    def cut_if_abandoned(self) -> None:
        """The daemon may have ended the input of a worker that is leaving, which then hears no `cancel`."""
        if self.is_leaving and not self.pending:
            self.cut()

    async def end(self) -> None:
        self.takes_requests = False
        if not self.started.done():
            obstacle = "unreachable" if self.process and self.process.returncode == SSH_FAILURE else "refused"
            self.started.set_result("wrong password" if b"Sorry, try again" in self.complaint else obstacle)
        self.cut()
        while self.pending:
            self.pending.popitem()[1].set_exception(Lost(self.complaint.decode(errors="replace").strip()))
        if self.process:
            await self.process.wait()
        self.notes.close()

    def cut(self) -> None:
        if self.process and self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.process.terminate()

    def write(self, data: bytes) -> None:
        assert self.process and self.process.stdin
        self.process.stdin.write(data)

    def dismiss(self) -> None:
        """Cancels its tasks. What was sent before still gets done."""
        self.takes_requests = False
        if self.started.done() and not self.started.result():
            self.write(frames.encode({"quit": True}))
        else:
            self.life.cancel()

    async def ask(self, fields: Dict[str, Any], blobs: List[bytes]) -> frames.Frame:
        """Cancelling this cancels the task on the host."""
        obstacle = await asyncio.shield(self.started)
        if obstacle:
            raise NotStarted(obstacle)
        if time.monotonic() - self.last_heard > TRUSTED_QUIET_SECONDS:
            await self.ping()
        if "follower" not in fields:
            return await self.exchange(fields, blobs)
        first = asyncio.ensure_future(self.exchange({**fields, "follower": None}, blobs[:-3]))
        following = {**fields["follower"], "steps": [], "folder": "", "follows": True}
        second = asyncio.ensure_future(self.exchange(following, blobs[-3:]))
        _, followers = await asyncio.gather(first, second, return_exceptions=True)
        reply = first.result()
        if isinstance(followers, BaseException) or "status" not in followers.fields or "status" not in reply.fields:
            return reply
        return frames.Frame({**reply.fields, "follower": followers.fields["status"]}, reply.blobs + followers.blobs)

    async def ping(self) -> None:
        try:
            await asyncio.wait_for(self.exchange({"steps": []}, []), PING_SECONDS)
        except (asyncio.TimeoutError, Lost):
            self.takes_requests = False
            if not self.pending:
                self.cut()
            raise NotBegun() from None

    async def exchange(self, fields: Dict[str, Any], blobs: List[bytes]) -> frames.Frame:
        if not self.takes_requests:
            raise NotBegun()
        number = next(self.numbers)
        reply: "asyncio.Future[frames.Frame]" = asyncio.get_event_loop().create_future()
        self.pending[number] = reply
        if fields.get("archive") in self.archives:
            blobs = [*blobs[:-2], b"", blobs[-1]]
        if "about" in fields:
            self.notes.begin(number, fields["about"])
        request = frames.encode({**fields, "about": None, "request": number}, blobs)
        self.sizes[number] = len(request)
        self.write(request)
        try:
            if "status" in (await asyncio.shield(reply)).fields:
                self.archives.add(fields["archive"])
                self.tasks_run += 1
            return reply.result()
        finally:
            self.sizes.pop(number, None)
            if self.pending.pop(number, None):
                self.notes.send(number, "lost")
                self.write(frames.encode({"cancel": number}))
                self.cut_if_abandoned()
