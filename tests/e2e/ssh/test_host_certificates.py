"""Host certificates, revocation and KnownHostsCommand. Each verdict is compared with OpenSSH's."""
import subprocess
from pathlib import Path

import pytest
from copies import push, rule
from helpers import assert_one_line, exchanges, finish, output
from lab import wait_until
from lab.sshd import make_key

STRICT = "-oStrictHostKeyChecking=yes"


def public(key):
    return Path(f"{key}.pub").read_text()


def sign(lab, server, *flags, authority=None):
    """`flags` go to ssh-keygen, and win over the right name."""
    words = ["-q", "-s", authority or lab.key("ca"), "-I", "web", "-z", 7, "-n", server.address, *flags]
    output(lab.run("ssh-keygen", *words, "-h", f"{server.host_key}.pub"))
    server.restart(HostKey=server.host_key, HostCertificate=f"{server.host_key}-cert.pub")
    return Path(f"{server.host_key}-cert.pub")


def certified_host(lab, kind="ed25519", authority_kind="ed25519", keyed=True, **settings):
    server = (lab.key_host if keyed else lab.host)(known=False, **settings)
    server.host_key = make_key(server.folder / "certified", kind)
    lab.known_hosts.write_text(f"@cert-authority 127.0.0.*,[127.0.0.*]:* {public(lab.key('ca', authority_kind))}")
    sign(lab, server)
    return server


def verdict(lab, *options):
    """Our result, which must be OpenSSH's too."""
    ours, stock = (ssh(STRICT, *options, "host", "true") for ssh in (lab.ssh, lab.stock_ssh))
    assert ours.returncode == stock.returncode, ours.stderr + stock.stderr
    return ours


@pytest.mark.parametrize(
    "kind, authority, method",
    [
        ("ed25519", "rsa", "sntrup761x25519-sha512@openssh.com"),
        ("ecdsa", "ed25519", "curve25519-sha256"),
        ("rsa", "ecdsa", "ecdh-sha2-nistp256"),
    ],
)
def test_a_good_certificate_is_pooled_and_survives_rekeys(lab, kind, authority, method):
    server = certified_host(lab, kind, authority, RekeyLimit="500K", LogLevel="DEBUG1")
    before = lab.known_hosts.read_text()
    for _ in range(2):
        result = lab.ssh(f"-oKexAlgorithms={method}", STRICT, "host", "head -c 3000000 /dev/zero")
        assert len(output(result)) == 3_000_000
    assert exchanges(server) > 2
    assert server.logins() == 1 and lab.known_hosts.read_text() == before


@pytest.mark.parametrize("kind", ["ed25519-sk", "ecdsa-sk"])
@pytest.mark.debian
def test_the_authority_may_be_on_a_token(lab, kind):
    lab.env["SSH_SK_PROVIDER"] = str(next(Path("/usr/lib/openssh/regress").rglob("sk-dummy.so")))
    output(lab.run("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", "ca"))
    certified_host(lab)
    assert verdict(lab).returncode == 0


