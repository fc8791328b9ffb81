"""A cold login, with each kind of key exchange."""
import functools
import resource
from typing import Iterator

from lab import Lab
from lab.processes import cpu_seconds
from lab.sshd import NEW_SSHD

from .race import Contestant, Row, Work, race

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


def cold_login(method: str, lab: Lab) -> Iterator[Row]:
    lab.env["BROKER_REUSE"] = "no"
    is_new = method.startswith("mlkem")
    assert NEW_SSHD or not is_new, "set BROKER_NEW_SSHD to the sshd of OpenSSH 10"
    lab.key_host("host", program=NEW_SSHD if is_new else "", LogLevel="INFO")
    option, folder = f"-oKexAlgorithms={method}", NEW_SSHD.removesuffix("sshd") if is_new else "/usr/bin/"
    stock, ours = Contestant(lab, folder, option), Contestant(lab, f"{lab.bin}/broker-", option)
    yield race(lambda: stock.run("ssh", "host", "true"), lambda: ours.run("ssh", "host", "true"), RUNS, "ssh")
    name = f"CPU of a cold login, {method.partition('-')[0]}"
    yield Row("ssh", "ms", cpu_ms_each(lab, stock, "host"), cpu_ms_each(lab, ours, "host"), name, is_charted=False)


WORKS = [
    Work(f"cold login, {method.partition('-')[0]}", functools.partial(cold_login, method))
    for method in ("curve25519-sha256", "sntrup761x25519-sha512@openssh.com", "mlkem768x25519-sha256")
]
