"""Two contestants, timed in turn, so that a change in the machine's mood touches both."""
import dataclasses
import statistics
import subprocess
import time
from typing import Callable, Optional

from lab import Lab

Action = Callable[[], object]
BESIDE_OPENSSH = ("OpenSSH", "Broker")


@dataclasses.dataclass
class Row:
    work: str
    unit: str
    baseline: float
    ours: float
    goal: Optional[float] = None
    headings: tuple[str, str] = BESIDE_OPENSSH

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline


def seconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_ms(action: Action, runs: int) -> float:
    return 1000 * statistics.median(seconds(action) for _ in range(runs))


def race(
    work: str, openssh: Action, ours: Action, runs: int, goal: Optional[float] = None, warm_up: bool = True
) -> Row:
    """Medians, in milliseconds. Each takes up to five runs in a row, as a play would, and then yields."""
    times: dict[Action, list[float]] = {openssh: [], ours: []}
    while len(times[ours]) < runs:
        for action, taken in times.items():
            if warm_up:
                action()
            taken += [seconds(action) for _ in range(min(5, (runs + 2) // 3))]
    return Row(work, "ms", 1000 * statistics.median(times[openssh]), 1000 * statistics.median(times[ours]), goal)


class Contestant:
    """The same command lines, for stock OpenSSH over its own master or for the broker."""

    def __init__(self, lab: Lab, prefix: str, *options: str) -> None:
        self.lab, self.prefix, self.options = lab, prefix, ["-F", str(lab.config), *options]

    def words(self, tool: str, *words: str) -> list[str]:
        return [self.prefix + tool, *self.options, *words]

    def run(self, tool: str, *words: str, stdin: bytes = b"") -> None:
        subprocess.run(
            self.words(tool, *words),
            env=self.lab.env,
            cwd=self.lab.folder,
            input=stdin,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def at_once(self, count: int, lines: Callable[[int], list[str]]) -> None:
        running = [
            subprocess.Popen(
                self.words("ssh", *lines(number)), env=self.lab.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
            )
            for number in range(count)
        ]
        assert [process.wait() for process in running] == [0] * count

    def shell(self, script: str) -> None:
        """`script` calls it as $SSH."""
        subprocess.run(
            ["sh", "-ec", script],
            env={**self.lab.env, "SSH": " ".join(self.words("ssh"))},
            cwd=self.lab.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
        )


def contestants(lab: Lab, name: str = "master", *options: str) -> tuple[Contestant, Contestant]:
    master = ["-oControlMaster=auto", "-oControlPersist=600", f"-oControlPath={lab.folder}/{name}-%n"]
    return Contestant(lab, "/usr/bin/", *master, *options), Contestant(lab, f"{lab.bin}/broker-")
