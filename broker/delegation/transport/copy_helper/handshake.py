"""Brings up the link: one TLS connection between the two ends of a copy, which trust only each other's certificate.

Both ends listen, and both dial every address of the other. The source takes the first connection whose peer proves
itself, and says so on it with one byte. All others, and both listeners, are then closed.
"""
import contextlib
import ctypes
import os
import socket
import ssl
import sys
import threading
import time
from typing import Any, Dict, List, Optional

import wire

DIAL_SECONDS = 2
# It comes to this only if the daemon cannot be heard.
LISTEN_SECONDS = 6
# Beyond this, the oldest connection that has not proved itself makes room: a silent one, if there is one.
MAX_STRANGERS = 200
CHOSEN = b"y"


class Interface(ctypes.Structure):
    """The start of `struct ifaddrs`."""

    _fields_ = [("next", ctypes.c_void_p), ("name", ctypes.c_char_p), ("flags", ctypes.c_uint),
                ("address", ctypes.c_void_p)]


def own_addresses() -> List[str]:
    """The one that ssh came in by is first."""
    found = os.environ.get("SSH_CONNECTION", "").split()[2:3]
    place = ctypes.c_void_p()
    ctypes.CDLL(None).getifaddrs(ctypes.byref(place))
    next_place = place.value
    while next_place:
        interface = Interface.from_address(next_place)
        start = ctypes.string_at(interface.address, 2) if interface.address else bytes(2)
        family = int.from_bytes(start, sys.byteorder) if sys.platform == "linux" else start[1]
        offset, size = {socket.AF_INET.value: (4, 4), socket.AF_INET6.value: (8, 16)}.get(family, (0, 0))
        if size:
            found.append(socket.inet_ntop(family, ctypes.string_at(interface.address + offset, size)))
        next_place = interface.next
    return found


def context_for(side: Any, key: bytes, certificate: bytes, peers: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.options |= ssl.OP_NO_TICKET
    context.load_verify_locations(cadata=peers.decode())
    # `ssl` reads a key only from a path, and this one must not touch a disk.
    pipes = [os.pipe(), os.pipe()]
    for (_, writer), text in zip(pipes, (certificate, key)):
        os.write(writer, text)
        os.close(writer)
    context.load_cert_chain(*(f"/dev/fd/{reader}" for reader, _ in pipes))
    for reader, _ in pipes:
        os.close(reader)
    return context


def listen() -> socket.socket:
    try:
        listener = socket.socket(socket.AF_INET6)
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        listener.bind(("::", 0))
    except OSError:
        listener = socket.socket(socket.AF_INET)
        listener.bind(("", 0))
    listener.listen(socket.SOMAXCONN)
    listener.setblocking(False)
    return listener


class Attempt:
    """One connection that may become the link."""

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, is_dialled: bool) -> None:
        self.socket, self.context, self.is_dialled = connection, context, is_dialled
        self.wants_to_write, self.has_spoken = is_dialled, False

    def fileno(self) -> int:
        return self.socket.fileno()

    def advance(self, is_source: bool, peers_certificate: bytes) -> bool:
        """True once it is the link. Raises OSError if it never will be."""
        self.has_spoken = True
        try:
            if not isinstance(self.socket, ssl.SSLSocket):
                self.socket.getpeername()  # which fails if the dial has
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                self.socket = self.context.wrap_socket(
                    self.socket, server_side=not self.is_dialled, do_handshake_on_connect=False
                )
            self.socket.do_handshake()
            if self.socket.getpeercert(binary_form=True) != peers_certificate:
                raise ConnectionError("a stranger")
            if (self.socket.send(CHOSEN) and CHOSEN if is_source else self.socket.recv(1)) != CHOSEN:
                raise ConnectionError("another connection was chosen")
            return True
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as pause:
            self.wants_to_write = isinstance(pause, ssl.SSLWantWriteError)
            return False


