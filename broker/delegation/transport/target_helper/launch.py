"""Runs rsync's server on a target, held to the paths of one copy by every means that the host has.

The daemon sends these files to a `python3` whose arguments are rsync's, and then calls run(). They use the standard
library of Python 3.6 only. A means that is missing, or that would stop this rsync from starting, is left out.
"""
import os
import signal
import sys
from typing import Callable, Dict, List, Set

import kernel
import program
from reach import Reach, holder_of, reach_of

Means = Callable[[Reach, Set[str]], None]


def variables_at_start() -> Dict[str, str]:
    """Python may have set LC_CTYPE since, which would change how rsync prints names."""
    with open("/proc/self/environ", "rb") as file:
        pairs = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0") if entry]
    return {name: value for name, _, value in pairs if name}


def choices() -> List[List[Means]]:
    """The strongest first. A process under Landlock can no longer mount."""
    mounts, landlock = kernel.restrict_by_mounts, kernel.restrict_by_landlock
    return [[mounts, landlock], [landlock], [mounts], []] if os.geteuid() == 0 else [[landlock], []]


def confine(path: str, variables: Dict[str, str], reach: Reach, program_files: Set[str]) -> str:
    """Tries each choice on `rsync --help` first, and gives that text."""

    def apply(means: List[Means]) -> None:
        for restrict in means:
            restrict(reach, program_files)

    for means in choices():
        usage = program.capture([path, "--help"], variables, lambda: apply(means))
        if usage is not None:
            apply(means)
            return usage
    return ""


def own_confinement(usage: str, reach: Reach) -> List[str]:
    """From 3.5, rsync can refuse to open a filter file or an option's path outside one folder."""
    folders = [holder_of(path) for path in reach.read | reach.written if path != os.devnull]
    return [f"--confine-root={os.path.commonpath(folders)}"] if folders and "--confine-root" in usage else []


def run(filter_files: List[bytes]) -> None:
    """`filter_files` are the per-directory ones that the user's options name."""
    words, variables = sys.argv[2:], variables_at_start()
    path = program.find(words[0], variables)
    if not path:
        print(f"{words[0]}: command not found", file=sys.stderr)
        sys.exit(127)
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        program_files = program.files_to_run(path, variables)
    except OSError:
        program_files = None  # it can be run, but not read
    if program_files is not None:
        reach = reach_of(words, list(map(os.fsdecode, filter_files)))
        usage = confine(path, variables, reach, program_files)
        after_server = words.index("--server") + 1
        words[after_server:after_server] = own_confinement(usage, reach)
    os.execve(path, words, variables)
