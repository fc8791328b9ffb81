"""A seeded, bounded soak: checksummed commands and transfers while connections are cut, frozen and rekeyed.

It fails on a wrong byte, a false success, a command that ran twice, a hang, or a daemon that grows.
"""
import argparse
import collections
import hashlib
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from lab import Lab, Relay, Sshd, wait_until
from lab.processes import descriptor_count, resident_kib

HANG_SECONDS = 120
IMPATIENT = "ServerAliveInterval 1\n  ServerAliveCountMax 2\n  ConnectTimeout 4"


class Soak:
    def __init__(self, lab: Lab, hosts: int, seed: int) -> None:
        self.lab, self.seed = lab, seed
        self.servers: list[Sshd] = [
            lab.host(f"s{number}", RekeyLimit="256K", LogLevel="INFO") for number in range(hosts)
        ]
        self.relays: list[Relay] = [lab.relay(server, f"h{number}") for number, server in enumerate(self.servers)]
        self.data = random.Random(seed).randbytes(1 << 20)
        self.blows: collections.Counter[str] = collections.Counter()
        self.over = threading.Event()
        (lab.folder / "data").write_bytes(self.data)
        lab.configure(f"Host *\n  {IMPATIENT}")
        lab.login(*(f"h{number}" for number in range(hosts)))

    def wreak_havoc(self) -> None:
        pick = random.Random(self.seed)
        while not self.over.wait(pick.uniform(0.1, 0.6)):
            relay, blow = pick.choice(self.relays), pick.choice(["cut", "cut", "freeze"])
            self.blows[blow] += 1
            if blow == "cut":
                relay.cut()
            else:
                relay.freeze()
                threading.Timer(pick.choice([0.3, 1.5, 5]), relay.thaw).start()

    def command(self, number: int, host: int, size: int, pick: random.Random) -> str:
        """Data goes up, its checksum and other data come down, and the status is particular."""
        status, offset = pick.randrange(100), pick.randrange(1000)
        sent = self.data[offset : offset + size]
        script = f"echo {number} >>ran; sha256sum; head -c {size} {self.lab.folder}/data; exit {status}"
        result = self.lab.ssh(f"h{host}", script, input=sent, timeout=HANG_SECONDS)
        expected = hashlib.sha256(sent).hexdigest().encode() + b"  -\n" + self.data[:size]
        if result.returncode == 255 and result.stderr:
            return "failed with a reason" if expected.startswith(result.stdout) else "WRONG BYTES"
        return (
            "succeeded" if (result.returncode, result.stdout) == (status, expected) else "FALSE STATUS OR WRONG BYTES"
        )

    def transfer(self, number: int, host: int, other: int, tool: str) -> str:
        config, source = str(self.lab.config), f"{self.lab.folder}/data"
        words = {
            "scp": ["broker-scp", "-F", config, source],
            "rsync": ["broker-rsync", "-e", f"ssh -F {config}", source],
            "delegated": ["broker-rsync", "-e", f"ssh -F {config}", f"h{other}:{source}"],
        }[tool]
        result = self.lab.run(*words, f"h{host}:copy{number}", timeout=HANG_SECONDS)
        copy = self.servers[host].home / f"copy{number}"
        whole = copy.exists() and copy.read_bytes() == self.data
        copy.unlink(missing_ok=True)
        return (
            "failed with a reason" if result.returncode and result.stderr else "succeeded" if whole else "FALSE SUCCESS"
        )

    def job(self, number: int) -> str:
        pick = random.Random(f"{self.seed} {number}")
        host, other = pick.sample(range(len(self.servers)), 2)
        try:
            if pick.random() < 0.05:
                return self.transfer(number, host, other, pick.choice(["scp", "scp", "rsync", "delegated"]))
            return self.command(number, host, pick.choice([0, 10, 1000, 1000, 40_000, 40_000, 400_000]), pick)
        except subprocess.TimeoutExpired:
            return "HANG"

    def footprint(self) -> tuple[int, int]:
        """Resident KiB and descriptors, with one connection to each host and nothing running."""
        for relay in self.relays:
            relay.cut()
        wait_until(lambda: not self.lab.status()["connections"], "the connections to close", HANG_SECONDS)
        for number in range(len(self.relays)):
            self.lab.ssh(f"h{number}", "true")
        pid = self.lab.status()["pid"]
        return resident_kib(pid), descriptor_count(pid)

    def round(self, numbers: range) -> collections.Counter[str]:
        self.over.clear()
        havoc = threading.Thread(target=self.wreak_havoc)
        havoc.start()
        try:
            with ThreadPoolExecutor(16) as pool:
                return collections.Counter(pool.map(self.job, numbers))
        finally:
            self.over.set()
            havoc.join()

    def repeats(self) -> int:
        ran = [line for server in self.servers for path in server.home.glob("ran") for line in path.read_text().split()]
        return len(ran) - len(set(ran))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=20_000)
    parser.add_argument("--hosts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    outcomes: collections.Counter[str] = collections.Counter()
    footprints = []
    with Lab() as lab:
        soak, pid = Soak(lab, options.hosts, options.seed), lab.status()["pid"]
        for part in range(5):
            outcomes += soak.round(range(part, options.jobs, 5))
            footprints.append(soak.footprint())
            print(dict(outcomes), dict(soak.blows), "KiB and descriptors:", footprints[-1], flush=True)
        faults = [outcome for outcome in outcomes if outcome.isupper()]
        faults += ["REPEATS"] * (soak.repeats() > 0) + ["A NEW DAEMON"] * (lab.status()["pid"] != pid)
    faults += ["MOSTLY FAILURES"] * (outcomes["succeeded"] < 0.8 * options.jobs)
    faults += ["GROWING MEMORY"] * (footprints[-1][0] > max(kib for kib, _ in footprints[:2]) + 8192)
    faults += ["GROWING DESCRIPTORS"] * (footprints[-1][1] > footprints[0][1] + 2)
    print("FAILED: " + ", ".join(faults) if faults else "passed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
