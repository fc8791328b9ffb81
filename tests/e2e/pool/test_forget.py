"""`broker with --forget`."""
import os
import signal

import pytest
from helpers import assert_one_line, assert_survives, ended, on_terminal, output, start_held
from lab import PASSWORD, wait_until


def start_run(lab, script, *flags):
    """It has done `script`, and ends with 7 once it is sent a line."""
    whole = f'set -e; ssh="ssh -n -F {lab.config}"; {script}; echo started; read line; echo done; exit 7'
    run = lab.start("broker", "with", *flags, "sh", "-c", whole, env=lab.askpass())
    assert run.stdout.readline() == "started\n", run.stderr.read()
    return run


def held(lab):
    status = lab.status()
    return sorted({one["names"][1] for one in status["connections"] + status["remembered"]})


def test_what_it_brought_has_ended_when_it_returns_and_the_rest_stays(lab):
    for name in "earlier", "bastion", "inner", "logged":
        lab.host(name)
    lab.login("earlier")
    log_in = f"{lab.bin}/broker login -F {lab.config}"
    script = f"$ssh earlier true; {log_in} bastion logged >&2; {lab.bin}/broker with $ssh -J bastion inner true"
    run = start_run(lab, script, "--forget")
    assert held(lab) == ["bastion", "earlier", "inner", "logged"]
    assert_survives(run)
    assert held(lab) == ["earlier"] and lab.status()["connections"][0]["remembers_password"]
    assert_one_line(lab.ssh("-oBatchMode=yes", "logged", "true"), "Permission denied")
    assert len({one["run"] for one in lab.audit("inner", "logged") if "run" in one}) == 1
    assert [one["event"] for one in lab.audit("inner")][-1] == "password_forgotten"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_however_it_ends(lab, number):
    lab.host()
    run = start_run(lab, "$ssh host true; $ssh host sleep 100 >/dev/null 2>&1 & true", "--forget")
    wait_until(lab.channels, "the command that it leaves behind")
    os.kill(run.pid, number)
    assert run.wait(60) == -number
    if number == signal.SIGKILL:
        wait_until(lambda: not held(lab), "the login to end")
    assert not held(lab)


def test_a_typed_interrupt_reaches_the_command_once(lab):
    script = "trap 'echo caught' INT; echo started; read line; read line; exit 7"
    terminal = on_terminal(lab, "broker", "with", "--forget", "sh", "-c", script)
    terminal.expect("started")
    terminal.sendintr()
    terminal.expect("caught")
    terminal.sendline()
    terminal.sendline()
    assert ended(terminal) == 7 and "caught" not in terminal.before


@pytest.mark.parametrize("other", [[], ["--forget"], None])
def test_a_login_stays_for_as_long_as_another_run_or_call_uses_it(lab, other):
    server = lab.host()
    first = start_run(lab, "$ssh host true", "--forget")
    second = start_held(lab, "host") if other is None else start_run(lab, "$ssh host true", *other)
    assert_survives(first)
    assert held(lab) == ["host"]
    assert_survives(second)
    wait_until(lambda: not held(lab), "the login to end")
    assert server.logins() == 1


def test_broker_login_from_outside_keeps_it(lab):
    lab.host()
    run = start_run(lab, "$ssh host true", "--forget")
    lab.login("host")
    assert_survives(run)
    assert output(lab.ssh("-oBatchMode=yes", "host", "echo held")) == "held\n"


@pytest.mark.parametrize("restarts", [False, True])
def test_a_password_that_it_adds_to_a_key_login_goes(lab, restarts):
    server = lab.host(PubkeyAuthentication="yes")
    server.authorize(lab.key(passphrase="open up"))
    output(lab.broker("login", "-F", lab.config, "host", env=lab.askpass("open up")))
    by_password = "-oPubkeyAuthentication=no -oIdentityFile=/none"
    run = start_run(lab, f"$ssh {by_password} host true", "--forget")
    assert server.count("Accepted password") == 1 and len(lab.status()["connections"]) == 2
    if restarts:
        output(lab.broker("restart"))
    assert_survives(run)
    assert_one_line(lab.ssh("-oBatchMode=yes", *by_password.split(), "host", "true"), "Permission denied")
    output(lab.broker("restart"))
    assert output(lab.broker("run", "host", "--", "echo held")) == "host: held\n"


def test_its_passphrase_opens_no_further_host_afterwards(lab):
    for name in "first", "second", "third":
        lab.host(name, PubkeyAuthentication="yes", PasswordAuthentication="no").authorize(lab.key(passphrase=PASSWORD))
    run = start_run(lab, "$ssh first true", "--forget")
    output(lab.ssh("-oBatchMode=yes", "second", "true"))
    assert_survives(run)
    assert_one_line(lab.ssh("-oBatchMode=yes", "third", "true"), "needs its passphrase")


def test_a_restart_does_not_save_it(lab):
    lab.host()
    run = start_run(lab, "$ssh host true", "--forget")
    output(lab.broker("restart"))
    assert output(lab.ssh("-oBatchMode=yes", "host", "echo held")) == "held\n"
    assert_survives(run)
    assert not held(lab) and [one["event"] for one in lab.audit()].count("password_forgotten") == 1


def test_without_the_flag_the_login_stays(lab):
    lab.host()
    assert_survives(start_run(lab, "$ssh host true"))
    assert held(lab) == ["host"] and PASSWORD not in lab.log()


def test_a_command_that_cannot_run(lab):
    assert_one_line(lab.broker("with", "--forget", "no-such-program"), "cannot run no-such-program", status=127)
