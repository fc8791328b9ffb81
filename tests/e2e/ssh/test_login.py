"""Passwords, keys, agents, certificates and second factors."""
import os
import subprocess

import pytest
from helpers import (
    assert_one_line, ended, finish, on_terminal, output, start_agent, wait_for_no_connection, wait_until_queued_for,
)
from lab import PASSWORD, USER, wait_until
from lab.odd_server import CODE, CODE_ROUND, PASSWORD_ROUND, OddServer

NO_PASSWORDS = ["-o", "PasswordAuthentication=no", "-o", "KbdInteractiveAuthentication=no", "-o", "BatchMode=yes"]


def test_a_password_is_asked_once_and_serves_reconnects(lab):
    server = lab.host()
    output(lab.ssh("host", "true", env=lab.askpass()))
    assert lab.asked() == [f"{USER}@{server.address}'s password: "]
    output(lab.ssh("-O", "stop", "host"))
    output(lab.ssh(*NO_PASSWORDS, "host", "true"))
    assert (server.logins(), server.failed_passwords()) == (2, 0)
    output(lab.broker("logout", "-F", lab.config, "host"))
    assert_one_line(lab.ssh(*NO_PASSWORDS, "host", "true"), "Permission denied")


def test_a_password_on_a_terminal_is_not_echoed(lab):
    lab.host()
    child = on_terminal(lab, "broker", "login", "-F", lab.config, "host")
    child.expect("password: ")
    child.sendline("a typo")
    child.expect(r"please try again\.\s+\S+ password: ")
    child.sendline(PASSWORD)
    child.expect("logged in by password, held until unused for 12h")
    assert PASSWORD not in child.before and ended(child) == 0


@pytest.mark.parametrize("passphrase", ["", "open sesame"])
@pytest.mark.parametrize(
    "kind, more",
    [
        ("ed25519", []),
        ("ecdsa", ["-b384"]),
        ("rsa", []),
        ("ecdsa", ["-mPEM"]),
        ("rsa", ["-mPEM"]),
        ("ecdsa", ["-b521", "-mPKCS8"]),
    ],
)
def test_key_files(lab, kind, more, passphrase):
    key = lab.key("id", kind, passphrase, "-a1", *more)
    server = lab.key_host()
    os.unlink(f"{key}.pub")
    output(lab.ssh("host", "true", env=lab.askpass(passphrase)))
    output(lab.ssh("-O", "stop", "host"))
    output(lab.ssh("-o", "BatchMode=yes", "host", "true"))
    assert lab.asked() == ([f"Enter passphrase for key '{key}': "] if passphrase else [])
    assert server.count("^Accepted publickey") == 2


def test_unusable_keys_are_named(lab):
    lab.key("id", "ed25519", "right", "-a1")
    lab.key_host()
    assert_one_line(
        lab.ssh("host", "true", env=lab.askpass("wrong")), "Permission denied (publickey)", "wrong passphrase"
    )
    (lab.folder / "junk").write_text("not a key\n")
    assert_one_line(lab.ssh("-i", "junk", "host", "true"), "junk is not a private key")
    assert_one_line(lab.ssh("-oIdentityFile=missing", "host", "true"), "missing does not exist")
    assert_one_line(lab.ssh("-i", lab.folder, "host", "true"), "it is a folder")
    lab.key("open").chmod(0o644)
    assert_one_line(lab.ssh("-i", "open", "host", "true"), "other users can read it")


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
@pytest.mark.parametrize("in_agent", [False, True])
def test_certificates(lab, kind, in_agent):
    authority, key = lab.key("ca"), lab.key("user", kind)
    output(lab.run("ssh-keygen", "-s", authority, "-I", "lab", "-n", USER, f"{key}.pub"))
    server = lab.host(PubkeyAuthentication="yes", TrustedUserCAKeys=f"{authority}.pub")
    output(lab.ssh("host", "true", env=start_agent(lab, key)) if in_agent else lab.ssh("-i", key, "host", "true"))
    assert server.count("^Accepted publickey.*-CERT") == 1


@pytest.mark.debian
def test_a_fido_key_in_the_agent(lab):
    token = "/usr/lib/openssh/regress/misc/sk-dummy/sk-dummy.so"
    key = lab.key("token", "ed25519-sk", "", "-w", token)
    server = lab.host(PubkeyAuthentication="yes", PasswordAuthentication="no")
    server.authorize(key)
    assert_one_line(lab.ssh("-i", key, "host", "true"), "a FIDO key works only through the agent")
    env = {"SSH_AUTH_SOCK": str(lab.folder / "agent")}
    lab.start("ssh-agent", "-D", "-a", lab.folder / "agent", "-P", token)
    wait_until((lab.folder / "agent").exists)
    output(lab.run("ssh-add", "-S", token, key, env=env))
    output(lab.ssh("host", "true", env=env))
    assert server.count("^Accepted publickey.*ED25519-SK") == 1