class Handshake:
    def __init__(self, daemon: wire.Wire, keys: bytes, is_source: bool) -> None:
        key, certificate, peers = keys.split(b"\0")
        self.daemon, self.is_source = daemon, is_source
        self.peers_certificate = ssl.PEM_cert_to_DER_cert(peers.decode())
        self.as_server = context_for(ssl.PROTOCOL_TLS_SERVER, key, certificate, peers)
        self.as_client = context_for(ssl.PROTOCOL_TLS_CLIENT, key, certificate, peers)
        self.listener = listen()
        self.attempts: List[Attempt] = []
        self.lookups: Dict[threading.Thread, List[Any]] = {}
        self.dial_until: Optional[float] = None

    def run(self) -> Optional[ssl.SSLSocket]:
        self.daemon.send(wire.OFFER, " ".join([str(self.listener.getsockname()[1]), *own_addresses()]).encode())
        deadline = time.monotonic() + LISTEN_SECONDS
        while time.monotonic() < deadline and self.daemon.peek() in (None, wire.OFFER):
            if self.daemon.peek():
                self.look_up(*self.daemon.take()[1].decode().split())
                continue
            self.dial()
            writers = [one for one in self.attempts if one.wants_to_write]
            readers = [one for one in self.attempts if not one.wants_to_write]
            ready = self.daemon.wait([self.listener, *readers], writers, 0.002 if self.lookups else 0.1)
            for attempt in [one for one in self.attempts if one in ready]:
                if self.is_link(attempt):
                    self.attempts.remove(attempt)
                    assert isinstance(attempt.socket, ssl.SSLSocket)
                    return attempt.socket
            if self.listener in ready:
                self.accept()
        if not self.daemon.peek():
            self.daemon.send(wire.GAVE_UP)
        return None

    def look_up(self, port: str, *hosts: str) -> None:
        """Aside, as a name server may be slow."""

        def ask(host: str, answers: List[Any]) -> None:
            with contextlib.suppress(OSError, UnicodeError):
                answers += socket.getaddrinfo(host.encode(), int(port), type=socket.SOCK_STREAM)[:2]

        self.dial_until = time.monotonic() + DIAL_SECONDS
        for host in hosts:
            answers: List[Any] = []
            lookup = threading.Thread(target=ask, args=(host, answers), daemon=True)
            self.lookups[lookup] = answers
            lookup.start()

    def dial(self) -> None:
        for lookup in [one for one in self.lookups if not one.is_alive()]:
            for family, _, _, _, address in self.lookups.pop(lookup):
                with contextlib.suppress(OSError):
                    connection = socket.socket(family)
                    connection.setblocking(False)
                    with contextlib.suppress(BlockingIOError):
                        connection.connect(address)
                    self.attempts.append(Attempt(connection, self.as_client, is_dialled=True))
        has_hope = self.lookups or any(one.is_dialled for one in self.attempts)
        if self.dial_until and (not has_hope or time.monotonic() > self.dial_until):
            self.dial_until = None
            self.daemon.send(wire.DIALS_FAILED)

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            connection = self.listener.accept()[0]
            connection.setblocking(False)
            self.attempts.append(Attempt(connection, self.as_server, is_dialled=False))
        strangers = [one for one in self.attempts if not one.is_dialled]
        if len(strangers) > MAX_STRANGERS:
            self.drop(min(strangers, key=lambda one: one.has_spoken))

    def is_link(self, attempt: Attempt) -> bool:
        try:
            return attempt.advance(self.is_source, self.peers_certificate)
        except (OSError, ValueError):
            self.drop(attempt)
            return False

    def drop(self, attempt: Attempt) -> None:
        self.attempts.remove(attempt)
        attempt.socket.close()

    def close(self) -> None:
        self.listener.close()
        for attempt in list(self.attempts):
            self.drop(attempt)


def establish(daemon: wire.Wire, keys: bytes, is_source: bool) -> Optional[ssl.SSLSocket]:
    """Nothing if the daemon has moved on, or the time is up."""
    with contextlib.closing(Handshake(daemon, keys, is_source)) as handshake:
        link = handshake.run()
    if link:
        daemon.send(wire.LINKED)
    return link
