"""known_hosts, and who may use a connection that another caller has checked."""
import pytest
from helpers import assert_one_line, ended, finish, on_terminal, output
from lab.sshd import make_key

FAILED = "Host key verification failed"


def strict(value):
    return ["-o", f"StrictHostKeyChecking={value}"]


def other_key(lab):
    return lab.key("other").with_suffix(".pub").read_text()


@pytest.mark.parametrize(
    "lines, accepted",
    [
        ("[{address}]:{port} {key}", True),
        ("{address} {key}", True),
        ("# note\n\ngarbage\nx,[127.0.0.?]:* {key} comment", True),
        ("[127.*]:*,![{address}]:* {key}", False),
        ("[{address}]:1 {key}", False),
        ("[{address}]:{port} {other}\n[{address}]:{port} {key}", True),
        ("[{address}]:{port} {other}\n{address} {key}", False),
        ("[{address}]:{port} {key}\n@revoked * {key}", False),
        ("[{address}]:{port} {key}\n@revoked * {other}", True),
    ],
)
def test_lines_mean_what_they_mean_to_stock_ssh(lab, lines, accepted):
    server = lab.key_host(known=False)
    key = server.known_hosts_line("x")[2:].strip()
    lab.known_hosts.write_text(
        lines.format(address=server.address, port=server.port, key=key, other=other_key(lab).strip())
    )
    for call in lab.ssh, lab.stock_ssh:
        result = call(*strict("yes"), "host", "true")
        assert (result.returncode, FAILED in result.stderr) == ((0, False) if accepted else (255, True))


def test_global_files_aliases_and_odd_spellings(lab):
    server = lab.key_host(known=False)
    line = server.known_hosts_line("ALIAS").replace(" ", "\t").replace("\n", "\r\n")
    (lab.folder / "global").write_text("\ufeff" + line)
    output(lab.ssh(*strict("yes"), "-oGlobalKnownHostsFile=global", "-oHostKeyAlias=Alias", "host", "true"))


def test_the_known_type_of_key_is_asked_for(lab):
    rsa = make_key(lab.folder / "rsa", "rsa")
    server = lab.key_host(known=False, hostkey=rsa)
    lab.known_hosts.write_text(f"[{server.address}]:{server.port} {rsa.with_suffix('.pub').read_text()}")
    output(lab.ssh(*strict("yes"), "host", "true"))
    assert_one_line(lab.ssh("-oRequiredRSASize=4096", "host", "true"), FAILED, "2048 bits")


@pytest.mark.parametrize("value", ["accept-new", "no", "off"])
@pytest.mark.parametrize("hashed", ["yes", "no"])
def test_a_new_key_is_appended_for_stock_ssh_to_read(lab, value, hashed):
    server = lab.key_host(known=False)
    lab.known_hosts.write_text("# no newline at the end")
    result = lab.ssh(*strict(value), f"-oHashKnownHosts={hashed}", "host", "true")
    assert result.returncode == 0 and result.stderr.startswith("Warning: Permanently added")
    comment, line = lab.known_hosts.read_text().splitlines()
    assert comment == "# no newline at the end" and line.startswith("|1|" if hashed == "yes" else f"[{server.address}]")
    output(lab.stock_ssh(*strict("yes"), "host", "true"))
    output(lab.ssh(*strict("yes"), "host", "true", env={"BROKER_REUSE": "no"}))


@pytest.mark.concurrent
def test_appends_at_once_stay_whole(lab):
    servers = [lab.key_host(f"h{number}", known=False) for number in range(6)]
    finish([lab.start_ssh(*strict("accept-new"), server.name, "true") for server in servers * 3])
    assert sorted(lab.known_hosts.read_text().splitlines(True)) == sorted(
        server.known_hosts_line() for server in servers
    )


def test_the_question_on_a_terminal(lab):
    server = lab.key_host(known=False)
    assert_one_line(lab.ssh("host", "true"), FAILED, "is not in known_hosts")
    fingerprint = output(lab.run("ssh-keygen", "-lf", server.host_key)).split()[1]
    for answers, status in (["no"], 255), (["maybe", fingerprint], 0):
        child = on_terminal(lab, "broker-ssh", "-F", lab.config, "host", "true")
        child.expect_exact(f"ED25519 key fingerprint is {fingerprint}")
        for answer in answers:
            child.expect("fingerprint")
            child.sendline(answer)
        assert ended(child) == status
    assert lab.known_hosts.read_text() == server.known_hosts_line()


@pytest.mark.parametrize("value", ["yes", "ask", "accept-new", "no"])
def test_a_changed_key_gets_no_secret(lab, value):
    server = lab.host(known=False)
    lab.known_hosts.write_text(f"[{server.address}]:{server.port} {other_key(lab)}")
    result = lab.ssh(*strict(value), "host", "true", env=lab.askpass())
    assert result.returncode == 255 and ("no password is sent" if value == "no" else FAILED) in result.stderr
    assert f"{lab.known_hosts}:1" in result.stderr
    assert (lab.asked(), server.logins(), server.failed_passwords()) == ([], 0, 0)


def test_a_changed_key_under_no_goes_on_by_key_without_forwarding(lab):
    server = lab.key_host(known=False)
    lab.known_hosts.write_text(f"[{server.address}]:{server.port} {other_key(lab)}")
    result = lab.ssh(*strict("no"), "-L", f"{lab.folder}/socket:localhost:1", "host", f"test ! -e {lab.folder}/socket")
    assert result.returncode == 0 and "forwarding is disabled" in result.stderr


def test_a_remembered_password_goes_only_to_its_host_key(lab):
    server = lab.host()
    lab.login("host")
    server.stop()
    server.settings["HostKey"] = lab.key("impostor")
    server.start()
    result = lab.ssh(*strict("no"), "-oUserKnownHostsFile=/dev/null", "host", "true")
    assert result.returncode == 255 and (server.logins(), server.failed_passwords()) == (1, 0)


def test_a_lax_connection_never_serves_a_strict_caller(lab):
    server = lab.host(known=False)
    lax = [*strict("no"), "-oUserKnownHostsFile=/dev/null"]
    output(lab.ssh(*lax, "host", "true", env=lab.askpass()))
    assert_one_line(lab.ssh(*strict("yes"), "host", "true"), FAILED)
    lab.known_hosts.write_text(server.known_hosts_line())
    output(lab.ssh(*strict("yes"), "host", "true"))
    assert lab.ssh(*lax, "host", "true").stderr == "" and server.logins() == 1
    lab.known_hosts.write_text(f"@revoked {server.known_hosts_line()}")
    assert_one_line(lab.ssh("host", "true"), FAILED, "revoked")


def test_a_caller_gets_only_algorithms_that_it_allows(lab):
    server = lab.host()
    lab.login("host")
    output(lab.ssh("-c", "aes256-ctr", "host", "true"))
    assert sorted(one["cipher"] for one in lab.status()["connections"]) == ["aes128-gcm@openssh.com", "aes256-ctr"]
    assert server.logins() == 2


def test_every_caller_is_warned_of_a_changed_key(lab):
    server = lab.key_host(known=False)
    lab.known_hosts.write_text(lab.key_host("other").known_hosts_line(f"[{server.address}]:{server.port}"))
    for _ in range(2):
        result = lab.ssh(*strict("no"), "host", "true")
        assert result.returncode == 0 and result.stderr.count("WARNING") == 1
    assert server.logins() == 1
