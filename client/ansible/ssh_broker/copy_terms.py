"""What a synchronize task allows on its target, which is all that its grant will."""
import os
import re
import shlex
from typing import Any, Dict, List, Optional

from ansible.module_utils.parsing.convert_bool import boolean

from .hosts import Unavailable
from .internals import Step

CHANGES_ROUTE = re.compile(r"(^| )-[46ACTqvx]*[plJF]|(\b|-o)(?i:port|user|hostname|proxy\w+)[ =]")


def as_list(value: Any) -> List[str]:
    """As a module reads a parameter of type `list`."""
    return value.split(",") if isinstance(value, str) else [str(item) for item in value or []]


def rsync_options(arguments: Dict[str, Any]) -> List[str]:
    """The module joins them, and splits them again as a shell would."""
    return shlex.split(" ".join(as_list(arguments.get("rsync_opts"))))


def own_remote_shell(arguments: Dict[str, Any]) -> Optional[str]:
    words = rsync_options(arguments)
    shell = None
    for word, following in zip(words, [*words[1:], ""]):
        match = re.fullmatch(r"--rsh(?:=(.*))?|-[A-Za-z]*?e(.*)", word)
        if match:
            shell = match[1] or match[2] or following
    return shell


def is_pull(arguments: Dict[str, Any]) -> bool:
    return bool(arguments.get("mode") == "pull")


def calls_another_host(arguments: Dict[str, Any]) -> bool:
    """Not so where a task is delegated to its own host."""
    return ":" in str(arguments["src" if is_pull(arguments) else "dest"])


def absolute(folder: str) -> str:
    """The module makes a link_dest absolute, on the source. In a grant, a variable stands for any text."""
    folder = os.path.normpath(folder)
    if folder.startswith(("/", "$")):
        return folder
    known_parts = [part for part in folder.split("/") if part not in (".", "..") and not part.startswith("~")]
    return "/".join(["$PWD", *known_parts])


def terms(step: Step, arguments: Dict[str, Any]) -> Dict[str, Any]:
    """`arguments` are the module's, where the action has put a host before the task's path."""
    remote = "src" if is_pull(arguments) else "dest"
    path = str(step.task.args[remote])
    if path.startswith(":") or not str(arguments[remote]).endswith(":" + path):
        raise Unavailable(f"{path} is not a plain path on the target")
    shell = own_remote_shell(arguments)
    if shell is not None:
        program, _, flags = shell.strip().partition(" ")
        if os.path.basename(program) != "ssh" or CHANGES_ROUTE.search(flags):
            raise Unavailable("its rsync_opts choose a remote shell with a route of its own")
    options = rsync_options(arguments)
    options += [f"--link-dest={absolute(folder)}" for folder in as_list(arguments.get("link_dest"))]
    options += ["--copy-links"] if boolean(arguments.get("copy_links"), strict=False) else []
    options += ["--dry-run"] if step.task.check_mode else []
    return {
        "pull": is_pull(arguments),
        "path": path,
        "program": str(arguments.get("rsync_path") or "rsync"),
        "options": options,
    }
