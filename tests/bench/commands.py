"""One command, or a few at once."""
import functools
import statistics
import subprocess
import time

from lab import Lab

from .race import MASTER, Contestant, Row, Work, beside_master, contestants, near_and_far, race, seconds


def after_pause(pause: float, count: int, lab: Lab) -> Row:
    def once(one: Contestant) -> float:
        time.sleep(pause)
        return 1000 * seconds(lambda: one.at_once(count, lambda _: ["far", "true"]))

    near_and_far(lab)
    stock, ours = pair = contestants(lab)
    for one in pair:
        one.run("ssh", "far", "true")
    theirs, own = (statistics.median([once(one) for _ in range(6)][1:]) for one in (stock, ours))
    return Row(MASTER, "ms", theirs, own)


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
    Work("10 commands at once, 50 ms, after 0.2 s", functools.partial(after_pause, 0.2, 10)),
    Work("true, 50 ms, after 2.5 s of quiet", functools.partial(after_pause, 2.5, 1)),
    Work("true beside a bulk transfer, loopback", beside_bulk),
    Work("true, loopback, with the audit log", cost_of_audit),
]
