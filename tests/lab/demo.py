"""The quick start's demonstration: a play and two rsyncs on throw-away hosts, with one login to each."""
import json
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
from lab.ansible import inventory_entry, run_play  # noqa: E402

GREETING = "Hello from the controller\n"
TASKS: list[dict[str, Any]] = [
    {"name": "Ping", "ping": {}},
    {"name": "Copy a file from the controller", "copy": {"content": GREETING, "dest": "{{ home }}/greeting"}},
    {
        "name": "Synchronize from the builder, which has no credential for the targets",
        "synchronize": {"src": "{{ hostvars.builder.home }}/output.mf", "dest": "{{ home }}/output.mf"},
        "delegate_to": "builder",
    },
]
ADVICE = """On your own hosts:

    export PATH={bin}:"$PATH"
    broker login HOST...                     # asks for each password once
    broker with ansible-playbook site.yml    # the play and its inventory stay as they are
    rsync -e broker-ssh -a folder HOST:
    broker rsync -a HOST1:folder HOST2:
    broker status

For synchronize with delegate_to, say who may reach whom in ~/.config/ssh-broker/broker.toml,
and run `broker reload`:

    [[delegate]]
    from = "build.example.org"
    to = ["web*.example.org"]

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
    hosts = [lab.host(name) for name in ("builder", "web1", "web2")]
    for host in hosts:
        print(f"  {host.name:8} {host.address}:{host.port}")
    return hosts


def allow_delegation(lab: Lab, builder: Sshd, targets: list[Sshd]) -> None:
    step("Let the builder send files to the targets", "cat broker.toml")
    allowed = json.dumps([f"{target.address}:{target.port}" for target in targets])
    lab.settings.write_text(f'[[delegate]]\nfrom = "{builder.address}"\nto = {allowed}\n')
    show(lab.run("cat", lab.settings))


def log_in(lab: Lab, hosts: list[Sshd]) -> None:
    names = [host.name for host in hosts]
    step("Log in, once", "broker login --password-stdin " + " ".join(names))
    show(lab.broker("login", "-F", lab.config, "--password-stdin", *names, input=PASSWORD + "\n"))


def play(lab: Lab, builder: Sshd, targets: list[Sshd]) -> None:
    step("Run a play, with no password in its inventory", "broker with ansible-playbook play.yml")
    artifact = os.urandom(1 << 20)
    (builder.home / "output.mf").write_bytes(artifact)
    inventory = {host.name: inventory_entry(host, home=str(host.home)) for host in (builder, *targets)}
    show(run_play(lab, inventory, TASKS, on="web*"))
    for target in targets:
        verify(target, "greeting", GREETING.encode())
        verify(target, "output.mf", artifact)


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
            allow_delegation(lab, builder, targets)
            log_in(lab, hosts)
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
