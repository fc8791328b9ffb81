"""A cold login, with each kind of key exchange."""
import resource
from typing import Iterator

from lab import Lab, Sshd
from lab.processes import cpu_seconds
from lab.sshd import NEW_SSHD

from .race import Contestant, Row, race

RUNS = 30


def cpu_ms_each(lab: Lab, one: Contestant, host: str) -> float:
    """The client's, and the daemon's."""

    def total() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime + cpu_seconds(daemon)

    daemon = lab.status()["pid"]
    before = total()
    for _ in range(RUNS):
        one.run("ssh", host, "true")
    return 1000 * (total() - before) / RUNS


def logins(lab: Lab, _: Sshd) -> Iterator[Row]:
    lab.env["BROKER_REUSE"] = "no"
    cases = [("curve25519-sha256", "near", "/usr/bin/"), ("sntrup761x25519-sha512@openssh.com", "near", "/usr/bin/")]
    if NEW_SSHD:
        lab.key_host("new", program=NEW_SSHD, LogLevel="INFO")
        cases.append(("mlkem768x25519-sha256", "new", NEW_SSHD.removesuffix("sshd")))
    for method, host, folder in cases:
        option, name = f"-oKexAlgorithms={method}", method.partition("-")[0]
        stock, ours = Contestant(lab, folder, option), Contestant(lab, f"{lab.bin}/broker-", option)
        yield race(
            f"cold login, {name}", lambda: stock.run("ssh", host, "true"), lambda: ours.run("ssh", host, "true"), RUNS
        )
        yield Row(f"CPU of that login, {name}", "ms", cpu_ms_each(lab, stock, host), cpu_ms_each(lab, ours, host))
