"""One command, or a few at once."""
import statistics
import subprocess
import time

from lab import Lab

from .race import MASTER, Contestant, Row, Work, beside_master, contestants, near_and_far, race, seconds


def after_quiet(lab: Lab) -> Row:
    def once(one: Contestant) -> float:
        time.sleep(2.5)
        return 1000 * seconds(lambda: one.run("ssh", "far", "true"))

    near_and_far(lab)
    stock, ours = (statistics.median([once(one) for _ in range(4)][1:]) for one in contestants(lab))
    return Row(MASTER, "ms", stock, ours)


def beside_bulk(lab: Lab) -> Row:
    def latency(one: Contestant) -> float:
        one.run("ssh", "near", "true")
        words = one.words("ssh", "near", "cat /dev/zero")
        with subprocess.Popen(words, env=lab.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as load:
            taken = [seconds(lambda: one.run("ssh", "near", "true")) for _ in range(40)]
            load.terminate()
        return 1000 * statistics.median(taken)

    near_and_far(lab)
    stock, ours = map(latency, contestants(lab))
    return Row(MASTER, "ms", stock, ours)


def cost_of_audit(lab: Lab) -> Row:
    with Lab() as without:
        without.settings.write_text("audit = false")
        server = lab.key_host("near", LogLevel="INFO")
        server.authorize(without.key())
        without.add_host("near", server.address, server.port, server.known_hosts_line())
        off, on = contestants(without)[1], contestants(lab)[1]
        row = race(lambda: off.run("ssh", "near", "true"), lambda: on.run("ssh", "near", "true"), 2000, "audit = false")
        assert lab.audit() and not without.audit()
    row.is_charted = False
    return row


WORKS = [
    Work("true, loopback", beside_master(lambda one: one.run("ssh", "near", "true"), 200)),
    Work("true, 50 ms", beside_master(lambda one: one.run("ssh", "far", "true"), 20)),
    Work("10 commands at once, 50 ms", beside_master(lambda one: one.at_once(10, lambda _: ["far", "true"]), 30)),
    Work("true, 50 ms, after 2.5 s of quiet", after_quiet),
    Work("true beside a bulk transfer, loopback", beside_bulk),
    Work("true, loopback, with the audit log", cost_of_audit),
]
