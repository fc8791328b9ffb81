"""Odd certificates and known_hosts lines get the verdict of the newest OpenSSH, whose version we claim."""
import base64
import struct
from pathlib import Path

import pytest
from helpers import assert_one_line, output
from lab.sshd import NEW_SSHD, make_key

NEW_BIN = Path(NEW_SSHD).parent


def public(key):
    return Path(f"{key}.pub").read_text().split()[:2]


def blob(*fields):
    return base64.b64encode(b"".join(struct.pack(">I", len(one)) + one for one in fields)).decode()


def verdicts(lab, strictness):
    """Whether we get in, and whether OpenSSH does, each from the same file."""
    before, results = lab.known_hosts.read_text(), []
    for program in "broker-ssh", NEW_BIN / "ssh":
        lab.known_hosts.write_text(before)
        results.append(lab.run(program, "-F", lab.config, f"-oStrictHostKeyChecking={strictness}", "host", "true"))
    return [result.returncode == 0 for result in results]


@pytest.mark.parametrize(
    "principals, is_trusted",
    [([], False), (["-n", "127.0.0.*"], True), (["-n", "other,127.0.?.2"], True), (["-n", "*.example.org"], False)],
)
def test_principals(lab, principals, is_trusted):
    server = lab.key_host(known=False)
    output(lab.run("ssh-keygen", "-q", "-s", lab.key("ca"), "-I", "web", "-h", *principals, f"{server.host_key}.pub"))
    server.restart(HostCertificate=f"{server.host_key}-cert.pub")
    lab.known_hosts.write_text(f"@cert-authority * {' '.join(public(lab.key('ca')))}\n")
    assert verdicts(lab, "yes") == [is_trusted] * 2


@pytest.mark.parametrize("kind", ["rsa-sha2-512", "rsa-sha2-256"])
def test_a_line_may_name_an_rsa_key_by_its_signature(lab, kind):
    server = lab.key_host(known=False)
    key, name = make_key(server.folder / "rsa", "rsa"), f"[{server.address}]:{server.port}"
    lab.known_hosts.write_text(f"{name} {kind} {public(key)[1]}\n")
    assert verdicts(lab, "accept-new") == [False, False]
    server.restart(HostKey=key)
    assert verdicts(lab, "yes") == [True, True]
    output(lab.broker("logout", "--all"))
    with lab.known_hosts.open("a") as file:
        file.write(f"@revoked * {kind} {public(key)[1]}\n")
    assert verdicts(lab, "yes") == [False, False]


UNREADABLE = {
    "cut short": f"ssh-ed25519 {blob(b'ssh-ed25519', bytes(31))}",
    "too long": f"ssh-ed25519 {blob(b'ssh-ed25519', bytes(32), b'more')}",
    "DSA": f"ssh-dss {blob(b'ssh-dss', *[b'1' * 128] * 4)}",
    "small RSA": f"ssh-rsa {blob(b'ssh-rsa', b'3', b'1' * 64)}",
    "unheard of": f"ssh-future {blob(b'ssh-future', bytes(64))}",
    "another curve": f"ecdsa-sha2-nistp256 {blob(b'ecdsa-sha2-nistp256', b'nistp384', bytes(65))}",
}


@pytest.mark.parametrize("line", UNREADABLE)
def test_a_line_that_cannot_be_read_is_skipped(lab, line):
    server = lab.key_host(known=False)
    lab.known_hosts.write_text(f"[{server.address}]:{server.port} {UNREADABLE[line]}\n")
    assert verdicts(lab, "accept-new") == [True, True]


def test_a_host_that_is_known_by_a_type_that_we_lack_goes_to_openssh(lab):
    kind = "ssh-mldsa44-ed25519@openssh.com"
    server = lab.key_host(known=False, program=NEW_SSHD, HostKeyAlgorithms=f"+{kind}")
    output(lab.run(NEW_BIN / "ssh-keygen", "-q", "-t", "mldsa44-ed25519", "-N", "", "-f", "mldsa"))
    server.restart(HostKey=f"{server.host_key}\nHostKey {lab.folder}/mldsa")
    lab.known_hosts.write_text(f"[{server.address}]:{server.port} {' '.join(public(lab.folder / 'mldsa'))}\n")
    words = [f"-oHostKeyAlgorithms=+{kind}", "host", "echo in"]
    assert_one_line(lab.ssh(*words), "only OpenSSH has")
    assert output(lab.ssh(*words, env={"BROKER_FALLBACK": "auto", "PATH": f"{NEW_BIN}:/usr/bin:/bin"})) == "in\n"
