"""A login ends when its time is up, however busy it is."""
import pytest
from helpers import assert_one_line, assert_survives, output, start_held, wait_for_no_connection
from lab import PASSWORD, wait_until


def log_in(lab, expires, *hosts, answer=PASSWORD):
    return output(lab.broker("login", "-F", lab.config, "--expires", expires, *hosts, env=lab.askpass(answer)))


def terms(lab):
    return {held["names"][1]: (held["expires_s"], held["remembers_password"]) for held in lab.status()["connections"]}


def test_status_shows_the_end_and_the_password(lab):
    lab.host("host")
    lab.key_host("by-key")
    assert "expires in 2h" in log_in(lab, "2h", "host")
    output(lab.ssh("by-key", "true"))
    shown = terms(lab)
    assert shown["by-key"] == (None, False) and 7000 < shown["host"][0] <= 7200 and shown["host"][1] is True
    text = lab.broker("status").stdout
    assert "held until unused for 12h" in text and "password remembered" in text


def test_only_a_new_login_puts_the_end_off(lab):
    lab.host()
    log_in(lab, "1h", "host")
    log_in(lab, "9h", "host")
    lab.login("host")
    assert terms(lab)["host"][0] <= 3600
    output(lab.broker("logout", "--all"))
    lab.login("host")
    assert terms(lab)["host"][0] is None


@pytest.mark.parametrize("by", ["flag", "setting", "host setting", "restart"])
def test_a_busy_login_ends_and_its_command_finishes(lab, by):
    server = lab.host()
    lab.login("host")
    running = start_held(lab, "host")
    if "setting" in by:
        lab.settings.write_text('[[host]]\nmatch = "host"\n' * (by == "host setting") + 'expire_after = "3s"\n')
        output(lab.broker("reload"))
    else:
        log_in(lab, "3s", "host")
    if by == "restart":
        output(lab.broker("restart"))
    wait_until(lambda: lab.ssh("host", "true").returncode == 255, "the login to end")
    assert "broker login" in lab.ssh("host", "true").stderr and server.failed_passwords() == 0
    assert terms(lab) == ({} if by == "restart" else {"host": (0, False)}) and lab.status()["remembered"] == []
    assert_survives(running)
    wait_for_no_connection(lab)
    wait_until(lambda: not server.connection_pids(), "sshd to see the end")


def test_a_master_starts_nothing_afterwards(lab):
    lab.host()
    lab.login("host")
    lab.start_ssh("-NM", "-S", "master", "host")
    wait_until((lab.folder / "master").exists, "the master")
    log_in(lab, "1s", "host")
    wait_until(lambda: terms(lab)["host"] == (0, False), "the login to end")
    assert lab.ssh("-S", "master", "host", "true").returncode == 255
    assert lab.ssh("-S", "master", "-O", "forward", "-L", f"{lab.folder}/in:localhost:9", "host").returncode == 255


def test_a_password_with_no_connection_expires(lab):
    server = lab.host()
    log_in(lab, "5s", "host")
    server.stop()
    wait_until(lambda: "has expired" in lab.log(), "the login to end")
    server.start()
    assert lab.ssh("host", "true").returncode == 255 and server.logins() == 1


def test_a_passphrase_does_not_come_back_from_another_host(lab):
    lab.key(passphrase="sesame")
    lab.key_host("first")
    second = lab.key_host("second")
    output(lab.ssh("second", "true", env=lab.askpass("sesame")))
    log_in(lab, "1s", "first")
    wait_until(lambda: "first" not in terms(lab), "the login to end")
    second.restart()
    assert [lab.ssh(host, "true").returncode for host in ("first", "second", "first")] == [255, 0, 255]
    assert len(lab.asked()) == 1


def test_a_jump_host_ends_too_unless_it_was_held_before(lab):
    for name in "held", "bastion", "inner":
        lab.host(name)
    lab.login("held")
    log_in(lab, "1h", "-J", "held,bastion", "inner")
    assert {name for name, (left, _) in terms(lab).items() if left} == {"bastion", "inner"}


def test_a_jump_host_ends_although_the_login_behind_it_failed(lab):
    lab.host("bastion")
    lab.host("inner").stop()
    failed = lab.broker("login", "-F", lab.config, "--expires", "1h", "-J", "bastion", "inner", env=lab.askpass())
    assert failed.returncode != 0
    assert 3500 < terms(lab)["bastion"][0] <= 3600


@pytest.mark.parametrize("duration", ["0", "", "soon", "-1h", "99999999999d"])
def test_a_bad_duration_is_refused(lab, duration):
    result = lab.broker("login", "--expires", duration, "host")
    assert_one_line(result, "--expires", status=result.returncode or "a failure")
    lab.settings.write_text(f'expire_after = "{duration}"\n')
    assert_one_line(lab.broker("reload"), "line 1", "expire_after", status=1)
