"""When a play gets a new login, and by which way. test_differential.py has what must be as in stock."""
import pytest
from copies import synchronize
from helpers import output
from lab import PASSWORD, USER
from lab.accounts import AccountHost
from lab.ansible import PROGRAMS, inventory_entry, run_play
from lab.tools import PYTHON
from plays import NOTE_WORKER, fleet, play, succeeded, workers_of

pytestmark = [pytest.mark.ansible, pytest.mark.variations]

PINGS = [{"ping": {}}] * 3
NO_MULTIPLEXING = {"ANSIBLE_SSH_ARGS": "-o ControlMaster=no -o ControlPath=none"}


@pytest.mark.sanitized
@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("env", [NO_MULTIPLEXING, {"ANSIBLE_SSH_ARGS": "-o IdentitiesOnly=yes"}])
def test_a_login_that_is_still_current_is_kept(lab, env, program):
    server = lab.host()
    output(run_play(lab, {"host": inventory_entry(server, ansible_password=PASSWORD)}, PINGS, env=env, program=program))
    assert server.logins() == 1


def test_a_login_made_ahead_serves_a_play_with_identities_only(lab):
    server = lab.host()
    lab.login("host")
    output(run_play(lab, {"host": inventory_entry(server)}, PINGS, env={"ANSIBLE_SSH_ARGS": "-o IdentitiesOnly=yes"}))
    assert server.logins() == 1


@pytest.mark.root
@pytest.mark.parametrize("is_held", [False, True])
def test_without_the_plugin_too_a_changed_host_gets_a_new_login_unless_it_is_held(lab, is_held):
    server = AccountHost(lab, "host", PASSWORD)
    if is_held:
        lab.login("host")
    output(lab.ssh("host", "true", env=lab.askpass()))
    (server.folder / "etc/group").write_text("deploy:x:61001:\nextra:x:7777:deploy\n")
    call = "-o", "ConnectTimeout=10", "-o", "PasswordAuthentication=no", "host", "/bin/sh -c 'id -Gn'"
    assert {output(lab.ssh(*call)).strip() for _ in range(2)} == {"deploy" if is_held else "deploy extra"}
    assert server.logins() == (1 if is_held else 2)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("way", ["-J gate", "-o ProxyCommand='ssh -F {config} -W %h:%p gate'"])
def test_synchronize_from_the_controller_takes_the_inventorys_bastion(lab, program, way):
    gate, server = lab.key_host("gate"), lab.host()
    (lab.folder / "file").write_text("sent")
    arguments = f"-F {lab.config} " + way.format(config=lab.config)
    hosts = {"host": inventory_entry(server, ansible_password=PASSWORD, ansible_ssh_common_args=arguments)}
    output(run_play(lab, hosts, [*PINGS[:1], {"synchronize": {"src": "file", "dest": "copy"}}], program=program))
    assert (server.home / "copy").read_text() == "sent" and (gate.logins(), server.logins()) == (1, 1)


def test_an_ssh_executable_that_is_openssh_is_kept_with_one_warning(lab):
    server = lab.key_host()
    run = run_play(lab, {"host": inventory_entry(server)}, PINGS, env={"ANSIBLE_SSH_EXECUTABLE": "/usr/bin/ssh"})
    assert output(run) and run.stderr.count("your ssh_executable is kept") == 1 and not lab.status()["connections"]


@pytest.mark.parametrize("prefix", [["broker", "with"], ["broker", "with", "--fast"]])
def test_the_targets_password_is_not_tried_on_a_source_that_the_copy_logs_in_to(lab, prefix):
    source, target, hosts = fleet(lab)
    succeeded(play(lab, hosts, [*PINGS, synchronize(source)], prefix=prefix)[1])
    assert (target.home / "copy").exists() and (source.failed_passwords(), source.logins()) == (0, 1)


def test_a_wrapper_around_ssh_still_gets_workers_and_copies_between_hosts(lab):
    gate = lab.key_host("gate")
    source, target, hosts = fleet(lab)
    hosts["source"]["ansible_python_interpreter"] = PYTHON
    env = {"ANSIBLE_SSH_EXECUTABLE": str(lab.script("via-gate", 'exec ssh -J gate "$@"'))}
    tasks = [NOTE_WORKER, NOTE_WORKER, synchronize(source)]
    succeeded(play(lab, hosts, tasks, env=env, prefix=["broker", "with", "--fast"])[1])
    assert len(set(workers_of(target))) == 1 and (target.home / "copy").exists()
    assert {one["via"] for one in lab.status()["connections"]} == {None, f"{USER}@{gate.address}:{gate.port}"}
    assert (gate.logins(), source.logins(), target.logins()) == (1, 1, 1)
