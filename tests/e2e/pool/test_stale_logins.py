"""Passwords that expire, and passwords that work only once."""
import pytest
from helpers import assert_one_line, output
from lab import PASSWORD
from lab.odd_server import CODE, PASSWORD_ROUND, OddServer

NEW = "a new one 8"


def expire_password(server):
    shadow = server.folder / "shadow"
    shadow.write_text(shadow.read_text().replace(":19000:", ":0:"))


def test_a_login_whose_password_had_expired_is_not_used_again(lab):
    server = lab.host()
    expire_password(server)
    lab.login("host")
    assert "Your password has expired" in lab.ssh("host", "true").stderr
    server.set_password(NEW)
    assert output(lab.ssh("host", "echo in", env=lab.askpass(NEW))) == "in\n"


def test_nor_if_only_sftp_has_met_that(lab):
    server = lab.host()
    expire_password(server)
    lab.login("host")
    copy = "broker-scp", "-F", lab.config, lab.config, "host:copy"
    assert lab.run(*copy).returncode != 0
    server.set_password(NEW)
    output(lab.run(*copy, env=lab.askpass(NEW)))


def test_a_command_that_only_prints_that_warning_costs_no_login(lab):
    server = lab.host()
    lab.login("host")
    for command in "true", "echo WARNING: Your password has expired.", "true":
        output(lab.ssh("host", command))
    assert server.logins() == 1


def changing_askpass(lab):
    return lab.askpass(body=f'case "$1" in *[Nn]ew*) echo "{NEW}";; *) echo "{PASSWORD}";; esac')


def test_the_password_method_changes_an_expired_password(lab):
    server = OddServer(lab, "host", [], password=PASSWORD)
    server.password_has_expired = True
    refused = lab.broker("login", "-F", lab.config, "--password-stdin", "host", input=PASSWORD)
    assert_one_line(refused, "has expired", "broker login")
    output(lab.ssh("host", "true", env=changing_askpass(lab)))
    asked_for = [prompt.split("'s ")[-1] for prompt in lab.asked()]
    assert asked_for == ["password: ", "old password: ", "new password: ", "new password: "]
    output(lab.ssh("-O", "stop", "host"))
    output(lab.ssh("host", "true"))
    assert (server.password, server.accepted, server.rejected) == (NEW, 2, 0)


def test_a_change_through_prompts_leaves_the_new_password_remembered(lab):
    current = "Changing password for me.\nCurrent password: "
    change = [(current, PASSWORD), ("New password: ", NEW), ("Retype new password: ", NEW)]
    server = OddServer(lab, "host", [PASSWORD_ROUND, *([(prompt, False, answer)] for prompt, answer in change)])
    output(lab.ssh("host", "true", env=changing_askpass(lab)))
    server.rounds[0] = [("Password:", False, NEW)]
    output(lab.ssh("-O", "stop", "host"))
    lab.prompts.unlink()
    output(lab.ssh("host", "true", env=changing_askpass(lab)))
    assert (server.accepted, server.rejected) == (2, 0) and lab.asked()[0].endswith(current)


@pytest.fixture(params=["password", "keyboard-interactive"])
def token_site(request, lab):
    """It takes a code at the plain password prompt."""
    if request.param == "password":
        return OddServer(lab, "host", [], password=CODE)
    return OddServer(lab, "host", [[("Password:", False, CODE)]])


def test_a_password_that_is_not_to_be_remembered_counts_as_a_code(lab, token_site):
    lab.settings.write_text('[[host]]\nmatch = "host"\nremember_password = false\n')
    lab.login("host", password=token_site.code())
    assert "only a person could rebuild" in lab.ssh("-O", "stop", "host").stderr
    output(lab.ssh("host", "true"))
    token_site.cut()
    output(lab.ssh("host", "true", env=lab.askpass(token_site.code())))
    assert (token_site.accepted, token_site.rejected) == (2, 0)


def test_that_setting_is_suggested_when_a_remembered_password_fails(lab, token_site):
    lab.login("host", password=token_site.code())
    output(lab.ssh("-O", "stop", "host"))
    result = lab.ssh("host", "true", env=lab.askpass(token_site.code()))
    assert result.returncode == 0 and "remember_password = false" in result.stderr
    output(lab.ssh("-O", "stop", "host"))
    assert_one_line(lab.ssh("host", "true"), "remember_password = false")


def test_login_says_when_it_did_not_check_the_password(lab):
    lab.host()
    lab.login("host")
    wrong = "login", "-F", lab.config, "--password-stdin", "host"
    said = output(lab.broker(*wrong, input="WRONG"))
    assert "already held" in said and "nothing was checked" in said and "logged in" not in said
    output(lab.ssh("-O", "stop", "host"))
    assert "not checked" in output(lab.broker(*wrong, input="WRONG"))
