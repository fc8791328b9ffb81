"""How the plugin's own actions answer the `broker` program that started Ansible; see ansible_run.hpp.

A report may hold a password, so it cannot be part of a result, which callbacks see.
"""
import atexit
import contextlib
import fcntl
import json
import os
import socket
from typing import Any

# Taken out of the environment, since a program that Ansible starts may run Ansible again.
DESCRIPTOR = int(os.environ.pop("BROKER_ANSIBLE_REPORTS", "-1"))


def open_if_asked() -> None:
    if DESCRIPTOR >= 0:
        # The last one registered runs first, while Ansible's ssh-agent and temporary folder still exist.
        atexit.register(close_and_wait, os.getpid())


def close_and_wait(owner: int) -> None:
    if os.getpid() == owner:
        with socket.socket(fileno=DESCRIPTOR) as link, contextlib.suppress(KeyboardInterrupt):
            link.shutdown(socket.SHUT_WR)
            link.recv(1)


def send(report: dict[str, Any]) -> None:
    with open(__file__) as lock, open(DESCRIPTOR, "w", closefd=False) as link:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(json.dumps(report), file=link, flush=True)
