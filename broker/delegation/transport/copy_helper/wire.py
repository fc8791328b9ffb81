"""The messages between the daemon and one end of a copy. helper_messages.hpp says what each one means."""
import os
import select
import struct
from typing import Any, List, Optional, Sequence, Tuple

(OPEN, OPENED, KEYS, OFFER, DIALS_FAILED, LINKED, UNLINK, CALL, COMMAND, GO, DATA, DATA_END, CREDIT, PROGRESS,
 EXIT, GAVE_UP, BROKEN) = range(1, 18)
HEADER = struct.Struct(">IB")
PIECE_BYTES = 256 << 10
GREETING = b"\nssh-broker-ready\n"

Message = Tuple[int, bytes]


class Hangup(Exception):
    """The daemon has ended the copy, or is gone."""


class Wire:
    """It never blocks. Its user calls fill() and flush() when the descriptors are ready."""

    def __init__(self, reader: int, writer: int) -> None:
        self.reader, self.writer = reader, writer
        self.received, self.unsent = bytearray(), bytearray()
        os.set_blocking(writer, False)

    def send(self, kind: int, payload: bytes = b"") -> None:
        self.unsent += HEADER.pack(len(payload), kind)
        self.unsent += payload
        self.flush()

    def flush(self) -> None:
        try:
            del self.unsent[:os.write(self.writer, self.unsent) if self.unsent else 0]
        except BlockingIOError:
            pass
        except OSError:
            raise Hangup() from None

    def fill(self) -> None:
        try:
            data = os.read(self.reader, PIECE_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            raise Hangup()
        self.received += data

    def peek(self) -> Optional[int]:
        """The kind of the next message, if all of it is here."""
        if len(self.received) < HEADER.size:
            return None
        size, kind = HEADER.unpack_from(self.received)
        return int(kind) if len(self.received) >= HEADER.size + size else None

    def take(self) -> Message:
        size, kind = HEADER.unpack_from(self.received)
        payload = bytes(self.received[HEADER.size:HEADER.size + size])
        del self.received[:HEADER.size + size]
        return kind, payload

    def wait(
        self, readers: Sequence[Any] = (), writers: Sequence[Any] = (), seconds: Optional[float] = None
    ) -> List[Any]:
        """Serves the wire while it waits, and gives those of the others that are ready."""
        own = [self.writer] if self.unsent else []
        readable, writable, _ = select.select([self.reader, *readers], [*own, *writers], [], seconds)
        self.flush()
        if self.reader in readable:
            self.fill()
        return [*readable, *writable]

    def next(self) -> Message:
        while self.peek() is None:
            self.wait()
        return self.take()
