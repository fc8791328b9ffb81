"""A delegated synchronize, with the controller behind 80 Mbit/s and the hosts on a fast LAN. It takes root."""
import functools
import os
from typing import Iterator, Optional

from lab import PASSWORD, Lab
from lab.ansible import PROGRAMS, inventory_entry, run_play
from lab.lab import Word
from lab.site import PORT, Site

from .race import MIB, Row, Work, race

IMAGE_BYTES = 100 * MIB
STOCK = "Ansible with sshpass"


class Rollout:
    def __init__(self, lab: Lab, targets: int) -> None:
        self.lab, self.site = lab, Site(lab, "80mbit")
        self.source = self.site.host("source")
        self.targets = [self.site.host(f"target{number}") for number in range(targets)]
        (self.source.home / "image").write_bytes(os.urandom(IMAGE_BYTES))
        self.kib: dict[str, float] = {}

    def play(self, way: str, prefix: Optional[list[Word]] = None, *flags: str) -> None:
        servers = self.source, *self.targets
        hosts = {server.name: inventory_entry(server, ansible_password=PASSWORD) for server in servers}
        task = {"synchronize": {"src": f"{self.source.home}/image", "dest": "image"}, "delegate_to": "source"}
        env = {"ANSIBLE_SSH_CONTROL_PATH_DIR": f"{self.lab.folder}/cp-{way}"}
        before = self.site.controllers_bytes()
        result = run_play(self.lab, hosts, [task], *flags, on="target*", prefix=prefix, env=env, program=PROGRAMS[-1])
        self.kib[way] = (self.site.controllers_bytes() - before) / 1024
        assert result.returncode == 0, result.stdout + result.stderr
        for target in self.targets:
            assert (target.home / "image").stat().st_size == IMAGE_BYTES
            (target.home / "image").unlink()


def linked(targets: int, lab: Lab) -> Iterator[Row]:
    rollout = Rollout(lab, targets)
    yield race(lambda: rollout.play("stock", []), lambda: rollout.play("ours"), 5, STOCK, warm_up=False)
    yield Row(STOCK, "KiB", rollout.kib["stock"], rollout.kib["ours"], "bytes through the controller for that", False)


def behind_firewall(lab: Lab) -> Row:
    """Each run has a new daemon, and so waits for a link in vain."""
    rollout = Rollout(lab, 1)
    for server in rollout.source, *rollout.targets:
        server.machine.block(f"tcp dport != {PORT} tcp flags syn / syn,ack")

    def afresh(choice: str) -> None:
        lab.broker("stop", "--force")
        rollout.play(choice, None, f"--extra-vars=broker_delegate={choice}")

    row = race(lambda: afresh("carry"), lambda: afresh("auto"), 1, "broker_delegate: carry", warm_up=False)
    row.is_charted = False
    return row


WORKS = [
    Work("100 MiB to 1 target", functools.partial(linked, 1)),
    Work("100 MiB to 4 targets", functools.partial(linked, 4)),
    Work("100 MiB to 20 targets", functools.partial(linked, 20)),
    Work("100 MiB to 1 target behind a firewall", behind_firewall),
]
