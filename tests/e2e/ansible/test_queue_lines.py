"""The lines that keep Ansible from timing out a `become` command that waits for a session."""
import os
import signal
import time

import pytest
from helpers import assert_survives, finish, output, start_held, wait_until_queued_for
from lab import PASSWORD, wait_until
from lab.ansible import PROGRAMS, fake_sudo, inventory_entry, run_play
from plays import SHORT_TIMEOUT, first_outlasts_timeout

BECOME = "echo BECOME-SUCCESS-abc"
WAITING = "broker: waiting for a session on host"


def host_with_one_slot(lab):
    lab.settings.write_text('[[host]]\nmatch = "*"\nmax_connections = 1\n')
    return lab.key_host(MaxSessions=1, variables=fake_sudo(lab))


def test_only_a_become_command_reports_its_wait_and_its_start(lab):
    host_with_one_slot(lab)
    held = start_held(lab, "host")
    variants = ("-T", BECOME), ("-T", "true"), ("-q", BECOME)
    calls = [lab.start_ssh(flag, "-oConnectTimeout=1", "host", command) for flag, command in variants]
    wait_until_queued_for(lab, 3)
    assert_survives(held)
    (status, _, errors), plain, quiet = finish(calls)
    *earlier, last = errors.splitlines()
    assert (status, set(earlier), last) == (0, {WAITING}, "broker: got a session on host")
    assert plain == (0, "", "") and quiet == (0, "BECOME-SUCCESS-abc\n", "")


def test_a_wait_for_a_login_is_silent(lab):
    lab.host()
    env = lab.askpass(body=f"until [ -e {lab.folder}/go ]; do sleep 0.05; done; echo '{PASSWORD}'")
    calls = [lab.start_ssh("-oConnectTimeout=30", "host", BECOME, env=env) for _ in range(2)]
    wait_until_queued_for(lab, 3)
    (lab.folder / "go").touch()
    assert finish(calls) == [(0, "BECOME-SUCCESS-abc\n", "")] * 2


def test_a_suspended_daemon_is_not_hidden(lab):
    host_with_one_slot(lab)
    held = start_held(lab, "host")
    daemon, errors = lab.status()["pid"], lab.folder / "errors"
    with errors.open("w") as file:
        call = lab.start_ssh("-oConnectTimeout=1", "host", BECOME, stderr=file)
    wait_until(errors.read_text, "the first line")
    os.kill(daemon, signal.SIGSTOP)
    try:
        before = errors.read_text().count(WAITING)
        time.sleep(3)
        # One notice may have been on its way.
        assert errors.read_text().count(WAITING) <= before + 1
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert_survives(held)
    assert call.wait(60) == 0


@pytest.mark.ansible
def test_become_outwaits_ansibles_timeout_with_no_plugin(lab):
    server = host_with_one_slot(lab)
    entry = inventory_entry(server, ansible_ssh_executable=str(lab.bin / "broker-ssh"))
    task = {"shell": f"{first_outlasts_timeout(lab)} && echo $UNDER_SUDO >>~/ran", "become": True}
    output(run_play(lab, {"one": entry, "two": entry}, [task], prefix=[], env=SHORT_TIMEOUT))
    assert (server.home / "ran").read_text() == "yes\nyes\n" and server.logins() == 1


@pytest.mark.ansible
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_plugin_drops_the_lines_from_results(lab, program):
    entry = inventory_entry(host_with_one_slot(lab), ansible_ssh_use_tty=False, ansible_ssh_extra_args="-q")
    task = {
        "raw": f"{first_outlasts_timeout(lab)} && echo own >&2",
        "become": True,
        "register": "result",
        "failed_when": "result.stderr_lines != ['own']",
    }
    output(run_play(lab, {"one": entry, "two": entry}, [task], program=program, env=SHORT_TIMEOUT))
