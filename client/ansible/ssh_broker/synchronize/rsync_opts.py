"""A task's `rsync_opts`, as the `broker` program's parser reads them."""
import functools
import json
import os
import shlex
import subprocess
from typing import Any, NamedTuple, Optional

from ..hosts import PREFIX


class Option(NamedTuple):
    name: str  # the usual one, so "--rsh" for -e too
    value: Optional[str] = None
    names_path: bool = False
    value_is_own_word: bool = False

    def word(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


def as_list(value: Any) -> list[str]:
    """As a module reads a parameter of type `list`."""
    return value.split(",") if isinstance(value, str) else [str(item) for item in value or []]


@functools.lru_cache(maxsize=None)
def parse(text: str) -> list[Option]:
    """None of them if the module, or rsync, is going to fail on them in its own words."""
    try:
        words = shlex.split(text)
    except ValueError:
        return []
    if not words:
        return []
    answer = subprocess.run(
        [PREFIX / "bin/broker", "read-rsync-opts"], input=json.dumps(words).encode(), capture_output=True
    )
    return [Option(**fields) for fields in json.loads(answer.stdout or "[]")]


def options_of(arguments: dict[str, Any]) -> list[Option]:
    """The module joins them, and splits them again as a shell would."""
    return parse(" ".join(as_list(arguments.get("rsync_opts"))))


def last_value(arguments: dict[str, Any], name: str) -> Optional[str]:
    return {option.name: option.value for option in options_of(arguments)}.get(name)


def own_remote_shell(arguments: dict[str, Any]) -> Optional[str]:
    return last_value(arguments, "--rsh")


def is_ssh(shell: str) -> bool:
    return os.path.basename(shell.strip().partition(" ")[0]) == "ssh"


def hides_paths(arguments: dict[str, Any]) -> bool:
    return any(option.name == "--secluded-args" for option in options_of(arguments))


def remote_program(arguments: dict[str, Any]) -> str:
    return last_value(arguments, "--rsync-path") or str(arguments.get("rsync_path") or "rsync")
