"""Runs rsync's server on a target, held to the paths of one copy by every means that the host has.

The daemon sends these files to a `python3` whose arguments are rsync's, and then calls run(). They use the standard
library of Python 3.6 only. A means that is missing, or that would stop this rsync from starting, is left out.
If this ends before it has said `ssh-broker-confined:`, the daemon starts rsync without it.
"""
import os
import signal
import sys
from typing import Callable, Dict, List, Set, Tuple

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


def confine(path: str, variables: Dict[str, str], reach: Reach, program_files: Set[str]) -> Tuple[List[Means], str]:
    """Tries each choice on `rsync --help` first, and gives the one that it took, and that text."""

    def apply(means: List[Means]) -> None:
        for restrict in means:
            restrict(reach, program_files)

    for means in choices():
        usage = program.capture([path, "--help"], variables, lambda: apply(means))
        if usage is not None:
            apply(means)
            return means, usage
    sys.exit("rsync does not start")


def own_confinement(usage: str, reach: Reach) -> List[str]:
    """From 3.5, rsync can refuse to open a filter file or an option's path outside one folder."""
    folders = [holder_of(path) for path in reach.read | reach.written if path != os.devnull]
    return [f"--confine-root={os.path.commonpath(folders)}"] if folders and "--confine-root" in usage else []


def run(filter_files: List[bytes]) -> None:
    """`filter_files` are the per-directory ones that the user's options name."""
    words, variables = sys.argv[2:], variables_at_start()
    path = program.find(words[0], variables)
    program_files = path and program.files_to_run(path, variables)
    if not path or not program_files:
        sys.exit("what this rsync needs is not known")
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    reach = reach_of(words, list(map(os.fsdecode, filter_files)))
    means, usage = confine(path, variables, reach, program_files)
    after_server = words.index("--server") + 1
    words[after_server:after_server] = own_confinement(usage, reach)
    print("ssh-broker-confined:" + ",".join(one.__name__ for one in means), file=sys.stderr, flush=True)
    os.execve(path, words, variables)
