"""Large uploads over a long path, which are spread over several sessions."""
import filecmp
import os
import signal
from pathlib import Path

import pytest
from helpers import assert_survives, finish, output, start_held
from lab import wait_until
from lab.processes import command_line, marked, send_signal
from lab.tools import SFTP_SERVER

pytestmark = pytest.mark.root

MIB = 1 << 20


class SharedMemory:
    """A mount namespace whose /dev/shm is the test's own."""

    def __init__(self, lab, mib):
        script = f"mount -t tmpfs -o size={mib}m tmpfs /dev/shm; echo mounted; exec cat"
        self.holder = lab.start("unshare", "--mount", "sh", "-ec", script)
        assert self.holder.stdout.readline() == "mounted\n"
        self.folder = Path(f"/proc/{self.holder.pid}/root/dev/shm")
        self.launcher = f"nsenter --mount=/proc/{self.holder.pid}/ns/mnt --wd=."
        lab.parts.append(self)

    def stop(self):
        self.holder.communicate()


def set_up(lab, mib=48, round_trip=0.3, shm=512, flags="", delay=0, **settings):
    memory = SharedMemory(lab, shm)
    program = lab.script("sftp-server", f"sleep {delay}; exec {memory.launcher} {SFTP_SERVER} {flags}")
    server = lab.key_host("near", Subsystem=f"sftp {program}", **settings)
    server.memory = memory.folder
    relay = lab.relay(server, "far", round_trip=round_trip)
    (lab.folder / "big").write_bytes(os.urandom(mib * MIB + 12345))
    output(lab.ssh("far", "true"))
    return server, relay


def start_upload(lab, verb="put"):
    (lab.folder / "batch").write_text(f"{verb} big")
    return lab.start("broker-sftp", "-F", lab.config, "-b", "batch", "far")


def lanes(lab):
    return [channel for channel in lab.channels() if channel["kind"] == "upload" and channel["bytes_sent"] > MIB]


def sftp_servers(server):
    return sorted(pid for pid in marked(f"TMPDIR={server.tmp}") if command_line(pid).startswith(SFTP_SERVER))


def assert_arrived(lab, server, upload):
    assert finish([upload])[0][::2] == (0, "") and filecmp.cmp(lab.folder / "big", server.home / "big", shallow=False)
    assert server.logins() == 1 and os.listdir(server.home) == ["big"] and not lab.status()["failures"]
    assert os.listdir(server.memory) == []


def test_several_sessions_of_the_one_login_carry_it(lab):
    server, _ = set_up(lab)
    upload = lab.start("broker-scp", "-p", "-F", lab.config, "big", "far:")
    wait_until(lambda: len(lanes(lab)) > 3, "the further sessions")
    assert_arrived(lab, server, upload)
    assert int((server.home / "big").stat().st_mtime) == int((lab.folder / "big").stat().st_mtime)


@pytest.mark.parametrize("fault", ["cut", "killed"])
def test_an_interrupted_one_has_no_hole_and_can_be_resumed(lab, fault):
    server, relay = set_up(lab, 96)
    upload = start_upload(lab)
    wait_until(lambda: lanes(lab) and (server.home / "big").stat().st_size > 30 * MIB, "the upload")
    relay.cut() if fault == "cut" else upload.send_signal(signal.SIGKILL)
    assert upload.wait(60) != 0
    wait_until(lambda: len(sftp_servers(server)) <= 1, "its sessions to end")
    part = (server.home / "big").read_bytes()
    assert len(part) < 96 * MIB and (lab.folder / "big").read_bytes().startswith(part)
    assert finish([start_upload(lab, "reput")])[0][0] == 0
    assert filecmp.cmp(lab.folder / "big", server.home / "big", shallow=False)


def test_another_caller_gets_a_session_back(lab):
    server, _ = set_up(lab, MaxSessions=4)
    upload = start_upload(lab)
    wait_until(lambda: len(lanes(lab)) > 1, "the further sessions")
    others = [start_held(lab, "far") for _ in range(3)]
    assert_arrived(lab, server, upload)
    for other in others:
        assert_survives(other)


def test_it_outlives_a_further_session(lab):
    server, _ = set_up(lab)
    upload = start_upload(lab)
    wait_until(lambda: len(lanes(lab)) > 3, "the further sessions")
    send_signal(sftp_servers(server)[-3:])
    assert_arrived(lab, server, upload)


@pytest.mark.variations
@pytest.mark.parametrize(
    "obstacle", [{"MaxSessions": 1}, {"flags": "-P copy-data"}, {"flags": "-P remove"}, {"shm": 64}]
)
def test_one_session_does_it_where_there_can_be_no_more(lab, obstacle):
    server, _ = set_up(lab, 24, **obstacle)
    assert_arrived(lab, server, start_upload(lab))


def test_the_buffers_never_take_the_space_that_the_file_needs(lab):
    server, _ = set_up(lab, 290, round_trip=0.02, shm=300)
    output(lab.run("broker-scp", "-F", lab.config, "big", "far:/dev/shm/big"))
    assert filecmp.cmp(lab.folder / "big", server.memory / "big", shallow=False)


@pytest.mark.parametrize("delay", [0.1, 0.15, 0.2, 0.25])
def test_no_buffer_is_left_when_a_further_session_comes_just_before_the_end(lab, delay):
    server, _ = set_up(lab, 16, round_trip=0.05, delay=delay)
    assert_arrived(lab, server, start_upload(lab))
