"""What the tests of the Ansible plugin share."""
import json
import os
import re

from lab.ansible import inventory_entry, run_play, spying_python
from lab.tools import PYTHON

TARGET_PASSWORD = "only the target knows 42"
SOURCE_PASSWORD = "the source has its own 7"
# Ansible then waits eight seconds for sudo.
SHORT_TIMEOUT = {"ANSIBLE_TIMEOUT": "6", "ANSIBLE_PIPELINING": "True"}
# The module is the shell's parent, and the worker is the module's.
NOTE_WORKER = {"shell": "ps -o ppid= -p $PPID >>workers"}


def first_outlasts_timeout(lab):
    """A command for the tasks of a play. The first to run it stays until another has been queued for longer."""
    status = f"BROKER_SOCKET={lab.socket} {lab.bin}/broker status --json"
    is_overdue = "import json, sys; sys.exit(all(one['age_s'] < 9 for one in json.load(sys.stdin)['queued']))"
    wait = f'for _ in $(seq 100); do {status} | {PYTHON} -Sc "{is_overdue}" && exit; sleep 0.5; done; exit 1'
    return lab.script("outlast", f"mkdir ~/first 2>/dev/null || exit 0\n{wait}")


def workers_of(server):
    return (server.home / "workers").read_text().split()


def fleet(lab, source=None, target=None):
    """Two hosts with their passwords in the inventory, and no rule. The source keeps what Ansible sends it."""
    source = source or lab.host("source", password=SOURCE_PASSWORD, AllowTcpForwarding="no")
    target = target or lab.host("target", password=TARGET_PASSWORD)
    (source.home / "artifact").write_bytes(os.urandom(1_000_000))
    hosts = {
        "source": inventory_entry(source, ansible_password=SOURCE_PASSWORD, **spying_python(lab)),
        "target": inventory_entry(target, ansible_password=TARGET_PASSWORD),
    }
    return source, target, hosts


def source_saw_password(lab):
    payloads = (lab.folder / "payloads").read_text()
    assert "_local_rsync_password" in payloads
    return TARGET_PASSWORD in payloads


def play(lab, hosts, tasks, *flags, env=None, **options):
    """Runs on `target`, goes on after a failure, and gives the run and each task's result."""
    env = {"ANSIBLE_STDOUT_CALLBACK": "ansible.posix.json", "ANSIBLE_PIPELINING": "True", **(env or {})}
    env = {name: value for name, value in env.items() if value is not None}
    tasks = [{**task, "ignore_errors": True} for task in tasks]
    run = run_play(lab, hosts, tasks, *flags, on="target", env=env, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    report = json.loads(run.stdout[run.stdout.index("{"):])
    return run, [task["hosts"]["target"] for task in report["plays"][0]["tasks"]]


def succeeded(results):
    for result in results:
        assert not result.get("failed") and not result.get("skipped"), result
    return results


def comparable(result):
    """All that a play can see, less ssh's note about known_hosts, rsync's debugging, and the remote shell."""
    if "results" in result:
        return [comparable(item) for item in result["results"]]
    seen = {key: result.get(key) for key in ("changed", "failed", "rc", "diff")}
    incidental = re.compile("Warning: Permanently added|opening connection using|bytes/sec|speedup is")
    for key, lines in ("msg", result["msg"].splitlines()), ("stdout_lines", result.get("stdout_lines", [])):
        seen[key] = [line for line in lines if not incidental.search(line)]
    # When a copy fails, what its two ends still get to say is a race, even in stock. The first line names the cause.
    seen["msg"] = seen["msg"][:1] if result.get("failed") else seen["msg"]
    # A copy by the broker's logins shows neither sshpass nor ssh.
    unused = r"^sshpass -d\d+ | --rsh=('.*?'|\S+)"
    return {**seen, "cmd": re.sub(unused, "", result["cmd"])}


def files_in(*folders):
    return {str(path): path.is_file() and path.read_bytes() for folder in folders for path in folder.rglob("*")}
