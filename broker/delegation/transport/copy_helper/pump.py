"""Moves one rsync's bytes to and from the link."""
import contextlib
import os
import select
import socket
import ssl
from typing import Any, List, Tuple

from wire import PIECE_BYTES

WOULD_BLOCK = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError


class Pump:
    """It never blocks. What one side can no longer take is dropped, so that the other's last words still get out."""

    def __init__(self, link: ssl.SSLSocket, from_rsync: int, to_rsync: int) -> None:
        self.link, self.from_rsync, self.to_rsync = link, from_rsync, to_rsync
        self.outgoing, self.incoming = memoryview(b""), memoryview(b"")
        self.buffer = memoryview(bytearray(PIECE_BYTES))
        self.rsync_speaks = self.peer_speaks = True
        self.takes_from_link = True
        self.moved_bytes, self.read_bytes, self.fault = 0, 0, ""
        for descriptor in from_rsync, to_rsync:
            os.set_blocking(descriptor, False)

    @property
    def has_delivered_all(self) -> bool:
        return not self.peer_speaks and not self.incoming

    @property
    def has_sent_all(self) -> bool:
        return not self.rsync_speaks and not self.outgoing

    @property
    def rsync_has_gone(self) -> bool:
        """Also if its last bytes are unread, as behind a link that takes none."""
        if not self.outgoing:
            return not self.rsync_speaks
        hang_up = select.poll()
        hang_up.register(self.from_rsync, select.POLLHUP)
        return bool(hang_up.poll(0))

    def interests(self) -> Tuple[List[Any], List[Any]]:
        """What to wait for when move() has nothing to do: to read, and to write."""
        readers: List[Any] = [self.from_rsync] if self.rsync_speaks and not self.outgoing else []
        readers += [self.link] if self.wants_link else []
        writers: List[Any] = [self.link] if self.outgoing else []
        return readers, writers + ([self.to_rsync] if self.incoming else [])

    @property
    def wants_link(self) -> bool:
        return self.peer_speaks and self.takes_from_link and not self.incoming

    def move(self) -> bool:
        """True if it should be called again at once."""
        before = self.moved_bytes + self.read_bytes, self.rsync_speaks, self.peer_speaks
        for step in self.read_rsync, self.write_link, self.read_link, self.write_rsync:
            with contextlib.suppress(*WOULD_BLOCK):
                step()
        holds_more = self.wants_link and self.link.pending() > 0
        return holds_more or before != (self.moved_bytes + self.read_bytes, self.rsync_speaks, self.peer_speaks)

    def read_rsync(self) -> None:
        if not self.rsync_speaks or self.outgoing:
            return
        try:
            self.outgoing = memoryview(os.read(self.from_rsync, PIECE_BYTES))
        except ConnectionError:
            pass
        self.read_bytes += len(self.outgoing)
        if not self.outgoing:
            self.rsync_speaks = False
            self.stop_sending()

    def stop_sending(self) -> None:
        """Below TLS, which cannot close one way. rsync's own protocol shows whether all has come."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.link, socket.SHUT_WR)

    def write_link(self) -> None:
        try:
            while self.outgoing:
                count = self.link.send(self.outgoing)
                self.outgoing, self.moved_bytes = self.outgoing[count:], self.moved_bytes + count
        except WOULD_BLOCK:
            raise
        except OSError as error:
            self.outgoing, self.fault = memoryview(b""), self.fault or str(error.strerror)

    def read_link(self) -> None:
        if not self.wants_link:
            return
        buffer, size = self.buffer, 0
        try:
            while size < PIECE_BYTES and self.peer_speaks:
                count = self.link.recv_into(buffer[size:])
                size, self.peer_speaks = size + count, count > 0
        except WOULD_BLOCK:
            pass
        except OSError as error:
            self.peer_speaks, self.fault = False, self.fault or str(error.strerror)
        self.incoming = buffer[:size]
        self.moved_bytes += size

    def write_rsync(self) -> None:
        try:
            while self.incoming:
                self.incoming = self.incoming[os.write(self.to_rsync, self.incoming):]
        except ConnectionError:
            self.incoming = memoryview(b"")