def test_two_identities_never_share_a_connection(lab):
    server = lab.host(PubkeyAuthentication="yes", PasswordAuthentication="no")
    for name in "alice", "bob":
        with server.authorized_keys.open("a") as file:
            file.write(f'command="echo {name}" {lab.key(name).with_suffix(".pub").read_text()}')
    agent = start_agent(lab, lab.folder / "bob")
    for _ in range(2):
        assert output(lab.ssh("-i", "alice", "host", "x")) == "alice\n"
        assert output(lab.ssh("-i", "bob", "host", "x")) == "bob\n"
        assert output(lab.ssh("host", "x", env=agent)) == "bob\n"
    assert_one_line(lab.ssh("host", "x"), "Permission denied")
    assert server.logins() == 3


def test_a_key_and_then_a_password(lab):
    server = lab.key_host(PasswordAuthentication="yes", AuthenticationMethods="publickey,password")
    lab.login("host")
    output(lab.ssh("-o", "IdentitiesOnly=yes", "host", "true"))
    assert lab.status()["connections"][0]["auth"] == "publickey+password"
    assert server.logins() == 1


def test_a_private_connection_uses_and_leaves_nothing(lab):
    server = lab.host()
    lab.login("host")
    assert_one_line(lab.ssh("host", "true", env={"BROKER_REUSE": "no"}), "Permission denied")
    output(lab.ssh("host", "true", env={"BROKER_REUSE": "no", **lab.askpass()}))
    wait_until(lambda: len(lab.status()["connections"]) == 1)
    assert (server.logins(), len(lab.asked())) == (2, 1)


def test_password_command_serves_only_a_known_host(lab):
    known, stranger = lab.host("known"), lab.host("stranger", known=False)
    lab.settings.write_text(
        f"""[[host]]\nmatch = "*"\n"""
        f"""password_command = 'echo $BROKER_HOST >>{lab.folder}/ran; echo "{PASSWORD}"'\n"""
    )
    output(lab.ssh(*NO_PASSWORDS, "known", "true"))
    result = lab.ssh(
        "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=error", "stranger", "true"
    )
    assert_one_line(result, "password_command is used only for a host key")
    assert (lab.folder / "ran").read_text() == f"{known.address}\n"
    assert stranger.failed_passwords() + stranger.logins() == 0


def test_a_failing_password_command_is_named(lab):
    lab.host()
    lab.settings.write_text('[[host]]\nmatch = "host"\npassword_command = "exit 3"\n')
    assert_one_line(lab.ssh("host", "true"), "password_command ended with status 3")


def test_keyboard_interactive_passwords_are_remembered(lab):
    server = OddServer(lab, "mac", [PASSWORD_ROUND, []])
    output(lab.ssh("mac", "true", env=lab.askpass()))
    output(lab.ssh("-O", "stop", "mac"))
    output(lab.ssh(*NO_PASSWORDS, "mac", "true"))
    assert (server.logins(), server.rejected, lab.asked()) == (2, 0, [f"({USER}@{server.address}) Password:"])


@pytest.mark.parametrize(
    "rounds",
    [
        [PASSWORD_ROUND, CODE_ROUND],
        [PASSWORD_ROUND + CODE_ROUND],
        [PASSWORD_ROUND, [("One-time password (OATH) for `x': ", False, CODE)]],
    ],
)
def test_codes_are_never_kept_and_stop_keeps_their_connection(lab, rounds):
    server = OddServer(lab, "host", rounds)

    def answers():
        return lab.askpass(body=f'case $1 in *Password:) echo "{PASSWORD}";; *) echo {server.code()};; esac')

    output(lab.ssh("host", "true", env=answers()))
    assert "only a person could rebuild" in lab.ssh("-O", "stop", "host").stderr
    output(lab.ssh(*NO_PASSWORDS, "host", "true"))
    server.cut()
    wait_for_no_connection(lab)
    assert_one_line(lab.ssh(*NO_PASSWORDS, "host", "true"), "Permission denied")
    output(lab.ssh("host", "true", env=answers()))
    assert (server.logins(), server.rejected) == (2, 0)
    assert ["Password:" in prompt for prompt in lab.asked()] == [True, False, False]


