"""The quick start's demonstration: a play and two rsyncs on throw-away hosts, with one login to each."""
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

# In place of this folder, whose lab.py would hide the package.
sys.path[0] = str(Path(__file__).resolve().parents[1])

from lab import PASSWORD, Lab, Sshd  # noqa: E402
from lab.ansible import encrypt, inventory_entry, run_play, spying_python  # noqa: E402

TARGET_PASSWORD = "known only to the web hosts"
GREETING = "Hello from the controller\n"
TASKS: list[dict[str, Any]] = [
    {"name": "Ping", "ping": {}},
    {"name": "Copy a file from the controller", "copy": {"content": GREETING, "dest": "{{ home }}/greeting"}},
    {
        "name": "Synchronize from the builder, which has no credential for the targets",
        "synchronize": {"src": "{{ hostvars.builder.home }}/output.mf", "dest": "output.mf"},
        "delegate_to": "builder",
    },
]
ADVICE = """On your own hosts:

    export PATH={bin}:"$PATH"
    broker with ansible-playbook site.yml    # the play, its inventory and its vault stay as they are
    broker login HOST...                     # or: broker login --inventory FILE
    rsync -e broker-ssh -a folder HOST:
    broker rsync -a HOST1:folder HOST2:
    broker status

docs/install.md says how to install it."""


class Failed(Exception):
    pass


def step(title: str, command: str = "") -> None:
    print(f"\n== {title}" + (f"\n$ {command}" if command else ""), flush=True)


def show(result: "subprocess.CompletedProcess[str]") -> None:
    for line in filter(None, (result.stdout + result.stderr).splitlines()):
        print("  " + line, flush=True)
    if result.returncode != 0:
        raise Failed(f"that command ended with status {result.returncode}")


def verify(host: Sshd, name: str, expected: bytes) -> None:
    path = host.home / name
    if not path.is_file() or path.read_bytes() != expected:
        raise Failed(f"{name} on {host.name} is missing, or is not what was sent")
    print(f"  verified {host.name}:{name}, {len(expected)} bytes")


def start_hosts(lab: Lab) -> list[Sshd]:
    step("Start three throw-away hosts on loopback, which take only a password")
    hosts = [lab.host("builder"), *(lab.host(name, password=TARGET_PASSWORD) for name in ("web1", "web2"))]
    for host in hosts:
        print(f"  {host.name:8} {host.address}:{host.port}")
    return hosts


def play(lab: Lab, builder: Sshd, targets: list[Sshd]) -> None:
    step("Run a play, with its passwords in a vault", "broker with ansible-playbook play.yml")
    artifact = os.urandom(1 << 20)
    (builder.home / "output.mf").write_bytes(artifact)
    inventory = {host.name: inventory_entry(host, home=str(host.home)) for host in (builder, *targets)}
    inventory["builder"].update(spying_python(lab))
    encrypt(lab, "host_vars/builder", {"ansible_password": PASSWORD})
    for target in targets:
        flags = encrypt(lab, f"host_vars/{target.name}", {"ansible_password": TARGET_PASSWORD})
    show(run_play(lab, inventory, TASKS, *flags, on="web*"))
    if TARGET_PASSWORD in (lab.folder / "payloads").read_text():
        raise Failed("the builder was sent a target's password")
    print("  verified that nothing sent to the builder has the targets' password")
    for target in targets:
        verify(target, "greeting", GREETING.encode())
        verify(target, "output.mf", artifact)
    ways = [record["way"] for record in lab.audit() if record["event"] == "copy"]
    if ways != ["linked"] * len(targets):
        raise Failed(f"each copy should have gone straight from host to host, but they were {ways}")
    print("  verified that the file went straight from the builder to each target, and not through the broker")


def copy_with_rsync(lab: Lab, first: Sshd, second: Sshd) -> None:
    page = b"<h1>It works</h1>\n"
    (lab.folder / "site").mkdir()
    (lab.folder / "site/index.html").write_bytes(page)
    shell = f"broker-ssh -F {shlex.quote(str(lab.config))}"
    path = {"PATH": f"{lab.bin}:{lab.env['PATH']}"}

    step("Use the stock rsync on the same login", f"rsync -e broker-ssh -ai site {first.name}:")
    show(lab.run("rsync", "-e", shell, "-ai", "site", f"{first.name}:", env=path))
    verify(first, "site/index.html", page)

    step("Copy from host to host, which rsync refuses", f"broker rsync -ai {first.name}:site {second.name}:")
    show(lab.broker("rsync", "-e", shell, "-ai", f"{first.name}:site", f"{second.name}:"))
    verify(second, "site/index.html", page)


def count_logins(lab: Lab, hosts: list[Sshd]) -> None:
    step("See what is held", "broker status")
    show(lab.broker("status"))
    step(f"See what was done on {hosts[-1].name}", f"broker audit {hosts[-1].name}")
    show(lab.broker("audit", hosts[-1].name))
    step("Count the logins in each sshd's own log")
    for host in hosts:
        print(
            f"  {host.name:8} logins: {host.logins()}, connections: {host.connections()}, "
            f"sessions: {host.count('^Starting session')}"
        )
    if any((host.logins(), host.connections()) != (1, 1) for host in hosts):
        raise Failed("each host should have seen one connection and one login")


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with Lab() as lab:
            hosts = builder, *targets = start_hosts(lab)
            play(lab, builder, targets)
            copy_with_rsync(lab, *targets)
            count_logins(lab, hosts)
    except (Failed, AssertionError, OSError, subprocess.SubprocessError) as failure:
        print(f"\nThe demonstration failed: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    step("It all worked. The hosts, their files and the demonstration's daemon are gone")
    print(ADVICE.format(bin=shlex.quote(str(lab.bin))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
