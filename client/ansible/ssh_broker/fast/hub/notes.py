"""Tells a worker's `broker-ssh` about each task, for the audit log. ansible_support/task_notes.cpp reads it."""
import contextlib
import json
import socket
from typing import Any, Dict

MAX_TEXT_LENGTH = 200
SEND_SECONDS = 1


class Notes:
    def __init__(self) -> None:
        self.ours, self.theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self.ours.settimeout(SEND_SECONDS)

    def variables(self) -> Dict[str, str]:
        return {"BROKER_ANSIBLE_NOTES": str(self.theirs.fileno())}

    def send(self, number: int, stage: str, **fields: Any) -> None:
        with contextlib.suppress(OSError):
            self.ours.send(json.dumps({"number": number, "stage": stage, **fields}).encode())

    def begin(self, number: int, about: Dict[str, str]) -> None:
        plain = {name: text[:MAX_TEXT_LENGTH].encode(errors="replace").decode() for name, text in about.items()}
        self.send(number, "begun", **plain)

    def close(self) -> None:
        self.ours.close()
        self.theirs.close()
