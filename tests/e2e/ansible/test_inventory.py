"""`broker login --inventory`, and the inventory's names."""
import re
from pathlib import Path

import pytest
from copies import rule
from helpers import assert_one_line, output
from lab import PASSWORD, USER, wait_until
from lab.ansible import PROGRAMS, encrypt, inventory_entry, is_from_2_19, run_play, write_inventory
from lab.tools import PATH, PYTHON

pytestmark = pytest.mark.ansible


def log_in(lab, hosts, *words, program=PROGRAMS[0], env=None, **options):
    env = {**write_inventory(lab, hosts), "PATH": f"{Path(program).parent}:{PATH}", **(env or {})}
    return lab.broker("login", "--inventory", "inventory.json", *words, env=env, **options)


@pytest.mark.parametrize("program", PROGRAMS)
def test_it_logs_in_to_the_routes_that_a_play_then_uses(lab, program):
    servers = {name: lab.host(name, password=f"{name} secret") for name in ("app", "bastion", "db", "proxied")}
    servers["keyed"], servers["typed"] = lab.key_host("keyed"), lab.host("typed")
    flags = encrypt(lab, "group_vars/all", {"suffix": " secret"})
    hosts = {name.title(): inventory_entry(server) for name, server in servers.items()}
    for name in "App", "Bastion", "Db", "Proxied":
        hosts[name]["ansible_password"] = name.lower() + "{{ suffix }}"
    hosts["App"]["ansible_ssh_common_args"] = f"-F {lab.config} -J bastion"
    proxy = f"ssh -F {lab.config} -W %h:%p bastion"
    hosts["Proxied"]["ansible_ssh_common_args"] = f"-F {lab.config} -o 'ProxyCommand={proxy}'"
    hosts["here"] = {"ansible_connection": "local", "ansible_python_interpreter": PYTHON}

    lines = output(log_in(lab, hosts, *flags, "--for", "2h", program=program, env=lab.askpass())).splitlines()
    assert [line.split()[0] for line in lines] == [f"[{number}/6]" for number in range(1, 7)]
    assert lines[3].split()[1] == "Typed" and {line.split()[1] for line in lines[4:]} == {"App", "Proxied"}
    assert all(line.endswith("held until unused for 2h") for line in lines)
    assert lab.asked() == [f"{USER}@{servers['typed'].address}'s password: "]
    assert all(server.count("Starting session") == 0 for server in servers.values())
    output(run_play(lab, hosts, [{"ping": {}}], *flags, program=program))
    assert [server.logins() for server in servers.values()] == [1] * 6


@pytest.mark.parametrize("selection", ["web*", "--limit=web*"])
def test_a_pattern_selects_hosts_and_brings_their_bastion(lab, selection):
    servers = {name: lab.host(name) for name in ("web1", "web2", "bastion", "db")}
    hosts = {name: inventory_entry(server, ansible_password=PASSWORD) for name, server in servers.items()}
    hosts["web1"]["ansible_ssh_extra_args"] = "-J bastion"
    assert len(output(log_in(lab, hosts, selection)).splitlines()) == 3
    assert [server.logins() for server in servers.values()] == [1, 1, 1, 0]


