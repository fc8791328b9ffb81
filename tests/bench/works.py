"""What is measured. Each function takes a lab with `near`, `other` and `far`, and yields rows."""
import os
import shutil
import statistics
import subprocess
import sys
import time
from typing import Any, Callable, Iterator, Optional

from lab import Lab, Sshd
from lab.ansible import inventory_entry, mitogen, run_play
from lab.lab import Word
from lab.processes import command_line, marked, masters_under, proportional_kib, resident_kib

from .fast import twelve_tasks
from .race import Contestant, Row, contestants, race, seconds

MIB = 1 << 20


def both(
    pair: tuple[Contestant, Contestant],
    work: str,
    action: Callable[[Contestant], object],
    runs: int,
    goal: Optional[float] = None,
    warm_up: bool = True,
) -> Row:
    return race(work, lambda: action(pair[0]), lambda: action(pair[1]), runs, goal, warm_up)


def commands(lab: Lab, _: Sshd) -> Iterator[Row]:
    pair = contestants(lab)
    yield both(pair, "true, loopback", lambda one: one.run("ssh", "near", "true"), 200, 0.6)
    yield both(pair, "true, 50 ms", lambda one: one.run("ssh", "far", "true"), 20, 0.55)
    yield both(pair, "10 commands at once, 50 ms", lambda one: one.at_once(10, lambda _: ["far", "true"]), 9, 1.0)

    def after_a_pause(one: Contestant) -> float:
        time.sleep(2.5)
        return 1000 * seconds(lambda: one.run("ssh", "far", "true"))

    stock, ours = (statistics.median(after_a_pause(one) for _ in range(3)) for one in pair)
    yield Row("true, 50 ms, after 2.5 s of quiet", "ms", stock, ours)


def files(lab: Lab, server: Sshd) -> Iterator[Row]:
    pair = contestants(lab)
    (lab.folder / "100k").write_bytes(os.urandom(100_000))
    (lab.folder / "tree").mkdir()
    for number in range(300):
        (lab.folder / f"tree/{number}").write_bytes(os.urandom(2000))
    yield both(
        pair, "sftp put 100 kB, 50 ms", lambda one: one.run("sftp", "-b", "-", "far", stdin=b"put 100k 100k\n"), 9, 0.3
    )

    def copy_tree(one: Contestant) -> None:
        shutil.rmtree(server.home / "tree", ignore_errors=True)
        one.run("scp", "-r", "tree", "far:")
        assert len(os.listdir(server.home / "tree")) == 300

    yield both(pair, "scp -r, 300 small files, 50 ms", copy_tree, 1, 0.1, warm_up=False)


