"""A TCP relay that can delay, throttle, freeze and cut the connections through it."""
import contextlib
import queue
import socket
import threading
import time

CHUNK_BYTES = 1 << 20
TRICKLE_BYTES = 1024


class Relay:
    def __init__(self, address: str, port: int, round_trip: float = 0) -> None:
        self.address, self.target, self.delay = address, (address, port), round_trip / 2
        self.listener = socket.create_server((address, 0), backlog=512)
        self.port = int(self.listener.getsockname()[1])
        self.pairs: list[tuple[socket.socket, socket.socket, threading.Event]] = []
        self.accepted = 0
        self.drop_next = 0  # how many new connections to hang up on before a word
        self.frozen_for_all = False
        self.upload_bytes_per_second = 0  # 0 for no limit; the relay itself takes everything at once
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze(self, new_ones_too: bool = False) -> None:
        """The connections stay open, and carry nothing."""
        self.frozen_for_all = new_ones_too
        for _, _, flowing in list(self.pairs):
            flowing.clear()

    def thaw(self) -> None:
        self.frozen_for_all = False
        for _, _, flowing in list(self.pairs):
            flowing.set()

    def cut(self) -> None:
        pairs, self.pairs = self.pairs, []
        for near, far, flowing in pairs:
            for end in near, far:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            flowing.set()

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()

    def _accept(self) -> None:
        while True:
            try:
                near = self.listener.accept()[0]
            except OSError:
                return
            self.accepted += 1
            try:
                if self.drop_next > 0:
                    self.drop_next -= 1
                    raise ConnectionAbortedError
                far = socket.create_connection(self.target)
            except OSError:
                near.close()
                continue
            flowing = threading.Event()
            if not self.frozen_for_all:
                flowing.set()
            self.pairs.append((near, far, flowing))
            for source, sink in (near, far), (far, near):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line: queue.Queue[tuple[float, bytes]] = queue.Queue(4096)
                threading.Thread(target=self._read, args=(source, line), daemon=True).start()
                threading.Thread(target=self._write, args=(sink, line, flowing, sink is far), daemon=True).start()

    def _read(self, source: socket.socket, line: "queue.Queue[tuple[float, bytes]]") -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(CHUNK_BYTES):
                line.put((time.monotonic() + self.delay, data))
        line.put((time.monotonic() + self.delay, b""))

    def _write(
        self, sink: socket.socket, line: "queue.Queue[tuple[float, bytes]]", flowing: threading.Event, upload: bool
    ) -> None:
        while True:
            due, data = line.get()
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            flowing.wait()
            with contextlib.suppress(OSError):
                if not data:
                    sink.shutdown(socket.SHUT_WR)
                elif upload and self.upload_bytes_per_second:
                    self._trickle(sink, data)
                else:
                    sink.sendall(data)
            if not data:
                return

    def _trickle(self, sink: socket.socket, data: bytes) -> None:
        for start in range(0, len(data), TRICKLE_BYTES):
            piece = data[start : start + TRICKLE_BYTES]
            time.sleep(len(piece) / self.upload_bytes_per_second)
            sink.sendall(piece)
