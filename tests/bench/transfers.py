"""Files and streams between the controller and one host."""
import functools
import os
import shutil
from typing import Iterator

from lab import Lab
from lab.site import Site

from .race import MASTER, MIB, Contestant, Row, Work, beside_master, contestants, race

GCM = ("-caes128-gcm@openssh.com",)
UP, DOWN = "$SSH near 'cat >/dev/null' <big", "$SSH near cat $PWD/big"


def make_small_files(lab: Lab) -> None:
    (lab.folder / "100k").write_bytes(os.urandom(100_000))
    (lab.folder / "tree").mkdir()
    for number in range(100):
        (lab.folder / f"tree/{number}").write_bytes(os.urandom(2000))


def make_big(mib: int, lab: Lab) -> None:
    block = os.urandom(MIB)
    with (lab.folder / "big").open("wb") as file:
        file.writelines([block] * mib)


def copy_tree(one: Contestant) -> None:
    copy = one.lab.folder / "near/home/tree"
    shutil.rmtree(copy, ignore_errors=True)
    one.run("scp", "-r", "tree", "far:")
    assert len(os.listdir(copy)) == 100


def upload(tool: str, one: Contestant) -> None:
    copy = one.lab.folder / "near/home/big"
    copy.unlink(missing_ok=True)
    one.run("scp", "big", "far:") if tool == "scp" else one.run("sftp", "-b", "-", "far", stdin=b"put big\n")
    assert copy.stat().st_size == 256 * MIB


def text_with_compression(lab: Lab) -> Iterator[Row]:
    site = Site(lab, "80mbit")
    site.host("host", PubkeyAuthentication="yes").authorize(lab.key())
    lines = (f"2026-03-01 03:00:{at % 60:02} web{at % 7} GET /item/{at * 7919 % 5000} 200\n" for at in range(1_000_000))
    (lab.folder / "text").write_text("".join(lines)[: 40 * MIB])
    sent: dict[Contestant, float] = {}

    def send(one: Contestant) -> None:
        lab.broker("logout", "--all")  # or it would start from what the last run learnt
        before = site.controllers_bytes()
        lab.run("sh", "-c", f"{' '.join(one.words('ssh'))} host 'cat >/dev/null' <text").check_returncode()
        sent[one] = (site.controllers_bytes() - before) / MIB

    stock, ours = Contestant(lab, "/usr/bin/", "-C"), Contestant(lab, f"{lab.bin}/broker-", "-C")
    yield race(lambda: send(stock), lambda: send(ours), 5, "ssh", warm_up=False)
    yield Row("ssh", "MiB", sent[stock], sent[ours], "bytes on the link for that", is_charted=False)


def two_hosts(lab: Lab) -> Row:
    make_big(512, lab)
    names, pair = ["one", "two"], contestants(lab)
    for name in names:
        lab.key_host(name, LogLevel="INFO")

    def both(one: Contestant) -> None:
        one.at_once(2, lambda number: [names[number], f"cat {lab.folder}/big"])

    return race(lambda: both(pair[0]), lambda: both(pair[1]), 3)


def uploading(tool: str) -> Work:
    measure = beside_master(functools.partial(upload, tool), 3, functools.partial(make_big, 256))
    return Work(f"256 MiB up by {tool}, 50 ms", measure)


def streaming(name: str, script: str) -> list[Work]:
    def measure(one: Contestant) -> None:
        one.shell(script)

    big = functools.partial(make_big, 512)
    return [
        Work(f"512 MiB {name}, loopback", beside_master(measure, 5, big)),
        Work(f"512 MiB {name}, loopback, same cipher", beside_master(measure, 5, big, GCM, f"{MASTER}, AES-GCM")),
    ]


WORKS = [
    Work(
        "sftp put 100 kB, 50 ms",
        beside_master(lambda one: one.run("sftp", "-b", "-", "far", stdin=b"put 100k 100k\n"), 10, make_small_files),
    ),
    Work("scp -r, 100 small files, 50 ms", beside_master(copy_tree, 1, make_small_files)),
    *map(uploading, ("scp", "sftp")),
    Work("256 MiB down, 50 ms", beside_master(lambda one: one.run("ssh", "far", f"head -c {256 * MIB} /dev/zero"), 3)),
    *streaming("up", UP),
    *streaming("down", DOWN),
    Work("512 MiB down from each of two hosts", two_hosts),
    Work("40 MiB of text with -C, 80 Mbit/s", text_with_compression),
]
