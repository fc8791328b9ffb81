"""The source's end of one copy, whether its bytes go over a link or through the daemon."""
import contextlib
import os
import struct
import threading
import time
from typing import Any, List, Optional

import wire
from entrance import Call, Entrance

WINDOW_BYTES = 4 << 20  # as in helper_messages.hpp
REPORT_SECONDS = 1
# For the other end to finish, once this one has failed or gone.
LAST_WORDS_SECONDS = 3
MAX_COUNTED_FILES = 200_000
COUNT = struct.Struct(">I")


def size_of(paths: List[bytes]) -> int:
    """Of all the files there, whether or not rsync has to send them. 0 if that is not known."""
    total, count, waiting = 0, 0, [os.path.expanduser(path) for path in paths]
    try:
        while waiting and count < MAX_COUNTED_FILES:
            path, count = waiting.pop(), count + 1
            if os.path.isdir(path) and not os.path.islink(path):
                waiting += [os.path.join(path, name) for name in os.listdir(path)]
            else:
                total += os.lstat(path).st_size
    except OSError:
        return 0
    return 0 if waiting else total


class Carrier:
    """Moves rsync's bytes to and from the daemon, as a Pump does for a link."""

    def __init__(self, daemon: wire.Wire, from_rsync: int, to_rsync: int) -> None:
        self.daemon, self.from_rsync, self.to_rsync = daemon, from_rsync, to_rsync
        self.incoming, self.credit, self.owed = bytearray(), WINDOW_BYTES, 0
        self.rsync_speaks, self.moved_bytes = True, 0
        for descriptor in from_rsync, to_rsync:
            os.set_blocking(descriptor, False)

    @property
    def has_delivered_all(self) -> bool:
        return not self.incoming

    @property
    def wants_rsync(self) -> bool:
        return self.rsync_speaks and self.credit > 0 and not self.daemon.unsent

    def interests(self) -> Any:
        return [self.from_rsync] if self.wants_rsync else [], [self.to_rsync] if self.incoming else []

    def take(self, kind: int, payload: bytes) -> None:
        if kind == wire.DATA:
            self.incoming += payload
        elif kind == wire.CREDIT:
            self.credit += COUNT.unpack(payload)[0]

    def move(self) -> bool:
        for step in self.read_rsync, self.write_rsync:
            with contextlib.suppress(BlockingIOError):
                step()
        return False

    def read_rsync(self) -> None:
        if self.wants_rsync:
            try:
                data = os.read(self.from_rsync, min(self.credit, wire.PIECE_BYTES))
            except ConnectionError:
                data = b""
            self.credit, self.moved_bytes = self.credit - len(data), self.moved_bytes + len(data)
            self.rsync_speaks = bool(data)
            self.daemon.send(wire.DATA if data else wire.DATA_END, data)

    def write_rsync(self) -> None:
        try:
            count = os.write(self.to_rsync, self.incoming) if self.incoming else 0
        except ConnectionError:
            count = len(self.incoming)
        del self.incoming[:count]
        self.owed, self.moved_bytes = self.owed + count, self.moved_bytes + count
        if self.owed >= WINDOW_BYTES // 8:
            self.daemon.send(wire.CREDIT, COUNT.pack(self.owed))
            self.owed = 0