def bulk(lab: Lab, _: Sshd) -> Iterator[Row]:
    with (lab.folder / "big").open("wb") as file:
        file.truncate(512 * MIB)
    for cipher, pair, goal in (
        ("default ciphers", contestants(lab), 0.8),
        ("OpenSSH with AES-GCM", contestants(lab, "gcm", "-caes128-gcm@openssh.com"), None),
    ):
        yield both(
            pair, f"512 MiB up, loopback, {cipher}", lambda one: one.shell("$SSH near 'cat >/dev/null' <big"), 3, goal
        )
        yield both(
            pair, f"512 MiB down, loopback, {cipher}", lambda one: one.shell(f"$SSH near cat {lab.folder}/big"), 3, goal
        )
    pair = contestants(lab)
    for one in pair:
        one.at_once(3, lambda number: [["near", "other", "far"][number], "true"])
    yield both(
        pair, "256 MiB down, 50 ms", lambda one: one.run("ssh", "far", f"head -c {256 * MIB} /dev/zero"), 2, 0.5, False
    )
    yield both(
        pair,
        "512 MiB down from each of two hosts",
        lambda one: one.at_once(2, lambda number: [["near", "other"][number], f"cat {lab.folder}/big"]),
        2,
        None,
        False,
    )

    def beside_bulk(one: Contestant) -> float:
        with subprocess.Popen(
            one.words("ssh", "near", "cat /dev/zero"), env=lab.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as load:
            taken = [seconds(lambda: one.run("ssh", "near", "true")) for _ in range(40)]
            load.terminate()
        return 1000 * statistics.median(taken)

    yield Row("true beside a bulk transfer, loopback", "ms", beside_bulk(pair[0]), beside_bulk(pair[1]))


def delegation(lab: Lab, _: Sshd) -> Iterator[Row]:
    stock, ours = contestants(lab)
    with (lab.folder / "huge").open("wb") as file:
        file.truncate(2048 * MIB)
    for one in stock, ours:
        one.at_once(2, lambda number: [["near", "other"][number], "true"])
    pid, samples, copy = lab.status()["pid"], [], lab.folder / "huge-copy"

    def delegated() -> None:
        copy.unlink()
        running = lab.start("broker-rsync", "-e", f"ssh -F {lab.config}", f"near:{lab.folder}/huge", f"other:{copy}")
        while running.poll() is None:
            samples.append(resident_kib(pid))
            time.sleep(0.05)
        assert running.returncode == 0 and copy.stat().st_size == 2048 * MIB

    yield race(
        "2 GiB from A to B, against two ssh in a pipe",
        lambda: stock.shell(f"rm -f {copy}; $SSH near cat {lab.folder}/huge | $SSH other 'cat >{copy}'"),
        delegated,
        2,
        1.25,
        False,
    )
    copy.unlink()
    run = samples[: len(samples) // 2]
    peaks = [max(run[: len(run) * quarter // 4]) for quarter in (1, 2, 3, 4)]
    print(f"The daemon's peak resident KiB after each quarter of one transfer: {peaks}", file=sys.stderr)


def plays(lab: Lab, server: Sshd) -> Iterator[Row]:
    port = int(next(line for line in lab.ssh("-G", "far").stdout.splitlines() if line.startswith("port ")).split()[1])
    hosts = {"far": inventory_entry(server, ansible_port=port)}
    tasks = twelve_tasks(server.home)

    def play(prefix: list[Word], env: dict[str, str], tasks: list[dict[str, Any]]) -> None:
        folder = {"ANSIBLE_SSH_CONTROL_PATH_DIR": f"{lab.folder}/cp{len(prefix)}"}
        result = run_play(lab, hosts, tasks, prefix=prefix, env={**folder, **env})
        assert result.returncode == 0, result.stdout + result.stderr

    wrapped: list[Word] = ["broker", "with"]
    one_setting: list[Word] = ["env", f"ANSIBLE_SSH_EXECUTABLE={lab.bin}/broker-ssh"]
    pairings: list[tuple[str, list[Word], dict[str, str], float]] = [
        ("Ansible's defaults", wrapped, {}, 0.6),
        ("ssh_executable alone", one_setting, {}, 1.0),
        ("transfer_method=piped", wrapped, {"ANSIBLE_SSH_TRANSFER_METHOD": "piped"}, 1.0),
        ("pipelining", wrapped, {"ANSIBLE_PIPELINING": "True"}, 1.0),
        ("Mitogen", wrapped, mitogen(), 1.0),
    ]
    for name, prefix, env, goal in pairings:
        play([], {}, [{"raw": "true"}])
        play(prefix, {}, [{"raw": "true"}])
        yield race(
            f"12 tasks, 50 ms, {name}",
            lambda: play([], env, tasks),
            lambda: play(prefix, env, tasks),
            3,
            goal,
            False,
        )


def scale(lab: Lab, _: Sshd) -> Iterator[Row]:
    """Each HostKeyAlias is a route, and so a connection, of its own. OpenSSH's cost is per process: 50 show it."""
    stock, ours = contestants(lab, "many")
    server = lab.key_host("many", MaxStartups=100)
    lab.known_hosts.write_text(lab.known_hosts.read_text() + server.known_hosts_line("r*"))

    def route(one: Contestant, number: int) -> list[str]:
        # A call that names one of OpenSSH's masters would be handed over to OpenSSH.
        socket = f"{lab.folder}/{'many' if one is stock else 'ours'}-{number}"
        return [f"-oHostKeyAlias=r{number}", "-S", socket, "many", "true"]

    def connect(one: Contestant, numbers: range) -> None:
        for start in numbers[::10]:
            one.at_once(10, lambda offset: route(one, start + offset))

    def latency(one: Contestant) -> float:
        return 1000 * statistics.median(seconds(lambda: one.run("ssh", *route(one, 0))) for _ in range(100))

    connect(stock, range(50))
    masters = masters_under(lab.folder)
    stock_kib, stock_ms = sum(map(proportional_kib, masters)) / len(masters), latency(stock)
    for numbers in range(50), range(50, 500):
        connect(ours, numbers)
        status = lab.status()
        assert len(status["connections"]) == numbers.stop
        yield Row(
            f"memory per idle connection, at {numbers.stop}",
            "KiB",
            stock_kib,
            resident_kib(status["pid"]) / numbers.stop,
            0.2 if numbers.stop == 500 else None,
        )
        yield Row(f"true, loopback, at {numbers.stop} connections", "ms", stock_ms, latency(ours))

    # With only ssh_executable set, each host also has a helper at Ansible's ControlPath.
    helped = Contestant(lab, ours.prefix, "-oControlMaster=auto", "-oControlPersist=600")
    connect(helped, range(500))
    helpers = [pid for pid in marked(lab.mark) if " control-path " in command_line(pid)]
    assert len(helpers) == 500
    total_kib = resident_kib(status["pid"]) + sum(map(proportional_kib, helpers))
    yield Row("memory per idle connection, at 500, with helpers", "KiB", stock_kib, total_kib / 500)
