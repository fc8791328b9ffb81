"""The plays' tasks. Each function is given a folder that the controller and the hosts can both use."""
import json
import os
from pathlib import Path
from typing import Any

Tasks = list[dict[str, Any]]


def twelve_tasks(folder: Path) -> Tasks:
    tasks: Tasks = []
    for number in range(4):
        path = f"{folder}/{{{{ inventory_hostname }}}}-{number}"
        tasks += [{"command": "true"}, {"copy": {"content": "{{ 10 ** 9 | random }}", "dest": path}}]
        tasks += [{"stat": {"path": path}}]
    return tasks


def hundred_tasks(folder: Path) -> Tasks:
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


def as_root(folder: Path) -> Tasks:
    return [{**task, "become": True} for task in twelve_tasks(folder)]


def folder_copy(folder: Path, destination: str) -> Tasks:
    (folder / "tree").mkdir()
    for number in range(50):
        (folder / f"tree/{number}").write_bytes(os.urandom(2000))
    choose_name = {"set_fact": {"fresh": "{{ 10 ** 9 | random }}"}}
    return [choose_name, {"copy": {"src": f"{folder}/tree", "dest": destination}}]


def big_copy(folder: Path) -> Tasks:
    (folder / "big").write_bytes(os.urandom(1 << 20) * 256)
    copy = f"{folder}/copy"
    return [{"copy": {"src": f"{folder}/big", "dest": copy}}, {"raw": f"rm {copy}"}]


def role(folder: Path) -> Tasks:
    """With facts, loops, templates and handlers."""
    own, fresh = f"{folder}/{{{{ inventory_hostname }}}}", "{{ 10 ** 9 | random }}"
    sites = ["a", "b", "c"]
    tasks = [
        {"file": {"path": f"{own}/{{{{ item }}}}", "state": "directory"}, "loop": ["etc", "log", "lib"]},
        {"template": {"src": "site.j2", "dest": f"{own}/etc/{{{{ item }}}}"}, "loop": sites, "notify": "load"},
        {"lineinfile": {"path": f"{own}/lib/stamp", "regexp": ".", "line": fresh, "create": True}, "notify": "load"},
        {"stat": {"path": f"{own}/etc/a"}, "register": "found"},
        {"command": "true", "when": "found.stat.exists"},
    ]
    files = {
        "tasks/main.yml": json.dumps(tasks),
        "handlers/main.yml": json.dumps([{"name": "load", "command": "true"}]),
        "templates/site.j2": "{{ item }} {{ ansible_facts.hostname }} " + fresh,
    }
    for name, text in files.items():
        (folder / "role" / name).parent.mkdir(parents=True)
        (folder / "role" / name).write_text(text)
    return [{"setup": {}}, {"import_role": {"name": f"{folder}/role"}}]