@pytest.mark.concurrent
@pytest.mark.parametrize("reuse", ["yes", "no"])
def test_a_rejected_password_is_sent_once_and_another_at_once(lab, reuse):
    server = lab.host()
    wrong = {"BROKER_REUSE": reuse, **lab.askpass("wrong")}
    results = finish([lab.start_ssh("host", "true", env=wrong) for _ in range(12)])
    assert {status for status, _, _ in results} == {255}
    assert server.failed_passwords() == 1
    output(lab.ssh("host", "true", env=lab.askpass()))


def test_sshpass(lab):
    server = lab.host()
    ssh = [lab.bin / "broker-ssh", "-F", lab.config, "host", "echo ok"]
    assert [lab.run("sshpass", "-p", "wrong", *ssh).returncode for _ in range(2)] == [5, 5]
    assert output(lab.run("sshpass", "-p", PASSWORD, *ssh)) == "ok\n"
    assert server.failed_passwords() == 1


def test_a_remembered_password_that_is_rejected_is_dropped(lab):
    server = lab.host()
    lab.login("host")
    server.set_password("changed")
    output(lab.ssh("-O", "stop", "host"))
    for _ in range(3):
        assert_one_line(lab.ssh(*NO_PASSWORDS, "host", "true"), "Permission denied")
    assert server.failed_passwords() == 1
    output(lab.ssh("host", "true", env=lab.askpass("changed")))


@pytest.mark.concurrent
def test_the_next_caller_is_asked_if_the_first_dies(lab):
    server, other = lab.host(), lab.key_host("other")
    first = lab.start_ssh("host", "true", env=lab.askpass(body="exec sleep 600"))
    wait_until(lambda: lab.status()["prompts"])
    second = lab.start_ssh("host", "echo ok", env=lab.askpass())
    wait_until_queued_for(lab, 2)
    output(lab.ssh("other", "true"))
    first.kill()
    assert finish([second]) == [(0, "ok\n", "")]
    assert (server.logins(), other.logins()) == (1, 1)


def test_login_shares_one_password_and_stops_at_a_rejection(lab):
    servers = [lab.host("a"), lab.host("b"), lab.host("c", password="other"), lab.host("d")]
    result = lab.broker("login", "a", "b", "-F", lab.config, "--same-password", "c", "d", env=lab.askpass())
    assert result.returncode == 255 and "[2/4]" in result.stdout and "1 more not tried" in result.stderr
    assert len(lab.asked()) == 1
    assert [(server.logins(), server.failed_passwords()) for server in servers] == [(1, 0), (1, 0), (0, 1), (0, 0)]


def test_secrets_expire_with_the_idle_timeout_unless_held(lab):
    lab.host("held"), lab.host("idle"), lab.host("brief")
    lab.settings.write_text('idle_timeout = "1s"\n')
    lab.login("held")
    lab.login("brief", "--for", "1s")
    output(lab.ssh("idle", "true", env=lab.askpass()))
    wait_until(lambda: [one["names"][1] for one in lab.status()["connections"]] == ["held"])
    assert [lab.ssh(host, "true").returncode for host in ("held", "idle", "brief")] == [0, 255, 255]


def test_no_secret_is_in_logs_status_files_or_the_environment(lab):
    lab.key("locked", "ed25519", "hush hush", "-a1")
    lab.host(), lab.host("keyed", PubkeyAuthentication="yes").authorize(lab.folder / "locked")
    ssh = [lab.bin / "broker-ssh", "-vvv", "-F", lab.config]
    shown = lab.run("sshpass", "-e", *ssh, "host", "true", env={"SSHPASS": PASSWORD}).stderr
    shown += lab.run(
        "sshpass", "-e", "-Ppassphrase", *ssh, "-i", "locked", "keyed", "true", env={"SSHPASS": "hush hush"}
    ).stderr
    lab.start_ssh("host", "TOKEN='a top-secret' sleep 600 # top-secret")
    wait_until(lab.channels)
    assert len(lab.status()["connections"]) == 2
    shown += lab.broker("status").stdout + lab.broker("status", "--json").stdout + lab.broker("logs").stdout
    shown += subprocess.run(["cat", f"/proc/{lab.status()['pid']}/environ"], capture_output=True, text=True).stdout
    shown += "".join(path.read_text(errors="replace") for path in lab.folder.rglob("*") if path.is_file())
    assert [secret for secret in (PASSWORD, "hush hush", "top-secret") if secret in shown] == []
    assert "top-secret" in lab.broker("status", "--commands").stdout
    limits = open(f"/proc/{lab.status()['pid']}/limits").read()
    assert ["Max", "core", "file", "size", "0", "0", "bytes"] in [line.split() for line in limits.splitlines()]