def test_each_failure_is_named_and_the_rest_go_on(lab):
    servers = {name: lab.host(name) for name in ("good", "down", "stale", "broken", "lacking")}
    hosts = {name: inventory_entry(server, ansible_password=PASSWORD) for name, server in servers.items()}
    servers["down"].stop()
    hosts["stale"]["ansible_password"] = "old"
    hosts["broken"]["ansible_password"] = "{{ undefined_thing }}"
    del hosts["lacking"]["ansible_password"]
    result = log_in(lab, hosts)
    assert result.returncode == 255 and "good" in result.stdout and servers["stale"].failed_passwords() == 1
    for words in "down: connect to host", "stale: ", "undefined_thing", "lacking: ", "typed on a terminal":
        assert words in result.stderr
    assert "lacking" in output(log_in(lab, hosts, "--password-stdin", "lacking", input=PASSWORD + "\n"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_secret_that_is_not_for_the_server_is_not_sent_to_it(lab, program):
    servers = {name: lab.host(name) for name in ("card", "disabled")}
    hosts = {"card": inventory_entry(servers["card"], ansible_ssh_pkcs11_provider="/card.so", ansible_password="1234")}
    if is_from_2_19(program):
        unused = {"ansible_password": "unused", "ansible_ssh_password_mechanism": "disable"}
        hosts["disabled"] = inventory_entry(servers["disabled"], **unused)
    result = log_in(lab, hosts, program=program)
    assert result.returncode == 255 and re.search("card: PKCS11Provider.*only OpenSSH", result.stderr, re.I)
    assert [server.failed_passwords() for server in servers.values()] == [0, 0]
    assert ("disabled: " in result.stderr) == ("disabled" in hosts)


@pytest.mark.parametrize("program", filter(is_from_2_19, PROGRAMS))
def test_keys_in_ansibles_own_agent_outlast_the_run(lab, program):
    servers = {name: lab.key_host(name) for name in ("vaulted", "file", "forwarding")}
    hosts = {name: inventory_entry(server) for name, server in servers.items()}
    servers["vaulted"].authorized_keys.write_text("")
    servers["vaulted"].authorize(lab.key("vaulted-key"))
    hosts["vaulted"]["ansible_private_key"] = lab.key("vaulted-key").read_text()
    hosts["forwarding"]["ansible_ssh_extra_args"] = "-A"
    env = {"ANSIBLE_SSH_AGENT": "auto"}
    output(log_in(lab, hosts, program=program, env=env))
    for _ in range(2):
        output(run_play(lab, hosts, [{"raw": "true"}], program=program, env=env))
    # Each run forwards an agent of its own.
    assert [server.logins() for server in servers.values()] == [1, 1, 3]
    wait_until(lambda: len(lab.status()["connections"]) == 3, "the useless connections to close")

    hosts["vaulted"]["ansible_private_key"] = lab.key("another-key").read_text()
    assert run_play(lab, hosts, [{"raw": "true"}], on="vaulted", program=program, env=env).returncode == 4


def test_mistakes_are_refused(lab):
    assert_one_line(lab.broker("login", "--vault-id", "x", "host"), "--vault-id needs --inventory")
    assert_one_line(log_in(lab, {}, "a", "b"), "one pattern")
    result = log_in(lab, {"web": {}}, "db")
    assert result.returncode == 255 and "no ssh host that matches db" in result.stderr
    result = log_in(lab, {"web": {}}, "--vault-password-file", "missing")
    assert result.returncode == 255 and "missing" in result.stderr


def test_inventory_names_work_in_status_logs_logout_and_doctor(lab):
    first, second = lab.host("first"), lab.host("second")
    rule(lab, "Web2", second.address, source="Web1")
    hosts = {"Web1": inventory_entry(first), "Web2": inventory_entry(second)}
    output(run_play(lab, hosts, [{"raw": "true"}], "-e", f"ansible_password='{PASSWORD}'"))
    assert f"Web1  {USER}@{first.address}" in output(lab.broker("status"))
    assert [held["names"] for held in lab.status("web2")["connections"]] == [[second.address, "Web2"]]

    findings = output(lab.broker("doctor"))
    assert 'from = "web1" matches nothing' in findings and f'did you mean "{first.address}"' in findings
    assert findings.count("matches nothing") == 2

    with (lab.folder / "followed").open("w") as followed:
        lab.start("broker", "logs", "-f", "Web1", stdout=followed)
    assert output(lab.broker("logout", "Web1")) == "Web1: logged out\n"
    assert [held["host"] for held in lab.status()["connections"]] == [second.address]
    wait_until(lambda: "logged out" in (lab.folder / "followed").read_text())
    log = output(lab.broker("logs", "Web1"))
    assert "logged in to" in log and second.address not in log + (lab.folder / "followed").read_text()


def test_broker_rsync_explains_two_remote_ends(lab):
    assert "two remote ends" in output(lab.broker("rsync", "--help"))
