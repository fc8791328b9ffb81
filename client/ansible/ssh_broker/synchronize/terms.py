"""What a synchronize task allows on its target, which is all that its grant will."""
import os
import re
import shlex
from typing import Any, Iterator, Optional

from ansible.module_utils.parsing.convert_bool import boolean

from ..hosts import Unavailable

SHORT_WITH_VALUE = "BefMT@"
LONG_WITH_VALUE = re.compile(r"--(rsh|rsync-path|(ex|in)clude(-from)?|filter|suffix|out-format|remote-option|.*-dir)")
CHANGES_ROUTE = re.compile(r"(^| )-[46ACTqvx]*[plJF]|(\b|-o)(?i:port|user|hostname|proxy\w+)[ =]")


def as_list(value: Any) -> list[str]:
    """As a module reads a parameter of type `list`."""
    return value.split(",") if isinstance(value, str) else [str(item) for item in value or []]


def rsync_options(arguments: dict[str, Any]) -> list[str]:
    """The module joins them, and splits them again as a shell would."""
    try:
        return shlex.split(" ".join(as_list(arguments.get("rsync_opts"))))
    except ValueError:
        return []  # the module fails on it, in its own words


def parsed_options(arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each of rsync_opts with its value, if it is one whose value could pass for an option."""
    words = iter(rsync_options(arguments))
    for word in words:
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            yield name, next(words, "") if not equals and LONG_WITH_VALUE.fullmatch(name) else value
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], start=2):
                if letter in SHORT_WITH_VALUE:
                    yield "-" + letter, word[at:] or next(words, "")
                    break
                yield "-" + letter, ""


def last_value(arguments: dict[str, Any], *names: str) -> Optional[str]:
    """Nothing if rsync_opts has none of these options."""
    values = [value for name, value in parsed_options(arguments) if name in names]
    return values[-1] if values else None


def own_remote_shell(arguments: dict[str, Any]) -> Optional[str]:
    return last_value(arguments, "-e", "--rsh")


def is_ssh(shell: str) -> bool:
    return os.path.basename(shell.strip().partition(" ")[0]) == "ssh"


def hides_paths(arguments: dict[str, Any]) -> bool:
    return last_value(arguments, "-s", "--protect-args", "--secluded-args") is not None


def remote_program(arguments: dict[str, Any]) -> str:
    return last_value(arguments, "--rsync-path") or str(arguments.get("rsync_path") or "rsync")


def is_pull(arguments: dict[str, Any]) -> bool:
    return bool(arguments.get("mode") == "pull")


def absolute(folder: str) -> str:
    """The module makes a link_dest absolute, on the source. In a grant, a variable stands for any text."""
    folder = os.path.normpath(folder)
    if folder.startswith(("/", "$")):
        return folder
    known_parts = [part for part in folder.split("/") if part not in (".", "..") and not part.startswith("~")]
    return "/".join(["$PWD", *known_parts])


def terms(task: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """`arguments` are the module's, where the action has put a host before the task's path."""
    remote = "src" if is_pull(arguments) else "dest"
    path = str(task.args[remote])
    if path.startswith(":") or not str(arguments[remote]).endswith(":" + path):
        raise Unavailable(f"{path} is not a plain path on the target")
    shell = own_remote_shell(arguments)
    if shell is not None and (not is_ssh(shell) or CHANGES_ROUTE.search(shell)):
        raise Unavailable("its rsync_opts choose a remote shell with a route of its own")
    options = rsync_options(arguments)
    options += [f"--link-dest={absolute(folder)}" for folder in as_list(arguments.get("link_dest"))]
    options += ["--protect-args"] if hides_paths(arguments) else []
    options += ["--copy-links"] if boolean(arguments.get("copy_links"), strict=False) else []
    options += ["--dry-run"] if task.check_mode else []
    return {
        "pull": is_pull(arguments),
        "path": path,
        "program": remote_program(arguments),
        "options": options,
    }
