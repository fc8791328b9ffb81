"""Two contestants, timed in turn, so that a change in the machine's mood touches both."""
import dataclasses
import statistics
import subprocess
import time
from typing import Callable, Iterable, NamedTuple, Union

from lab import Lab, Sshd

Action = Callable[[], object]
MASTER = "ControlMaster"
MIB = 1 << 20
ROUND_TRIP = 0.05
# So that any one work, with its set-up, takes under a minute.
BUDGET_SECONDS = 45


@dataclasses.dataclass
class Row:
    peer: str
    unit: str
    theirs: float
    ours: float
    work: str = ""  # the Work's name, unless that has several rows
    is_charted: bool = True

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


class Work(NamedTuple):
    name: str
    measure: Callable[[Lab], Union[Row, Iterable[Row]]]

    def rows(self, lab: Lab) -> list[Row]:
        measured = self.measure(lab)
        rows = [measured] if isinstance(measured, Row) else measured
        return [dataclasses.replace(row, work=row.work or self.name) for row in rows]


def near_and_far(lab: Lab) -> Sshd:
    """One server, as `near` on loopback and as `far` behind a relay."""
    server = lab.key_host("near", LogLevel="INFO")
    lab.relay(server, "far", ROUND_TRIP)
    return server


def seconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def race(theirs: Action, ours: Action, runs: int, peer: str = MASTER, warm_up: bool = True) -> Row:
    """Medians, in milliseconds. Each takes up to five runs in a row, as a play would, and then yields."""
    times: dict[Action, list[float]] = {theirs: [], ours: []}
    start, rounds = time.monotonic(), 0
    while len(times[ours]) < runs and (time.monotonic() - start) * (rounds + 1) <= BUDGET_SECONDS * max(rounds, 1):
        rounds += 1
        for action, taken in times.items():
            if warm_up:
                action()
            taken += [seconds(action) for _ in range(5 if runs > 5 else 1)]
    return Row(peer, "ms", 1000 * statistics.median(times[theirs]), 1000 * statistics.median(times[ours]))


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


def beside_master(
    action: Callable[[Contestant], object], runs: int, prepare: Callable[[Lab], object] = lambda _: None,
    options: tuple[str, ...] = (), peer: str = MASTER,
) -> Callable[[Lab], Row]:
    """The action on `near` or `far`, which both are logged in to. `options` are for OpenSSH."""

    def measure(lab: Lab) -> Row:
        near_and_far(lab)
        prepare(lab)
        stock, ours = pair = contestants(lab, "master", *options)
        for one in pair:
            one.at_once(2, lambda number: [["near", "far"][number], "true"])
        return race(lambda: action(stock), lambda: action(ours), runs, peer, warm_up=runs > 5)

    return measure
