"""broker-scp's own transfers, beside OpenSSH's scp."""
import contextlib
import fcntl
import os
import re
import struct
import termios

import pytest

from lab import USER
from lab.odd_server import PASSWORD_ROUND, OddServer
from transfers import BIG, ODD_NAMES, snapshot


@pytest.mark.parametrize(
    "source, target", [("", "host:"), ("host:", ""), ("host:", "other:")], ids=["up", "down", "across"]
)
@pytest.mark.parametrize(
    "line, status",
    [
        ("<big >new", 0),
        ("<a.txt >big", 0),
        ("-p <tool >half", 0),
        ("<b.txt <zero <read-only >box", 0),
        ("-r <tree >new", 0),
        ("-rp <tree <a.txt >box/", 0),
        ("<a.txt <tree/sub/a.txt >box", 0),
        ("<a.txt >no/where", 1),
        ("<tree <a.txt >box", 1),
    ],
)
def test_matches_openssh(site, source, target, line, status):
    words = line.replace("<", source).replace(">", target).split()
    assert site.compare("scp", *words) == status


@pytest.mark.parametrize(
    "words, status",
    [
        ([*ODD_NAMES, "host:box"], 0),
        (["a.txt", "[host]:it's new"], 0),
        (["a.txt", "host:"], 0),
        (["a.txt", "host:~/new"], 0),
        (["a.txt", "b.txt", "host:new"], 0),
        (["-r", "tree/.", "host:box"], 0),
        (["-r", "tree", "host:big"], 1),
        (["host:*.txt", "new"], 0),
        (["host:*.txt", "big"], 1),
        (["host:*.txt", "other:box"], 0),
        (["host:with space", "host:st\\*r", "host:[x]", "box"], 0),
        (["host:none", "host:no*", "host:no/*", "host:a.txt", "box"], 1),
    ],
    ids=str,
)
def test_paths_match_openssh(site, words, status):
    assert site.compare("scp", *words) == status


@pytest.mark.parametrize(
    "line",
    [
        "-O a.txt host:",
        "-l 9 a.txt host:",
        "a.txt new",
        "none host:",
        "a.txt",
        "a.txt scp://host/new",
        "host:~nobody/x .",
        "host:a.txt other:b.txt box",
    ],
)
def test_leaves_the_rest_to_openssh(site, line):
    assert site.ours("scp", *line.split()).returncode == 99


def test_openssh_does_the_rest_over_the_broker(site):
    assert site.compare("scp", "-O", "big", f"host:{site.there}/new", engine=False) == 0


def test_many_files_and_directories(site):
    for number in range(400):
        folder = site.here / f"many/{number % 40}/{number % 80}" if number % 2 else site.here / "many"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}").write_bytes(BIG[number : number * 50])
    (site.here / "many/large").write_bytes(BIG * 7)
    for source, target in ("many", "host:"), ("host:many", "other:"), ("other:many", "back"):
        result = site.ours("scp", "-r", source, target)
        assert (result.returncode, result.stderr) == (0, "")
    assert snapshot(site.here / "back") == snapshot(site.here / "many")


@pytest.mark.parametrize("limit", ["handles 16", "unstated-handles 10", "unstated-handles 2"])
def test_a_limit_on_handles_is_kept(site, limit):
    for number in range(60):
        (site.here / f"many/{number % 30}").mkdir(parents=True, exist_ok=True)
        (site.here / f"many/{number % 30}/{number}").write_bytes(BIG[:number])
    site.misbehave(limit)
    for source, target in ("many", "odd:"), ("odd:many", "odd:more"), ("odd:more", "back"):
        result = site.ours("scp", "-r", source, target)
        assert (result.returncode, result.stderr) == (0, "")
    assert snapshot(site.here / "back") == snapshot(site.here / "many")


def test_copy_within_a_host_that_has_one_slot(lab):
    server = lab.key_host(MaxSessions=1)
    lab.settings.write_text('[[host]]\nmatch = "host"\nmax_connections = 1\n')
    (server.home / "old").write_bytes(BIG)
    result = lab.run("broker-scp", "-F", lab.config, f"host:{server.home}/old", f"{USER}@host:{server.home}/new")
    assert result.returncode == 0 and (server.home / "new").read_bytes() == BIG


def test_server_that_is_not_openssh(site):
    server = OddServer(site.lab, "appliance", [PASSWORD_ROUND])
    site.lab.login("appliance")
    assert site.ours("scp", "-rp", "big", "tree/sub", f"appliance:{server.home}").returncode == 0
    assert site.ours("scp", "-rp", f"appliance:{server.home}/*", "box").returncode == 0
    for copy in server.home, site.here / "box":
        assert (copy / "big").read_bytes() == BIG
        assert snapshot(copy / "sub/deep") == snapshot(site.here / "tree/sub/deep")


@pytest.mark.parametrize("source", ["{there}/big", "host:big"])
def test_copy_onto_itself_does_no_harm(site, source):
    assert site.ours("scp", source.format(there=site.there), "host:big").returncode == 0
    assert (site.there / "big").read_bytes() == BIG


def test_failed_local_write(site):
    result = site.ours("scp", "host:big", "/dev/full")
    assert result.returncode == 1 and "No space left on device" in result.stderr


