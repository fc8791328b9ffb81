"""Many hosts at once. Each HostKeyAlias of one sshd is a host, and so a connection, of its own."""
import statistics
from typing import Iterator

from lab import Lab
from lab.processes import command_line, marked, masters_under, proportional_kib, resident_kib

from .race import MASTER, Contestant, Row, Work, race, seconds


def set_up(lab: Lab, size: int) -> tuple[Contestant, Contestant]:
    """The hosts are h0, h1 and so on."""
    server = lab.key_host("h*", MaxStartups=100, LogLevel="INFO", KexAlgorithms="curve25519-sha256")
    lab.known_hosts.write_text(server.known_hosts_line("h*"))
    lab.configure("\n".join(f"Host h{number}\n  HostKeyAlias h{number}" for number in range(size)))
    # In a file, as clush would expand the % in an option.
    masters = lab.folder / "masters_config"
    lines = "ControlMaster auto", "ControlPersist 600", f"ControlPath {lab.folder}/master-%n", f"Include {lab.config}"
    masters.write_text("\n".join(lines))
    return Contestant(lab, "/usr/bin/", "-F", str(masters)), Contestant(lab, f"{lab.bin}/broker-")


def connect(one: Contestant, numbers: range) -> None:
    for start in numbers[::10]:
        one.at_once(10, lambda offset: [f"h{start + offset}", "true"])


def memory(lab: Lab) -> Iterator[Row]:
    """OpenSSH's cost is for each process, so 50 show it."""
    stock, ours = set_up(lab, 500)

    def latency(one: Contestant) -> float:
        return 1000 * statistics.median(seconds(lambda: one.run("ssh", "h0", "true")) for _ in range(100))

    connect(stock, range(50))
    masters = masters_under(lab.folder)
    stock_kib, stock_ms = sum(map(proportional_kib, masters)) / len(masters), latency(stock)
    for numbers in range(50), range(50, 500):
        connect(ours, numbers)
        status = lab.status()
        assert len(status["connections"]) == numbers.stop
        kib = resident_kib(status["pid"]) / numbers.stop
        yield Row(MASTER, "KiB", stock_kib, kib, f"memory per idle connection, at {numbers.stop}")
    yield Row(MASTER, "ms", stock_ms, latency(ours), "true, loopback, at 500 connections", is_charted=False)

    # With only ssh_executable set, each host also has a helper at Ansible's ControlPath.
    options = "-oControlMaster=auto", "-oControlPersist=600", f"-oControlPath={lab.folder}/ours-%n"
    connect(Contestant(lab, ours.prefix, *options), range(500))
    helpers = [pid for pid in marked(lab.mark) if " control-path " in command_line(pid)]
    assert len(helpers) == 500
    total_kib = resident_kib(status["pid"]) + sum(map(proportional_kib, helpers))
    yield Row(MASTER, "KiB", stock_kib, total_kib / 500, "memory at 500, ssh_executable alone", is_charted=False)


def one_command(lab: Lab) -> Iterator[Row]:
    stock, ours = set_up(lab, 200)
    for one in stock, ours:
        connect(one, range(200))
    options, names = " ".join(stock.options), " ".join(f"h{number}" for number in range(200))

    def ask(*words: str) -> None:
        result = lab.run(*words, "echo answer")
        assert result.returncode == 0 and result.stdout.count("answer") == 200, result.stderr

    peers = {
        "clush": ["clush", "--nostdin", "--fanout=64", f"--options={options}", "-w", "h[0-199]"],
        "pssh": ["parallel-ssh", "--inline", "--par=64", f"--extra-args={options}", f"--host={names}"],
    }
    for peer, words in peers.items():
        yield race(lambda: ask(*words), lambda: ask("broker", "run", "all", "--"), 5, f"{peer} over {MASTER}")


WORKS = [Work("broker run on 200 hosts", one_command), Work("memory", memory)]
