"""Switches, old releases, and keys stored in odd ways."""
import pytest
from helpers import assert_one_line, output
from lab import USER
from lab.scripted_server import (
    AUTH_FAILURE,
    AUTH_REQUEST,
    EXT_INFO,
    KEXINIT,
    SERVICE_ACCEPT,
    SERVICE_REQUEST,
    ScriptedServer,
    message,
)
from lab.sshd import make_key

SWITCH = {
    "KexAlgorithms": "diffie-hellman-group14-sha1",
    "HostKeyAlgorithms": "ssh-rsa",
    "Ciphers": "aes128-cbc",
    "MACs": "hmac-sha1",
}


def test_a_switch_is_reached_once_each_list_that_it_names_is_extended(lab):
    server = lab.key_host(known=False)
    server.restart(HostKey=make_key(server.folder / "rsa", "rsa"), **SWITCH)
    options = ["-oStrictHostKeyChecking=no"]
    for keyword in "KexAlgorithms", "HostKeyAlgorithms", "Ciphers":
        assert_one_line(lab.ssh(*options, "host", "true"), keyword, f"Their offer: {SWITCH[keyword]}")
        options.append(f"-o{keyword}=+{SWITCH[keyword]}")
    assert_one_line(lab.ssh(*options, "-oMACs=-*sha1*", "host", "true"), "MACs", "Their offer: hmac-sha1")
    for ssh in lab.ssh, lab.stock_ssh:
        assert output(ssh(*options, "host", "echo in")) == "in\n"


def meet(lab, version):
    server = ScriptedServer(lab.next_address())
    lab.parts.append(server)
    lab.add_host("host", server.address, server.port, server.known_hosts_line())
    lab.start_ssh("host", "true")
    return server.accept(version=f"SSH-2.0-{version}".encode())


@pytest.mark.parametrize("version, is_offered", [("OpenSSH_7.4", True), ("OpenSSH_7.5", False)])
def test_centos_7_gets_the_rsa_signature_that_it_forgets_to_name(lab, version, is_offered):
    lab.key("id", "rsa")
    peer = meet(lab, version)
    peer.exchange_keys()
    service = peer.expect(SERVICE_REQUEST).string()
    peer.send(message(EXT_INFO, 1, "server-sig-algs", "ssh-ed25519,ssh-rsa"), message(SERVICE_ACCEPT, service))
    peer.expect(AUTH_REQUEST)
    peer.send(message(AUTH_FAILURE, "publickey", False))
    assert (b"rsa-sha2-512" in peer.receive()) == is_offered


@pytest.mark.parametrize("version, is_offered", [("OpenSSH_6.6", False), ("OpenSSH_6.6.1", True)])
def test_a_key_exchange_that_a_release_gets_wrong_is_not_offered(lab, version, is_offered):
    offer = meet(lab, version).expect(KEXINIT)
    offer.take(16)
    assert (b"curve25519-sha256@libssh.org" in offer.string()) == is_offered


@pytest.mark.parametrize("name, options", [("id.pub", []), ("signed.pub", ["-isigned.pub", "-iid"])])
def test_a_certificate_is_found_wherever_openssh_finds_it(lab, name, options):
    server = lab.key_host(TrustedUserCAKeys=f"{lab.key('ca')}.pub", AuthorizedKeysFile="none")
    output(lab.run("ssh-keygen", "-qs", "ca", "-I", "me", "-n", USER, "id.pub"))
    (lab.folder / "id-cert.pub").rename(lab.folder / name)
    for ssh in lab.stock_ssh, lab.ssh:
        output(ssh(*options, "host", "true"))
    assert server.count("Accepted publickey .*ED25519-CERT") == 2
