"""Starts the hub, and puts requests to it from any of Ansible's forks."""
import array
import atexit
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any, Sequence

from ..host.worker import frames

HUB = """
import resource, sys
_, most = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most if 0 < most < 65536 else 65536, most))
sys.path.append(sys.argv[1])
from ssh_broker.fast.hub.main import main
main(int(sys.argv[2]))
"""


class NoHub(Exception):
    """The request has not been delivered."""


class HubLink:
    def __init__(self) -> None:
        self.requests, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, it outlasts a signal to Ansible's group, and can then end the workers.
            self.hub = subprocess.Popen(
                [sys.executable, "-BSc", HUB, Path(__file__).parents[2], str(os.getpid())],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        atexit.register(self.close, os.getpid())

    def close(self, owner: int) -> None:
        if os.getpid() == owner:
            self.requests.shutdown(socket.SHUT_WR)
            self.hub.wait()

    def ask(self, fields: dict[str, Any], blobs: Sequence[bytes] = ()) -> frames.Frame:
        ours, theirs = socket.socketpair()
        with ours:
            try:
                with theirs:
                    passed = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [theirs.fileno()])
                    self.requests.sendmsg([b"."], [passed])
                ours.sendall(frames.encode(fields, blobs))
            except ConnectionError:
                raise NoHub() from None
            received = bytearray()
            while True:
                try:
                    data = ours.recv(1 << 20)
                except ConnectionError:
                    data = b""
                received += data
                reply = frames.take(received)
                if reply or not data:
                    return reply or frames.Frame({"lost": "the hub of --fast has died"}, [])
