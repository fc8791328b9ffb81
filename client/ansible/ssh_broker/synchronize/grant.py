"""A grant from the daemon, held by a `broker grant` process. Secrets reach that only on its stdin."""
import json
import os
import subprocess
from typing import Any

from ..hosts import PREFIX, Unavailable

COMMAND = PREFIX / "bin/broker", "grant"


def open_terminal() -> int:
    try:
        return os.open("/dev/tty", os.O_WRONLY)
    except OSError:
        return subprocess.DEVNULL


# For progress, which must reach no log. From 2.19, Ansible's forks could no longer open it.
TERMINAL = open_terminal()


class Refused(Exception):
    """The task must fail, and try no other way: the target is suspect, or the task is mistyped."""


def is_ruled(request: dict[str, Any]) -> bool:
    """Whether a [[delegate]] rule covers the request's two hosts."""
    question = json.dumps({**request, "asks_for_rule": True}).encode() + b"\n"
    answer = subprocess.run(COMMAND, input=question, capture_output=True).stdout
    return bool(json.loads(answer or "{}").get("is_ruled"))


def record_handover(target: str, account: str, source: str) -> None:
    """For the audit log. A copy does not fail for want of that."""
    subprocess.run([COMMAND[0], "record-handover", str(target), account, str(source)], capture_output=True, input=b"")


class Grant:
    """Use it in a `with`. client/ansible_support/grant.cpp lists the request's fields."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.word = ""

    def __enter__(self) -> "Grant":
        self.process = subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=TERMINAL)
        try:
            self.ask()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()

    def ask(self) -> None:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps(self.request).encode() + b"\n")
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline() or '{"outcome": "", "reason": "`broker grant` has died"}')
        if answer["outcome"] != "granted":
            raise (Unavailable if answer["outcome"] == "unavailable" else Refused)(answer["reason"])
        self.word = answer["word"]

    def end(self) -> tuple[str, str]:
        """Gives how the copy was lost, if it was, and a note for the user, if there is one."""
        ending = json.loads(self.process.communicate()[0] or "{}")
        return ending.get("loss", ""), ending.get("note", "")