FAULTS = {
    "expired": ["-V", "20200101:20200102"],
    "not yet valid": ["-V", "+52w:+53w"],
    "not a listed principal": ["-n", "elsewhere.example.org"],
    "critical options": ["-O", "critical:unheard-of@example.org"],
    "CASignatureAlgorithms": ["-t", "ssh-rsa"],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_certificate_leaves_only_its_plain_key(lab, fault):
    server = certified_host(lab, authority_kind="rsa")
    sign(lab, server, *FAULTS[fault])
    assert_one_line(verdict(lab), "Host key verification failed", fault)
    with lab.known_hosts.open("a") as file:
        file.write(server.known_hosts_line())
    assert verdict(lab).returncode == 0


def test_the_principal_has_no_port_and_may_be_the_alias(lab):
    server = certified_host(lab)
    sign(lab, server, "-n", f"[{server.address}]:{server.port},alias")
    assert verdict(lab).returncode == 255
    lab.known_hosts.write_text(f"@cert-authority alias {public(lab.key('ca'))}")
    assert verdict(lab, "-oHostKeyAlias=alias").returncode == 0


def test_an_authority_vouches_only_for_its_own_hosts_and_certificates(lab):
    server = certified_host(lab)
    sign(lab, server, authority=lab.key("other ca"))
    assert_one_line(verdict(lab), "is not in known_hosts")
    lab.known_hosts.write_text(f"@cert-authority *.example.org {public(lab.key('other ca'))}")
    assert_one_line(verdict(lab), "is not in known_hosts")
    assert verdict(lab, "-oHostKeyAlgorithms=ssh-ed25519-cert-v01@openssh.com").returncode == 255
    output(lab.ssh("-oStrictHostKeyChecking=accept-new", "host", "true"))
    assert lab.known_hosts.read_text().endswith(server.known_hosts_line())


def test_a_held_connection_is_judged_for_each_caller(lab):
    server = certified_host(lab)
    output(lab.ssh(STRICT, "host", "true"))
    trusting = lab.known_hosts.read_text()
    assert verdict(lab, "-oUserKnownHostsFile=/dev/null").returncode == 255
    assert verdict(lab, "-oCASignatureAlgorithms=rsa-sha2-512").returncode == 255
    for revoked in lab.key("ca"), server.host_key:
        lab.known_hosts.write_text(f"{trusting}{server.known_hosts_line()}@revoked * {public(revoked)}")
        assert_one_line(verdict(lab), "is revoked")


def test_a_remembered_password_survives_a_renewal(lab):
    server = certified_host(lab, keyed=False)
    lab.login("host")
    sign(lab, server, "-z", 8, "-V", "-1d:+52w")
    output(lab.ssh(STRICT, "-oBatchMode=yes", "host", "true"))
    assert server.logins() == 2


def test_every_form_of_revocation(lab):
    server = certified_host(lab)
    revoked, spec, authority = lab.folder / "revoked", lab.folder / "spec", f"{lab.key('ca')}.pub"
    key, certificate = public(server.host_key), public(f"{server.host_key}-cert")
    fingerprint = output(lab.run("ssh-keygen", "-lf", server.host_key)).split()[1]
    option = f"-oRevokedHostKeys={revoked}"
    output(lab.ssh(STRICT, "host", "true"))

    for text, status in [("", 0), (f"# none\n\n{public(lab.key())}", 0), (key, 255), (certificate, 255)] + [
        (public(lab.key("ca")), 255),
        ("garbage\n", 255),
    ]:
        revoked.write_text(text)
        assert verdict(lab, option).returncode == status, text
    scattered = "".join(f"serial: {serial}\n" for serial in (1, 3, 5, 9, 11, 13, 15))
    for text, signer, status in [
        (scattered + "id: db\n", authority, 0),
        ("serial: 7\n", f"{lab.key()}.pub", 0),
        *((text, authority, 255) for text in ("serial: 7\n", "serial: 2-9000\n", scattered + "serial: 7\n")),
        ("id: web\n", authority, 255),
        ("id: web\n", "none", 255),
        *((f"{kind}: {key}", authority, 255) for kind in ("key", "sha1", "sha256")),
        (f"hash: {fingerprint}\n", authority, 255),
        (f"key: {public(lab.key('ca'))}", authority, 255),
    ]:
        spec.write_text(text)
        output(lab.run("ssh-keygen", "-kf", revoked, "-s", signer, spec))
        assert verdict(lab, option).returncode == status, text
    revoked.write_bytes(revoked.read_bytes()[:-3])
    assert_one_line(verdict(lab, option), "RevokedHostKeys")
    revoked.unlink()
    assert_one_line(verdict(lab, option), "no such file")
    assert len(lab.status()["connections"]) == 1


def test_a_list_of_revoked_keys_as_windows_saves_it(lab):
    server = lab.key_host()
    revoked = lab.folder / "revoked"
    for key, status in (lab.key(), 0), (server.host_key, 255):
        revoked.write_text(f"\ufeff{public(key)}\n", newline="\r\n")
        result = lab.ssh(f"-oRevokedHostKeys={revoked}", "-oStrictHostKeyChecking=no", "host", "true")
        assert result.returncode == status


@pytest.mark.concurrent
def test_known_hosts_command_is_asked_for_each_caller(lab):
    server = lab.key_host(known=False)
    (lab.folder / "listed").write_text(server.known_hosts_line())
    script = lab.script("lister", 'echo "$*" >>calls; cat "${LIST:-listed}"')
    option = f"-oKnownHostsCommand={script} %I %H %t %f %n '100%% %K'"
    callers = [lab.start_ssh(STRICT, option, "host", "true", stdin=subprocess.DEVNULL) for _ in range(5)]
    assert finish(callers) == [(0, "", "")] * 5 and server.connections() == 1
    ours = set((lab.folder / "calls").read_text().splitlines())
    (lab.folder / "calls").unlink()
    output(lab.stock_ssh(STRICT, option, "host", "true"))
    # For ORDER, OpenSSH 9.2 leaves the port out of %H, and 10 does not.
    order = f"ORDER [{server.address}]:{server.port} NONE NONE host 100% NONE"
    assert ours == {order, (lab.folder / "calls").read_text().splitlines()[-1]}
    assert_one_line(lab.ssh(STRICT, option, "host", "true", env={"LIST": "/dev/null"}), "is not in known_hosts")
    result = lab.ssh(STRICT, option, "host", "true", env={"LIST": "missing"})
    assert result.returncode == 255 and "KnownHostsCommand failed" in result.stderr
    assert lab.known_hosts.read_text() == ""


def test_a_revoked_jump_host_closes_the_way_to_a_held_connection(lab):
    jump, _ = lab.key_host("jump"), lab.key_host()
    output(lab.ssh("-J", "jump", "host", "true"))
    (lab.folder / "revoked").write_text(public(jump.host_key))
    lab.configure(f"RevokedHostKeys {lab.folder}/revoked")
    assert_one_line(verdict(lab, "-Jjump"), "is revoked")


def test_a_rule_reaches_no_target_whose_authority_was_struck_out(lab):
    target, source = certified_host(lab), lab.key_host("source")
    (source.home / "artifact").write_text("x")
    rule(lab, target.address, source=source.address)
    output(lab.ssh(STRICT, "host", "true"))
    lab.known_hosts.write_text(source.known_hosts_line())
    assert "is not in known_hosts" in lab.ssh("source", push(target)).stderr
    assert target.logins() == 1 and not list(target.home.iterdir())


def test_known_hosts_command_is_only_its_own_callers_affair(lab):
    lab.key_host(MaxSessions=1)
    slow = lab.script("slow", "echo $WHO >>calls; until [ -e go ]; do sleep 0.05; done")
    first = lab.start_ssh(f"-oKnownHostsCommand={slow}", "host", "echo started; read line", env={"WHO": "first"})
    wait_until((lab.folder / "calls").exists, "the command")
    output(lab.ssh("host", "true"))
    output(lab.broker("logout", "--all"))
    (lab.folder / "go").touch()
    assert first.stdout.readline() == "started\n"
    output(lab.ssh("host", "true", env={"WHO": "second"}))
    assert set((lab.folder / "calls").read_text().split()) == {"first"}


def test_known_hosts_command_counts_behind_a_control_path_too(lab):
    lab.key_host()
    lab.script("lister", "test ! -e broken")
    master = "-oControlMaster=auto", "-oControlPersist=60", "-oKnownHostsCommand=./lister"
    output(lab.ssh(*master, f"-S{lab.folder}/master", "host", "true"))
    only_the_helper = f"-S{lab.folder}/master", "-oProxyCommand=false", "host", "true"
    output(lab.stock_ssh(*only_the_helper))
    (lab.folder / "broken").touch()
    assert "KnownHostsCommand failed" in lab.stock_ssh(*only_the_helper).stderr


def test_a_certificate_that_lapses_while_held_does_not_pin_its_key(lab):
    server = certified_host(lab)
    sign(lab, server, "-V", "-1m:+6s")
    before = lab.known_hosts.read_text()
    output(lab.ssh("-oStrictHostKeyChecking=accept-new", "host", "true"))
    output(lab.run("ssh-keygen", "-qs", lab.key("ca"), "-I", "web", "-n", server.address, "-h", server.host_key))
    server.reload()

    def has_logged_in_again():
        output(lab.ssh("-oStrictHostKeyChecking=accept-new", "host", "true"))
        assert lab.known_hosts.read_text() == before
        return server.logins() == 2

    wait_until(has_logged_in_again, "the certificate to lapse")
