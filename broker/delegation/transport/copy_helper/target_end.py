"""The target's end of a linked copy. It runs as the login user, and rsync's command is its child.

After that command, stdin has what sudo and the confinement are to read, and then a NUL. Only then does the child hear
from the link, so the source has no say in how it starts.
"""
import contextlib
import os
import socket
import ssl
import subprocess
import sys

import handshake
import wire
from pump import Pump

SSH_FAILURE = 255


def start(command: bytes, stdin: int, stdout: int) -> "subprocess.Popen[bytes]":
    """As sshd would. The shell has read its start-up file already, and Python may have set LC_CTYPE since."""
    shell, variables = os.environb.get(b"SHELL", b"/bin/sh"), dict(os.environb)
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        if b"\0LC_CTYPE=" not in b"\0" + file.read():
            variables.pop(b"LC_CTYPE", None)
    options = [b"--norc"] if shell.endswith(b"/bash") else []
    return subprocess.Popen([shell, *options, b"-c", command], env=variables, stdin=stdin, stdout=stdout)


def serve(daemon: wire.Wire, link: ssl.SSLSocket, command: bytes) -> int:
    (to_child, childs_input), (from_child, childs_output) = socket.socketpair(), socket.socketpair()
    with childs_input, childs_output:
        child = start(command, childs_input.fileno(), childs_output.fileno())
    pump = Pump(link, from_child.fileno(), to_child.fileno())
    pump.takes_from_link = has_spoken = False
    # Closing a socket with unread data could make the source lose what rsync said last, so the source closes first.
    while not (pump.has_sent_all and (pump.has_delivered_all or not pump.takes_from_link)):
        if not pump.takes_from_link and not pump.incoming:
            opening, end, _ = bytes(daemon.received).partition(b"\0")
            pump.incoming, pump.takes_from_link = memoryview(opening), bool(end)
            daemon.received.clear()
        has_more = pump.move() or bool(daemon.received and not pump.takes_from_link and not pump.incoming)
        if pump.moved_bytes and not has_spoken:
            has_spoken = True
            daemon.send(wire.PROGRESS)  # which shows that sudo is done
        if pump.has_delivered_all:
            with contextlib.suppress(OSError):
                to_child.shutdown(socket.SHUT_WR)
        daemon.wait(*pump.interests(), 0 if has_more else 1)
    link.close()
    to_child.close()
    status = child.wait()
    return status if status >= 0 else SSH_FAILURE


def run() -> None:
    os.write(1, wire.GREETING)
    daemon = wire.Wire(0, 1)
    try:
        link = handshake.establish(daemon, daemon.next()[1], is_source=False)
        while link:
            kind, command = daemon.next()
            if kind == wire.COMMAND:
                os._exit(serve(daemon, link, command))
    except wire.Hangup:
        pass  # rsync then finds its input closed, and tidies up
    sys.exit(SSH_FAILURE)
