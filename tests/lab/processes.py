"""Waiting for things, and ending the processes that the lab started."""
import contextlib
import os
import signal
import socket
import time
from pathlib import Path
from typing import Callable, TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str = "a condition", timeout: float = 30) -> T:
    """Returns the condition's first true value. The timeout only bounds a failure."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(pause)
        # Many conditions start a program, which would take a core from the tests that run beside this one.
        pause = min(1.5 * pause, 0.2)
    return value


def free_port(address: str = "127.0.0.1") -> int:
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.bind((address, 0))
        return int(probe.getsockname()[1])


def state_of(pid: int) -> str:
    """As ps shows it. One that has gone counts as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def is_running(pid: int) -> bool:
    return state_of(pid) != "Z"


def children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += map(int, (task / "children").read_text().split())
    return found


def descendants(pid: int) -> list[int]:
    direct = children(pid)
    return direct + [grandchild for child in direct for grandchild in descendants(child)]


def command_line(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace").strip()
    except OSError:
        return ""


def marked(mark: str) -> list[int]:
    """Our processes that have this NAME=value in their environment, wherever they were reparented."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark.encode() in (entry / "environ").read_bytes().split(b"\0"):
                found.append(int(entry.name))
    return found


def send_signal(pids: list[int], number: int = signal.SIGKILL) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill_tree(pid: int) -> None:
    """Each process is stopped before its children are listed, or one that it is just forking would survive."""
    send_signal([pid], signal.SIGSTOP)
    deadline = time.monotonic() + 5
    while state_of(pid) not in "TZ" and time.monotonic() < deadline:
        time.sleep(0.001)
    for child in children(pid):
        kill_tree(child)
    send_signal([pid])


def _kib(path: str, field: str) -> int:
    return next(int(line.split()[1]) for line in Path(path).read_text().splitlines() if line.startswith(field))


def resident_kib(pid: int) -> int:
    return _kib(f"/proc/{pid}/status", "VmRSS:")


def peak_resident_kib(pid: int) -> int:
    return _kib(f"/proc/{pid}/status", "VmHWM:")


def proportional_kib(pid: int) -> int:
    """Resident memory, with each shared page split among its users."""
    return _kib(f"/proc/{pid}/smaps_rollup", "Pss:")


def cpu_seconds(pid: int) -> float:
    """Of all its threads, those that have ended too."""
    return time.clock_gettime((~pid << 3) | 2)  # the id that clock_getcpuclockid(3) makes


def descriptor_count(pid: int) -> int:
    """For the daemon, which shuts debuggers out, this needs Linux 6.2 or root."""
    return os.stat(f"/proc/{pid}/fd").st_size or len(os.listdir(f"/proc/{pid}/fd"))


def masters_under(folder: Path) -> list[int]:
    """OpenSSH masters with a ControlPath in our folder. They overwrite their environment with their title."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (entry / "cmdline").read_bytes().startswith(f"ssh: {folder}/".encode()):
                found.append(int(entry.name))
    return found