def test_a_lax_caller_cannot_make_a_key_known_to_password_command(lab):
    server = lab.host(known=False)
    lab.settings.write_text(f"""[[host]]\nmatch = "host"\npassword_command = "echo '{PASSWORD}'"\n""")
    assert [lab.ssh("-oStrictHostKeyChecking=no", "host", "true").returncode for _ in range(2)] == [255, 255]
    assert server.logins() == 0


def test_identities_only_is_not_answered_by_a_remembered_password(lab):
    lab.host(PubkeyAuthentication="yes")
    lab.login("host")
    assert_one_line(lab.ssh("-oIdentitiesOnly=yes", "-i", lab.key("new"), "host", "true"), "Permission denied")


def test_a_password_that_came_too_late_is_not_taken_for_rejected(lab):
    relay = lab.relay(lab.host(), "far")
    late = lab.start_ssh("far", "true", env=lab.askpass(body=f'until [ -e go ]; do sleep 0.1; done; echo "{PASSWORD}"'))
    wait_until(lab.asked)
    relay.cut()
    (lab.folder / "go").touch()
    assert late.wait(60) == 255
    output(lab.ssh("far", "true", env=lab.askpass()))


def test_a_disconnect_counts_as_a_rejection(lab):
    server = lab.host(MaxAuthTries=1)
    assert [lab.ssh("host", "true", env=lab.askpass("wrong")).returncode for _ in range(3)] == [255] * 3
    assert server.failed_passwords() == 1


def test_an_agent_key_that_is_restricted_to_one_host(lab):
    allowed, other = (
        lab.host(name, PubkeyAuthentication="yes", PasswordAuthentication="no") for name in ("allowed", "other")
    )
    for server in allowed, other:
        server.authorize(lab.key("held"))
    (lab.folder / "hosts").write_text(allowed.known_hosts_line("allowed"))
    env = start_agent(lab)
    output(lab.run("ssh-add", "-H", "hosts", "-h", "allowed", "held", env=env))
    assert "no identities" in lab.ssh("-A", "allowed", "ssh-add -l", env=env).stdout
    assert_one_line(lab.ssh("other", "true", env=env), "Permission denied")
    assert other.count("publickey") == 0


def test_a_password_on_stdin_ends_with_its_line(lab):
    server = lab.host()
    process = lab.start("broker", "login", "-F", lab.config, "--password-stdin", "host")
    process.stdin.write(PASSWORD + "\r\n")
    process.stdin.flush()
    assert process.wait(60) == 0 and server.logins() == 1


def test_login_and_logout_take_hosts_as_status_shows_them(lab):
    server = lab.host("web1")
    shown = f"{USER}@{server.address}:{server.port}"
    for spelling in shown, f"web1:{server.port}", "web*":
        lab.login(f"web1:{server.port}")
        assert "nothing was held" in output(lab.broker("logout", "-F", lab.config, "web1:1", "db*"))
        assert len(lab.status()["connections"]) == 1
        assert "logged out" in output(lab.broker("logout", "-F", lab.config, spelling))
        assert_one_line(lab.ssh("web1", "true"), "Permission denied")


@pytest.mark.parametrize(
    "option", ["PubkeyAuthentication=no", "PreferredAuthentications=password", "PubkeyAcceptedAlgorithms=rsa-sha2-512"]
)
def test_a_key_login_serves_no_caller_that_forbids_it(lab, option):
    lab.key_host()
    output(lab.ssh("host", "true"))
    assert_one_line(lab.ssh("-o", option, "host", "true"), "Permission denied")


def test_a_missing_code_gets_advice_that_fits_the_caller(lab):
    OddServer(lab, "host", [CODE_ROUND])
    assert_one_line(lab.ssh("host", "true"), "to give a code first, run: broker login")
    assert_one_line(lab.broker("login", "-F", lab.config, "host"), "it wants a code, typed on a terminal")


def test_logout_ends_a_login_under_way_and_the_callers_behind_it(lab):
    server = lab.host()
    env = lab.askpass(body=f"until [ -e {lab.folder}/go ]; do sleep 0.05; done; echo '{PASSWORD}'")
    calls = [lab.start_ssh("host", "touch ran", env=env) for _ in range(2)]
    wait_until(lambda: lab.status()["prompts"] and lab.status()["queued"])
    assert "logged out" in output(lab.broker("logout", "--all"))
    (lab.folder / "go").touch()
    assert all(status == 255 and "logged out" in errors for status, _, errors in finish(calls))
    assert server.logins() == 0 and lab.status()["connections"] == []
