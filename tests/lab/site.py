"""Hosts on a LAN, and a controller behind a thin link, each in a network namespace of its own. It takes root."""
import contextlib
import os
import subprocess
from pathlib import Path
from typing import Any, Iterator

from .lab import Lab
from .processes import wait_until
from .sshd import Sshd

PORT = 2222


class Machine:
    """A namespace, which lasts as long as one process."""

    def __init__(self, lab: Lab) -> None:
        self.holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE, env=lab.env)
        lab.parts.append(self)
        space = f"/proc/{self.holder.pid}/ns/net"
        wait_until(lambda: os.readlink(space) != os.readlink("/proc/self/ns/net"), "a network namespace")
        self.launcher = ["nsenter", f"--net={space}"]
        self.env = {**lab.env, "PATH": f"{lab.env['PATH']}:/usr/sbin:/sbin"}

    def run(self, script: str) -> str:
        words = [*self.launcher, "sh", "-ec", script]
        return subprocess.run(words, check=True, env=self.env, stdout=subprocess.PIPE, text=True).stdout

    def block(self, rule: str, verdict: str = "drop") -> None:
        """Turns away what comes in and fits this rule of nftables."""
        chain = "'{ type filter hook input priority 0; }'"
        self.run(f"nft add table inet lab; nft add chain inet lab in {chain}")
        self.run(f"nft add rule inet lab in '{rule} {verdict}'")

    def listening_ports(self) -> list[int]:
        return [int(line.split()[3].rpartition(":")[2]) for line in self.run("ss -Hltn").splitlines()]

    def stop(self) -> None:
        self.holder.communicate()


class SiteHost(Sshd):
    def __init__(self, machine: Machine, *words: Any, **named: Any) -> None:
        self.machine = machine
        named.update(port=PORT)
        super().__init__(*words, **named)

    def launcher(self) -> list[str]:
        return self.machine.launcher


class Site:
    """From now on, the lab runs its programs on the controller."""

    def __init__(self, lab: Lab, rate: str = "") -> None:
        """`rate` is the controller's, each way, such as `80mbit`."""
        assert os.getuid() == 0, "this test needs root"
        self.lab, self.count = lab, 0
        self.switch = Machine(lab)
        self.switch.run("ip link add lan type bridge; ip link set lan up")
        self.controller = self.add_machine()
        lab.launcher = self.controller.launcher
        if rate:
            for machine, device in (self.controller, "eth0"), (self.switch, "port1"):
                machine.run(f"tc qdisc add dev {device} root tbf rate {rate} burst 64kb latency 20ms")

    def add_machine(self) -> Machine:
        machine, self.count = Machine(self.lab), self.count + 1
        port = f"port{self.count}"
        self.switch.run(f"ip link add {port} type veth peer eth0 netns {machine.holder.pid}")
        self.switch.run(f"ip link set {port} master lan up")
        machine.run("ip link set lo up; ip link set eth0 up")
        machine.run(f"ip addr add 10.9.0.{self.count}/24 dev eth0; ip addr add fd09::{self.count}/64 dev eth0 nodad")
        return machine

    def host(self, name: str, **settings: Any) -> SiteHost:
        server = SiteHost(self.add_machine(), self.lab.folder / name, f"10.9.0.{self.count}", self.lab.mark, **settings)
        self.lab.parts.insert(0, server)
        self.lab.add_host(name, server.address, server.port, server.known_hosts_line())
        return server

    def controllers_bytes(self) -> int:
        """Both ways, so far."""
        lines = Path(f"/proc/{self.controller.holder.pid}/net/dev").read_text().splitlines()
        fields = next(line for line in lines if "eth0" in line).split()
        return int(fields[1]) + int(fields[9])

    @contextlib.contextmanager
    def outage(self) -> Iterator[None]:
        """The controller's packets vanish."""
        self.switch.run("ip link set port1 nomaster")
        yield
        self.switch.run("ip link set port1 master lan")