@pytest.mark.parametrize("fault", ["write", "close", "truncate", "blind"])
def test_failed_remote_write(site, fault):
    site.misbehave(fault)
    result = site.ours("scp", "half", "odd:big")
    assert result.returncode == 1 and "failed to upload file half to big" in result.stderr


@pytest.mark.parametrize("name", ["../a.txt", "{there}/a.txt", "..", "a.txt\0"])
def test_listed_name_cannot_lead_outside(site, name):
    site.misbehave("name " + name.format(there=site.there))
    before = snapshot(site.here)
    for source in "odd:tree/.", "odd:tree/*":
        result = site.ours("scp", "-r", source, "box")
        assert name == ".." or (result.returncode == 255 and "suspect name" in result.stderr)
    assert snapshot(site.here) == before


def test_server_cannot_add_to_a_glob(site):
    site.misbehave("name tool")
    assert site.ours("scp", "odd:*.txt", "box").returncode == 1
    assert not list((site.here / "box").iterdir())


@pytest.mark.parametrize("source", ["host:tree/.", "host:tree/*"])
@pytest.mark.parametrize("target", ["box", "other:box"])
def test_link_at_a_listed_name_is_not_followed(site, source, target):
    folder = site.here if target == "box" else site.beyond
    (folder / "box/one").symlink_to("../big")
    (folder / "box/sub").symlink_to("../tree/empty")
    result = site.ours("scp", "-r", source, target)
    assert result.returncode == 1 and result.stderr.count("is a symbolic link") == 2
    assert (folder / "big").read_bytes() == BIG and not list((folder / "tree/empty").iterdir())
    assert (folder / "box/locked/four").exists()


def test_depth_is_bounded(site):
    (site.there / "box").joinpath(*"d" * 70).mkdir(parents=True)
    result = site.ours("scp", "-r", "host:box", "new")
    assert result.returncode == 1 and "Maximum directory depth exceeded" in result.stderr


def on_terminal(site, *words):
    master, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 100, 0, 0))
    result = site.ours("scp", *words, stdout=terminal, preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0))
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(master, 65536):
            shown += piece
    os.close(master)
    assert result.returncode == 0, result.stderr
    return shown.decode()


def test_progress_bar_on_a_terminal(site):
    (site.here / "esc\x1b[2J").write_bytes(BIG)
    shown = on_terminal(site, "big", "esc\x1b[2J", "host:box")
    assert re.search(r"\rbig +\[[# ]{20}\] +\d+% .*/s .* ETA", shown)
    assert len(re.findall(r"\[#{20}\] 100% 2930KB +[\d.]+.?B ?/s +\d\d:\d\d +\r\n", shown)) == 2
    assert "\x1b" not in shown and {len(line) for line in re.findall(r"[^\r\n]+", shown)} == {99}
    assert on_terminal(site, "-q", "big", "host:new") == ""


@pytest.mark.parametrize("target", ["host:box", "other:box", "box"])
@pytest.mark.parametrize(
    "sources", ["base/. prod/conf", "prod/conf base/.", "base/conf/.. prod/conf/", "base/. prod/."]
)
def test_of_two_sources_that_reach_one_path_the_later_wins(site, sources, target):
    for folder in site.here, site.there:
        for name, content in ("base", BIG), ("prod", b"prod"):
            (folder / name / "conf").mkdir(parents=True)
            (folder / name / "conf/app").write_bytes(content)
    prefix = "" if target == "host:box" else "host:"
    assert site.ours("scp", "-r", *[prefix + word for word in sources.split()], target).returncode == 0
    box = {"host:box": site.there, "other:box": site.beyond, "box": site.here}[target] / "box"
    assert (box / "conf/app").read_bytes() == (b"prod" if "prod" in sources.split()[1] else BIG)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("link", ["file", "folder", "dangling"])
def test_sources_that_meet_through_a_link_go_in_order(site, link, order):
    for name, content in ("one", BIG), ("two", b"two"):
        (site.here / name / "deep").mkdir(parents=True)
        (site.here / name / "deep/app").write_bytes(content)
    (site.there / "box/one/deep").mkdir(parents=True)
    if link == "folder":
        (site.there / "box/two").symlink_to("one")
    else:
        (site.there / "box/two/deep").mkdir(parents=True)
        (site.there / "box/two/deep/app").symlink_to("../../one/deep/app")
    if link == "file":
        (site.there / "box/one/deep/app").touch()
    assert site.ours("scp", "-r", *["one", "two"][::order], "host:box").returncode == 0
    assert (site.there / "box/one/deep/app").read_bytes() == (b"two" if order == 1 else BIG)


@pytest.mark.parametrize("source, side", [("tree", "there"), ("host:tree", "beyond"), ("host:tree", "here")])
@pytest.mark.parametrize("flags", ["-r", "-rp"])
def test_a_folder_that_is_there_keeps_its_mode_without_p(site, source, side, flags):
    """OpenSSH 10.5 does so, where older ones give it the source's."""
    private = getattr(site, side) / "box/tree/locked"
    private.mkdir(parents=True)
    private.chmod(0o700)
    site.ours("scp", flags, source, {"there": "host:box", "beyond": "other:box", "here": "box"}[side])
    assert (private / "four").exists() and private.stat().st_mode & 0o777 == (0o555 if flags == "-rp" else 0o700)
