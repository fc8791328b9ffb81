"""Whether the daemon's CPU time for one piece of work stays the same as a fleet, a queue or a file grows."""
import base64
import os
import subprocess
from typing import Callable, Iterator

from lab import Lab, Sshd, wait_until
from lab.processes import cpu_seconds

from .race import Contestant, Row, Work

SAMPLE = 200


def cpu_us_each(lab: Lab, count: int, work: Callable[[], None]) -> float:
    pid = lab.status()["pid"]
    before = cpu_seconds(pid)
    work()
    return 1e6 * (cpu_seconds(pid) - before) / count


def call_hosts(ours: Contestant, numbers: range) -> None:
    """Each HostKeyAlias is a host of its own to the daemon, with a line of its own in known_hosts."""
    for start in range(0, len(numbers), 10):
        batch = numbers[start : start + 10]
        ours.at_once(len(batch), lambda at: [f"-oHostKeyAlias=h{batch[at]}", "fleet", "true"])


def fleet_costs(lab: Lab, ours: Contestant, held: int, size: int) -> tuple[float, float]:
    """Grows the fleet to `size`, and gives the cost of a first login and of a call."""
    call_hosts(ours, range(held, size - SAMPLE))
    login = cpu_us_each(lab, SAMPLE, lambda: call_hosts(ours, range(size - SAMPLE, size)))
    call = cpu_us_each(lab, 300, lambda: call_hosts(ours, range(0, size, size // 300)))
    assert len(lab.status()["connections"]) == size
    return login, call


def queue_cost(lab: Lab, ours: Contestant, callers: int) -> float:
    def work() -> None:
        blocker = lab.start_ssh("narrow", "echo; cat")
        assert blocker.stdout and blocker.stdout.readline()
        words = ours.words("ssh", "narrow", "true")
        queued = [subprocess.Popen(words, env=lab.env, stdin=subprocess.DEVNULL) for _ in range(callers)]
        wait_until(lambda: len(lab.status()["queued"]) == callers, "the queue")
        blocker.communicate()
        assert [process.wait() for process in queued] == [0] * callers

    return cpu_us_each(lab, callers, work)


def login_cost(lab: Lab, ours: Contestant, server: Sshd, hashed_lines: int) -> float:
    def field() -> str:
        return base64.b64encode(os.urandom(20)).decode()

    key = server.known_hosts_line("h*")
    lab.known_hosts.write_text("".join(f"|1|{field()}|{field()}{key[2:]}" for _ in range(hashed_lines)) + key)
    lab.broker("logout", "--all")
    return cpu_us_each(lab, SAMPLE, lambda: call_hosts(ours, range(SAMPLE)))


def set_up(lab: Lab) -> tuple[Sshd, Contestant]:
    # With the cheapest key exchange, which hides least.
    server = lab.key_host("fleet", MaxStartups=100, LogLevel="INFO", KexAlgorithms="curve25519-sha256")
    options = "-oStrictHostKeyChecking=accept-new", "-oHashKnownHosts=yes", "-q"
    return server, Contestant(lab, f"{lab.bin}/broker-", *options)


def long_queue(lab: Lab) -> Row:
    lab.key_host("narrow", MaxSessions=1, LogLevel="INFO")
    lab.settings.write_text('[[host]]\nmatch = "narrow"\nmax_connections = 1\n')
    ours = set_up(lab)[1]
    ours.run("ssh", "narrow", "true")
    return Row("500 queued", "µs", queue_cost(lab, ours, 500), queue_cost(lab, ours, 5000), is_charted=False)


def large_fleet(lab: Lab) -> Iterator[Row]:
    ours = set_up(lab)[1]
    small, large = fleet_costs(lab, ours, 0, 300), fleet_costs(lab, ours, 300, 3000)
    yield Row("300 hosts", "µs", small[0], large[0], "CPU per first login, at 3,000 hosts", is_charted=False)
    yield Row("300 hosts", "µs", small[1], large[1], "CPU per call, at 3,000 hosts", is_charted=False)


def long_known_hosts(lab: Lab) -> Row:
    server, ours = set_up(lab)
    ours.run("ssh", "fleet", "true")
    short, long = login_cost(lab, ours, server, 0), login_cost(lab, ours, server, 10_000)
    return Row("no lines", "µs", short, long, is_charted=False)


WORKS = [
    Work("CPU per call, with 5,000 callers queued", long_queue),
    Work("CPU at 3,000 hosts", large_fleet),
    Work("CPU per login, with 10,000 hashed known_hosts lines", long_known_hosts),
]
