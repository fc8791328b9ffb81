"""Installing this build over the real programs of the earlier release, while its daemon runs."""
import os
import shutil

from helpers import assert_one_line, assert_survives, finish, output, start_held
from lab import wait_until
from lab.lab import BIN
from lab.processes import is_running


def upgrade(lab, *programs):
    """As a package manager does."""
    for program in programs or ("broker", "brokerd"):
        os.rename(shutil.copy(BIN / program, lab.bin / "new"), lab.bin / program)


def test_the_next_calls_just_work_and_nothing_is_cut(lab):
    lab.host("bastion"), lab.host("host")
    lab.configure("Host host\n  ProxyJump bastion")
    lab.login("bastion", "host")
    running, old = start_held(lab, "host"), lab.status()["pid"]
    upgrade(lab)
    calls = [lab.start_ssh("host", "echo in", env=lab.askpass()) for _ in range(8)]
    assert finish(calls) == [(0, "in\n", "")] * 8 and lab.asked() == []
    assert lab.status()["pid"] != old and lab.log().count("listens at") == 2
    assert_survives(running)
    wait_until(lambda: not is_running(old), "the old daemon to exit")


def test_a_login_that_needs_a_person_is_not_lost(lab):
    lab.settings.write_text('[[host]]\nmatch = "once"\nremember_password = false\n')
    lab.host("once"), lab.key_host("keyed")
    lab.login("once")
    running, old = start_held(lab, "once"), lab.status()["pid"]
    upgrade(lab)
    assert_one_line(lab.ssh("keyed", "true"), "only a person", "`broker stop`")
    assert output(lab.ssh("keyed", "echo in", env={"BROKER_FALLBACK": "auto"})) == "in\n"
    output(lab.broker("restart", "--force"))
    assert output(lab.ssh("keyed", "echo in")) == "in\n" and lab.status()["pid"] != old
    assert_survives(running)


def test_a_daemon_from_another_folder_is_asked_only_once(lab):
    server = lab.key_host()
    output(lab.ssh("host", "true"))
    upgrade(lab, "broker")
    for _ in range(3):
        assert_one_line(lab.ssh("host", "true"), "another folder", "`broker stop`")
    assert server.logins() <= 2
    upgrade(lab, "brokerd")
    assert output(lab.ssh("host", "echo in")) == "in\n"


def test_a_master_of_the_earlier_release_sends_no_command_astray(lab):
    _, other = lab.key_host(), lab.key_host("other")
    socket = lab.folder / "master"
    lab.start_ssh("-NM", "-S", socket, "host")
    wait_until(socket.exists, "the master")
    upgrade(lab)
    assert_one_line(lab.ssh("-S", socket, "other", "true"), "another version")
    assert other.logins() == 0


def test_a_logout_reaches_the_daemon_that_it_replaces(lab):
    lab.host()
    lab.login("host")
    running = start_held(lab, "host")
    upgrade(lab)
    output(lab.broker("logout", "--all"))
    assert running.wait(30) == 255 and lab.ssh("host", "true").returncode == 255


def test_an_earlier_client_is_told_why_it_is_not_served(lab, earlier):
    lab.key_host()
    upgrade(lab)
    output(lab.ssh("host", "true"))
    result = lab.run(earlier / "broker-ssh", "-F", lab.config, "host", "true")
    assert_one_line(result, "another release")
