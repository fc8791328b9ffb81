"""Serves all of a source's copies through one session, with a process for each.

On the session, each piece of a copy's stream follows its size and the copy's number. An empty piece starts a copy,
and the next empty one ends it. source_helper.cpp is the other side.
"""
import contextlib
import os
import select
import signal
import socket
import struct
import sys
from typing import Dict

import source_end
import wire

HEADER = struct.Struct(">II")


class Switchboard:
    """Its writes may block, as the daemon and every copy always read."""

    def __init__(self) -> None:
        self.copies: Dict[int, socket.socket] = {}
        self.highest, self.received = 0, bytearray()

    def run(self) -> None:
        while True:
            readable = select.select([0, *self.copies.values()], [], [])[0]
            for number, copy in list(self.copies.items()):
                if copy in readable:
                    self.pass_up(number)
            if 0 in readable and not self.pass_down():
                return

    def pass_up(self, number: int) -> None:
        try:
            piece = self.copies[number].recv(wire.PIECE_BYTES)
        except ConnectionError:
            piece = b""
        sys.stdout.buffer.write(HEADER.pack(len(piece), number) + piece)
        sys.stdout.buffer.flush()
        if not piece:
            self.copies.pop(number).close()

    def pass_down(self) -> bool:
        data = os.read(0, wire.PIECE_BYTES)
        self.received += data
        while len(self.received) >= HEADER.size:
            size, number = HEADER.unpack_from(self.received)
            if len(self.received) < HEADER.size + size:
                break
            if number > self.highest:
                self.start(number)
            elif number in self.copies and size == 0:
                self.copies.pop(number).close()
            elif number in self.copies:
                with contextlib.suppress(ConnectionError):
                    self.copies[number].sendall(self.received[HEADER.size:HEADER.size + size])
            del self.received[:HEADER.size + size]
        return bool(data)

    def start(self, number: int) -> None:
        self.highest = number
        self.copies[number], theirs = socket.socketpair()
        with theirs:
            if os.fork() == 0:
                try:
                    for copy in self.copies.values():
                        copy.close()
                    source_end.serve(theirs.fileno())
                finally:
                    os._exit(0)


def run() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.write(1, wire.GREETING)
    # Once, rather than in each copy.
    with contextlib.suppress(ImportError):
        import handshake  # noqa: F401
    Switchboard().run()
