"""Plays on the newest Ansible that the lab has: beside stock, and with `--fast` beside Mitogen over OpenSSH."""
from pathlib import Path
from typing import Any, Callable, NamedTuple

from lab import PASSWORD, Lab, Sshd
from lab.accounts import AccountHost
from lab.ansible import PROGRAMS, inventory_entry, mitogen, run_play
from lab.lab import BIN, Word

from .race import MASTER, ROUND_TRIP, Row, Work, race
from .tasks import Tasks, as_root, big_copy, folder_copy, hundred_tasks, role, twelve_tasks

PROGRAM = PROGRAMS[-1]


class Way(NamedTuple):
    prefix: list[Word]
    variables: dict[str, str] = {}


STOCK, WITH, FAST = Way([]), Way(["broker", "with"]), Way(["broker", "with", "--fast"])
PIPELINING = {"ANSIBLE_PIPELINING": "True"}


def start_server(lab: Lab, has_sudo: bool) -> tuple[Sshd, dict[str, str]]:
    """With its own inventory variables."""
    if not has_sudo:
        return lab.key_host("near", LogLevel="INFO", MaxStartups=100), {}
    sudoers = "deploy ALL=(ALL) NOPASSWD: ALL"
    server = AccountHost(lab, "near", PASSWORD, sudoers, LogLevel="INFO", PubkeyAuthentication="yes")
    server.authorize(lab.key())
    return server, {"ansible_user": "deploy"}


def play(
    make_tasks: Callable[[Path], Tasks], theirs: Way, ours: Way, peer: str, hosts: int = 1,
    round_trip: float = ROUND_TRIP, runs_before: bool = False, has_sudo: bool = False,
) -> Callable[[Lab], Row]:
    """Both are logged in beforehand. With `runs_before`, the tasks have been run once too."""

    def measure(lab: Lab) -> Row:
        server, own = start_server(lab, has_sudo)
        ports = [lab.relay(server, f"h{at}", round_trip).port if round_trip else server.port for at in range(hosts)]
        inventory = {f"h{at}": inventory_entry(server, ansible_port=port, **own) for at, port in enumerate(ports)}
        tasks = make_tasks(server.home)

        def run(way: Way, tasks: Tasks) -> None:
            env = {"ANSIBLE_SSH_CONTROL_PATH_DIR": f"{lab.folder}/cp{len(way.prefix)}", **way.variables}
            result = run_play(lab, inventory, tasks, "--forks", 10, prefix=way.prefix, env=env, program=PROGRAM)
            assert result.returncode == 0, result.stdout + result.stderr

        run(theirs, [{"raw": "true"}])
        run(ours, tasks if runs_before else [{"raw": "true"}])
        return race(lambda: run(theirs, tasks), lambda: run(ours, tasks), 3, peer, warm_up=False)

    return measure


def fast(make_tasks: Callable[[Path], Tasks], **options: Any) -> Callable[[Lab], Row]:
    """`options` are those of play()."""
    return lambda lab: play(make_tasks, Way([], mitogen(PROGRAM)), FAST, "Mitogen", **options)(lab)


WORKS = [
    Work("12 tasks, 50 ms", play(twelve_tasks, STOCK, WITH, MASTER)),
    Work(
        "12 tasks, 50 ms, pipelining",
        play(twelve_tasks, Way([], PIPELINING), Way(WITH.prefix, PIPELINING), MASTER),
    ),
    Work(
        "12 tasks, 50 ms, ssh_executable alone",
        play(twelve_tasks, STOCK, Way(["env", f"ANSIBLE_SSH_EXECUTABLE={BIN}/broker-ssh"]), MASTER),
    ),
    Work("256 MiB up by Ansible's copy, 50 ms", play(big_copy, STOCK, WITH, MASTER)),
    Work("--fast, 12 tasks, 50 ms", fast(twelve_tasks)),
    Work("--fast, 12 tasks, loopback", fast(twelve_tasks, round_trip=0)),
    Work("--fast, 12 tasks with become, 50 ms", fast(as_root, has_sudo=True)),
    Work("--fast, 12 tasks on 10 hosts, 50 ms", fast(twelve_tasks, hosts=10)),
    Work("--fast, 100 tasks of 15 modules, 50 ms", fast(hundred_tasks)),
    Work("--fast, copy of 50 new files, 50 ms", fast(lambda home: folder_copy(home, f"{home}/{{{{ fresh }}}}"))),
    Work(
        "--fast, copy of 50 unchanged files, 50 ms",
        fast(lambda home: folder_copy(home, f"{home}/copy"), runs_before=True),
    ),
    Work("--fast, a role on 10 hosts, 50 ms", fast(role, hosts=10)),
]
