"""`broker with --fast` beside Mitogen on OpenSSH."""
from typing import Any, Iterator

from lab import Lab, Sshd
from lab.ansible import inventory_entry, mitogen, run_play
from lab.lab import Word

from .race import Row, median_ms, race

Tasks = list[dict[str, Any]]


def twelve_tasks(folder: object) -> Tasks:
    tasks: Tasks = []
    for number in range(4):
        path = f"{folder}/{{{{ inventory_hostname }}}}-{number}"
        tasks += [{"command": "true"}, {"copy": {"content": "{{ 10 ** 9 | random }}", "dest": path}}]
        tasks += [{"stat": {"path": path}}]
    return tasks


def hundred_tasks(folder: object) -> Tasks:
    text, fresh = f"{folder}/text", "{{ 10 ** 9 | random }}"
    kinds: Tasks = [
        {"copy": {"content": fresh, "dest": text}},
        {"command": "true"},
        {"stat": {"path": text}},
        {"file": {"path": f"{folder}/made", "state": "directory"}},
        {"lineinfile": {"path": text, "line": fresh}},
        {"blockinfile": {"path": text, "block": fresh}},
        {"replace": {"path": text, "regexp": "1", "replace": "2"}},
        {"slurp": {"src": text}},
        {"find": {"paths": f"{folder}/made"}},
        {"ping": {}},
        {"getent": {"database": "passwd"}},
        {"tempfile": {"path": str(folder)}},
        {"wait_for": {"path": text}},
        {"community.general.ini_file": {"path": f"{folder}/ini", "section": "a", "option": "b", "value": fresh}},
        {"setup": {"gather_subset": ["!all", "!min", "platform"]}},
    ]
    return (kinds * 7)[:100]


def fast(lab: Lab, server: Sshd) -> Iterator[Row]:
    def behind_relay(name: str) -> dict[str, object]:
        return inventory_entry(server, ansible_port=lab.relay(server, name, round_trip=0.05).port)

    near, far = {"near": inventory_entry(server)}, {"far": behind_relay("distant")}
    ten = {f"h{number}": behind_relay(f"h{number}") for number in range(10)}
    twelve, as_root = twelve_tasks(server.home), [{**task, "become": True} for task in twelve_tasks(server.home)]
    cases = [
        ("12 tasks, 50 ms", far, twelve, 0.7),
        ("12 tasks, loopback", near, twelve, 0.7),
        ("12 tasks with become, 50 ms", far, as_root, 0.7),
        ("12 tasks with become, loopback", near, as_root, 0.7),
        ("12 tasks on 10 hosts, 50 ms", ten, twelve, 0.75),
        ("100 tasks of 15 modules, 50 ms", far, hundred_tasks(server.home), 0.9),
    ]
    for name, hosts, tasks, goal in cases:

        def play(prefix: list[Word], env: dict[str, str], tasks: Tasks) -> None:
            env = {"ANSIBLE_SSH_CONTROL_PATH_DIR": f"{lab.folder}/cp{len(prefix)}", **env}
            result = run_play(lab, hosts, tasks, "--forks", 10, prefix=prefix, env=env)
            assert result.returncode == 0, result.stdout + result.stderr

        ours: list[Word] = ["broker", "with", "--fast"]
        play(ours, {}, [{"raw": "true"}])
        row = race(name, lambda: play([], mitogen(), tasks), lambda: play(ours, {}, tasks), 3, goal, False)
        row.headings = ("Mitogen", "--fast")
        yield row
        if "become" not in name and "loopback" not in name:
            idle: Tasks = [{"debug": {"msg": ""}}] * len(tasks)
            floor = median_ms(lambda: play([], {}, idle), 3)
            yield Row("Ansible's own floor for that", "ms", row.baseline, floor, None, row.headings)
