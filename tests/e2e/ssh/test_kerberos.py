"""gssapi-with-mic, against a KDC of the lab's own."""
import subprocess

import pytest
from copies import push, rule
from helpers import assert_one_line, assert_survives, finish, output, start_held
from lab.kdc import Kdc

pytestmark = pytest.mark.debian


@pytest.mark.concurrent
def test_callers_with_one_principal_share_a_login(lab):
    kdc = Kdc(lab)
    server, alice = kdc.host(), kdc.ticket("alice")
    callers = [lab.start_ssh("host", "echo in", env=alice, stdin=subprocess.DEVNULL) for _ in range(6)]
    assert finish(callers) == [(0, "in\n", "")] * 6
    assert server.count("Accepted gssapi-with-mic") == server.connections() == 1
    assert lab.status()["connections"][0]["auth"] == "gssapi-with-mic"
    assert "by gssapi-with-mic" in output(lab.broker("doctor", "-F", lab.config, "host", env=alice))


def test_no_other_caller_gets_that_login(lab):
    kdc = Kdc(lab)
    server, alice, bob, eve = kdc.host(), kdc.ticket("alice"), kdc.ticket("bob"), kdc.ticket("eve", allowed=False)
    output(lab.ssh("host", "true", env=alice))
    output(lab.ssh("host", "true", env=bob))
    assert (server.count("alice@LAB.TEST$"), server.count("bob@LAB.TEST$")) == (1, 1)
    assert_one_line(lab.ssh("host", "true", env=eve), "Permission denied")
    assert_one_line(lab.ssh("-oGSSAPIAuthentication=no", "host", "true", env=alice), "Permission denied")
    kdc.run("kdestroy", KRB5CCNAME=alice["KRB5CCNAME"])
    assert_one_line(lab.ssh("host", "true", env=alice), "Permission denied")
    assert server.logins() == 2


def test_delegated_tickets_reach_only_the_callers_who_asked(lab):
    kdc = Kdc(lab)
    server, alice = kdc.host(), kdc.ticket("alice")
    assert "alice@LAB.TEST" in output(lab.ssh("-K", "host", "klist", env=alice))
    assert output(lab.ssh("host", "echo $KRB5CCNAME", env=alice)) == "\n" and server.logins() == 2
    output(lab.broker("logout", "--all"))


def test_a_full_connection_grows_and_a_jump_host_uses_it_too(lab):
    kdc = Kdc(lab)
    jump, server, alice = kdc.host("jump"), kdc.host(MaxSessions=1), kdc.ticket("alice")
    first = start_held(lab, "-J", "jump", "host", env=alice)
    output(lab.ssh("-J", "jump", "host", "true", env=alice))
    assert_survives(first)
    assert (jump.logins(), server.logins()) == (1, 2)


def test_without_a_ticket_other_methods_go_on(lab):
    kdc = Kdc(lab)
    server = kdc.host(PasswordAuthentication="yes")
    env = {**kdc.variables, "KRB5CCNAME": f"FILE:{lab.folder}/none", **lab.askpass()}
    output(lab.ssh("host", "true", env=env))
    assert server.count("Accepted password") == 1 and server.count("gssapi") == 0


def test_the_client_does_not_link_the_library(lab):
    assert "gssapi" not in output(lab.run("ldd", lab.bin / "broker"))


def test_growth_uses_no_tickets_that_the_waiting_caller_keeps_back(lab):
    kdc = Kdc(lab)
    server, alice = kdc.host(MaxSessions=1, PubkeyAuthentication="yes"), kdc.ticket("alice")
    server.authorize(lab.key())
    first = start_held(lab, "-K", "host", env={**kdc.variables, "KRB5CCNAME": f"FILE:{lab.folder}/none"})
    output(lab.ssh("-oGSSAPIAuthentication=no", "host", "true", env=alice))
    assert_survives(first)
    assert server.count("Accepted publickey") == server.logins() == 2


def test_delegation_is_not_lost_to_a_login_by_key(lab):
    kdc = Kdc(lab)
    server, alice = kdc.host(PubkeyAuthentication="yes"), kdc.ticket("alice")
    server.authorize(lab.key())
    output(lab.ssh("-oGSSAPIAuthentication=no", "host", "true"))
    for _ in range(2):
        assert "alice@LAB.TEST" in output(lab.ssh("-K", "host", "klist", env=alice))
    assert server.logins() == 2
    output(lab.broker("logout", "--all"))


def test_a_jump_hosts_login_is_not_shared_between_principals_either(lab):
    kdc = Kdc(lab)
    kdc.host("jump")
    server, alice, eve = lab.key_host(), kdc.ticket("alice"), kdc.ticket("eve", allowed=False)
    for _ in range(2):
        output(lab.ssh("-J", "jump", "host", "true", env=alice))
    assert_one_line(lab.ssh("-J", "jump", "host", "true", env=eve), "Permission denied")
    assert server.logins() == 1


def test_a_rule_delegates_nobodys_tickets(lab):
    kdc = Kdc(lab)
    source, target, alice, bob = kdc.host("source"), kdc.host("target"), kdc.ticket("alice"), kdc.ticket("bob")
    (source.home / "artifact").write_text("x")
    rule(lab, target.address, source=source.address)
    output(lab.ssh("-K", "target", "true", env=alice))
    output(lab.ssh("source", push(target), env=bob))
    assert output(lab.ssh("target", "echo $KRB5CCNAME", env=bob)) == "\n" and target.logins() == 2
    output(lab.broker("logout", "--all"))