class SourceEnd:
    def __init__(self, daemon: wire.Wire, entrance: Entrance, paths: List[bytes]) -> None:
        self.daemon, self.entrance, self.paths = daemon, entrance, paths
        self.link: Any = None
        self.mover: Any = None
        self.call: Optional[Call] = None
        self.ending: Optional[bytes] = None  # the target's status, and its errors
        self.total_bytes = 0
        self.counter: Optional[threading.Thread] = None
        self.next_report = self.link_deadline = float("inf")
        self.has_reported_fault = False

    def run(self) -> None:
        self.daemon.send(wire.OPENED, self.entrance.remote_shell())
        while True:
            while self.daemon.peek():
                self.obey(*self.daemon.take())
            has_more = bool(self.mover and self.mover.move())
            if self.link and self.mover:
                self.watch_link()
            if self.call and self.ending is not None and (not self.mover or self.mover.has_delivered_all):
                return self.finish(self.call, self.ending)
            if time.monotonic() >= self.next_report:
                self.report()
            readers, writers = self.mover.interests() if self.mover else ([], [])
            readers += [] if self.call else [self.entrance.listener]
            if self.entrance.listener in self.daemon.wait(readers, writers, 0 if has_more else REPORT_SECONDS):
                self.admit()

    def watch_link(self) -> None:
        """Only one end may learn that a link is dead, so neither can count on the other to end the copy."""
        pump = self.mover
        if pump.has_delivered_all:
            pump.stop_sending()  # The target's rsync is done, and this one waits for its status.
        target_has_failed = self.ending is not None and self.ending[0] != 0
        if pump.peer_speaks and (target_has_failed or pump.rsync_has_gone):
            self.link_deadline = min(self.link_deadline, time.monotonic() + LAST_WORDS_SECONDS)
            if time.monotonic() > self.link_deadline:
                pump.peer_speaks, pump.fault = False, pump.fault or "the target does not answer"
        if pump.fault and not self.has_reported_fault:
            self.has_reported_fault = True
            self.report()
            self.daemon.send(wire.BROKEN, pump.fault.encode(errors="replace"))

    def obey(self, kind: int, payload: bytes) -> None:
        if kind == wire.KEYS:
            self.link = link_by(self.daemon, payload)
        elif kind == wire.UNLINK:
            self.link = None
        elif kind == wire.GO and self.call:
            self.mover = mover_for(self.daemon, self.link, self.call)
            self.next_report = time.monotonic() + REPORT_SECONDS
        elif kind == wire.EXIT:
            self.ending = payload
        elif isinstance(self.mover, Carrier):
            self.mover.take(kind, payload)

    def admit(self) -> None:
        self.call = self.entrance.admit()
        if self.call:
            self.entrance.close()
            self.daemon.send(wire.CALL, self.call.arguments)

    def report(self) -> None:
        if not self.counter:
            self.counter = threading.Thread(target=self.count, daemon=True)
            self.counter.start()
        if not self.daemon.unsent:
            self.daemon.send(wire.PROGRESS, struct.pack(">QQ", self.mover.moved_bytes, self.total_bytes))
        self.next_report = time.monotonic() + REPORT_SECONDS

    def count(self) -> None:
        self.total_bytes = size_of(self.paths)

    def finish(self, call: Call, ending: bytes) -> None:
        """rsync looks for its remote shell's status as soon as its input ends, so that must come first."""
        if self.mover:
            self.daemon.send(wire.PROGRESS, struct.pack(">QQ", self.mover.moved_bytes, self.total_bytes))
        with contextlib.suppress(OSError):
            os.write(call.streams[2], ending[1:])
        with contextlib.suppress(OSError):
            call.connection.send(ending[:1])
            # Its half of the socket is shut already, so only a failing write shows that it has gone.
            for _ in range(1000):
                time.sleep(0.001)
                call.connection.send(ending[:1])


def link_by(daemon: wire.Wire, keys: bytes) -> Any:
    """Python can be built without `ssl`, and a copy is then carried."""
    try:
        import handshake

        return handshake.establish(daemon, keys, is_source=True)
    except (ImportError, OSError, AttributeError) as error:
        daemon.send(wire.UNLINK, str(error).encode(errors="replace"))
        return None


def mover_for(daemon: wire.Wire, link: Any, call: Call) -> Any:
    if not link:
        return Carrier(daemon, *call.streams[:2])
    from pump import Pump

    return Pump(link, *call.streams[:2])


def serve(descriptor: int) -> None:
    daemon = wire.Wire(descriptor, descriptor)
    with contextlib.suppress(wire.Hangup):
        user, *paths = daemon.next()[1].split(b"\0")
        with contextlib.closing(Entrance(os.fsdecode(user))) as entrance:
            SourceEnd(daemon, entrance, paths).run()
