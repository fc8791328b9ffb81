"""UpdateHostKeys."""
import os
from pathlib import Path

import pytest
from helpers import output
from lab.sshd import make_key
from lab.tools import PYTHON

UPDATE = "-oUpdateHostKeys=yes"


def rotating_host(lab):
    """The server has a new key beside its known one, and the file an obsolete one between two other lines."""
    server = lab.key_host()
    new, old = (make_key(server.folder / name, "ecdsa") for name in ("new", "old"))
    server.restart(HostKey=f"{server.host_key}\nHostKey {new}")

    def line(key, name=f"[{server.address}]:{server.port}"):
        return f"{name} {Path(f'{key}.pub').read_text().strip()}\n"

    kept = ["# mine\r\n" + server.known_hosts_line(), line(lab.key(), "other.example.org")]
    lab.known_hosts.write_bytes((kept[0] + line(old) + kept[1]).encode())
    return server, kept, line(new), line(old)


def test_it_learns_and_forgets_keys(lab):
    _, kept, new, old = rotating_host(lab)
    assert lab.ssh(UPDATE, "host", "true").stderr == ""
    # Without leases on files, the daemon cannot know that nobody else is writing, so it keeps the file.
    struck_out = "#" + old[1:] if os.environ.get("BROKER_PORTABLE") == "ON" else ""
    assert lab.known_hosts.read_bytes().decode() == kept[0] + struck_out + kept[1] + new


def test_a_line_that_another_writer_adds_meanwhile_is_not_lost(lab):
    _, kept, new, old = rotating_host(lab)
    with lab.known_hosts.open("a") as other_writer:
        output(lab.ssh(UPDATE, "host", "true"))
        other_writer.write("# late\n")
    assert lab.known_hosts.read_bytes().decode() == "".join([kept[0], "#" + old[1:], kept[1], new, "# late\n"])


@pytest.mark.parametrize("reason", ["off", "another file", "wildcard", "other name", "global", "declined"])
def test_it_leaves_the_file_alone_as_openssh_does(lab, reason):
    server, _, _, _ = rotating_host(lab)
    options = {
        "off": ["-oUpdateHostKeys=no"],
        "another file": [],
        "global": [UPDATE, f"-oGlobalKnownHostsFile={lab.known_hosts}", f"-oUserKnownHostsFile={lab.folder}/own"],
        "declined": ["-oUpdateHostKeys=ask"],
    }.get(reason, [UPDATE])
    with lab.known_hosts.open("a") as file:
        lines = {"wildcard": server.known_hosts_line("*"), "other name": server.known_hosts_line("alias")}
        file.write(lines.get(reason, ""))
    before = lab.known_hosts.read_bytes()
    output(lab.ssh(*options, "host", env=lab.askpass("no")))
    assert lab.known_hosts.read_bytes() == before and not (lab.folder / "own").exists()
    assert len(lab.asked()) == (reason == "declined")


def test_it_asks_if_told_to(lab):
    _, _, new, _ = rotating_host(lab)
    output(lab.ssh("-oUpdateHostKeys=ask", "host", env=lab.askpass("yes")))
    assert "Learned new hostkey: ECDSA" in lab.asked()[0] and new in lab.known_hosts.read_text()


def test_a_login_waits_while_another_daemon_rewrites_known_hosts(lab):
    lab.key_host()
    lease = (
        "import fcntl, signal, sys; file = open(sys.argv[1], 'r+');"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO]); fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK);"
        "print(flush=True); signal.sigwait([signal.SIGIO])"
    )
    holder = lab.start(PYTHON, "-c", lease, lab.known_hosts)
    assert holder.stdout.readline() == "\n"
    output(lab.ssh("host", "true"))
    assert holder.wait(60) == 0


@pytest.mark.parametrize("room", [1024, 2048])
def test_a_short_write_harms_no_other_line(lab, room):
    """The limit on the size of files stands for a full disk. It falls among the lines after the obsolete one."""
    server, kept, new, old = rotating_host(lab)
    others = [kept[1].replace("other", f"other{number}") for number in range(60)]
    lab.known_hosts.write_bytes("".join([kept[0], new, old, *others]).encode())
    lab.start_daemon(f"ulimit -f {room // 512}")
    output(lab.ssh(UPDATE, "host", "true"))
    assert lab.known_hosts.read_bytes().decode() == "".join([kept[0], new, "#" + old[1:], *others])
    assert list(lab.folder.glob("known_hosts*")) == [lab.known_hosts]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_known_hosts_with_two_names_keeps_both_and_its_mode(lab, link):
    _, _, new, old = rotating_host(lab)
    real = lab.known_hosts.rename(lab.folder / "real")
    real.chmod(0o640)
    link(real, lab.known_hosts)
    output(lab.ssh(UPDATE, "host", "true"))
    assert real.samefile(lab.known_hosts) and real.stat().st_mode & 0o777 == 0o640
    assert new in real.read_text() and old not in real.read_text()
