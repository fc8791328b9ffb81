"""A grant from the daemon, held by a `broker grant` process. Secrets reach that only on its stdin."""
import json
import subprocess
from typing import Any, Dict

from .hosts import PREFIX, Unavailable


class NoRule(Exception):
    """The grant was wanted only if a rule covers the copy, and none does."""


class Refused(Exception):
    """The task must fail: going on without the broker could give a password to the wrong host."""


class Grant:
    """Use it in a `with`. client/commands/grant.cpp lists the request's fields."""

    def __init__(self, request: Dict[str, Any]) -> None:
        self.request = request
        self.placeholder = self.key = ""

    def __enter__(self) -> "Grant":
        self.process = subprocess.Popen(
            [PREFIX / "bin/broker", "grant"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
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
            raise {"no rule": NoRule, "unavailable": Unavailable}.get(answer["outcome"], Refused)(answer["reason"])
        self.placeholder, self.key = answer["placeholder"], answer["key"]

    def end(self) -> str:
        """Gives the reason why the source could not take the grant, if that is so."""
        return str(json.loads(self.process.communicate()[0] or "{}").get("obstacle", ""))
