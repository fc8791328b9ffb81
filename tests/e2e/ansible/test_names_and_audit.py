"""Commands that take an inventory's names, and what the audit log knows of a play."""
import json
import os

import pytest
from copies import hostile_rsync, synchronize
from helpers import assert_one_line, output
from lab import PASSWORD, USER
from lab.ansible import PROGRAMS, encrypt, fake_sudo, inventory_entry, run_play, write_inventory
from plays import TARGET_PASSWORD, fleet, play

pytestmark = pytest.mark.ansible


class Project:
    """Two hosts whose names only the inventory knows. One is behind a bastion, and their password is in a vault."""

    def __init__(self, lab):
        self.lab, self.build, self.web = lab, lab.host("one"), lab.host("two")
        lab.key_host("bastion")
        behind = {"ansible_ssh_common_args": f"-F {lab.config} -J bastion"}
        hosts = {"build.invalid": inventory_entry(self.build), "web.invalid": inventory_entry(self.web, **behind)}
        self.env = write_inventory(lab, hosts)
        self.flags = ["--inventory", "inventory.json", *encrypt(lab, "group_vars/all", {"ansible_password": PASSWORD})]

    def broker(self, command, *words):
        return self.lab.broker(command, *self.flags, *words, env=self.env)


@pytest.mark.sanitized
def test_rsync(lab):
    project, content = Project(lab), os.urandom(100_000)
    (lab.folder / "a file").write_bytes(content)
    output(project.broker("rsync", "-a", "a file", "web.invalid:"))
    output(project.broker("rsync", "-a", "web.invalid:a file", f"{USER}@build.invalid:copy"))
    output(project.broker("rsync", "build.invalid:copy", "back"))
    assert (lab.folder / "back").read_bytes() == content and (project.build.logins(), project.web.logins()) == (1, 1)
    [copy] = [one for one in lab.audit() if one["event"] == "copy"]
    assert (copy["source"], copy["host"]) == ("web.invalid", "build.invalid")
    assert_one_line(project.broker("rsync", "web.invalid:x", "all:"), "no ssh host named all")


@pytest.mark.sanitized
def test_run_with_the_inventory_and_then_without(lab):
    project = Project(lab)
    expected = [f"build.invalid: {project.build.home}", f"web.invalid: {project.web.home}"]
    assert sorted(output(project.broker("run", "all", "--", "pwd")).splitlines()) == expected
    assert sorted(output(lab.broker("run", "*.invalid", "--", "pwd")).splitlines()) == expected
    assert (project.build.logins(), project.web.logins()) == (1, 1)
    nobody = project.broker("run", "mail", "--", "true")
    assert nobody.returncode == 1 and "no ssh host that matches mail" in nobody.stderr


def test_run_accounts_for_every_host_and_under_its_own_name(lab):
    entry = inventory_entry(lab.key_host())
    others = {"here": {"ansible_connection": "local"}, "broken": {"ansible_host": "{{ undefined }}"}}
    env = write_inventory(lab, {"app": entry, "db": entry, **others})
    result = lab.broker("run", "--json", "--inventory", "inventory.json", "all", "--", "true", env=env)
    statuses = {one["host"]: one["status"] for one in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == 1 and statuses == {"app": 0, "db": 0, "here": None, "broken": None}
    output(lab.broker("run", "db", "--", "id"))
    assert [one["command"] for one in lab.audit("db") if "command" in one] == ["true", "id"]


def test_doctor_and_ssh(lab):
    project = Project(lab)
    report = output(project.broker("doctor", "web*"))
    assert f"web.invalid is {USER}@{project.web.address}" in report and "by password" in report
    lab.configure("Host web.invalid\n  HostName 127.0.0.1\n  Port 1")
    said = f"web.invalid is an inventory's name, which ssh does not read, for {USER}@{project.web.address}"
    assert_one_line(lab.ssh("web.invalid", "true"), said)
    report = output(lab.broker("doctor", "-F", lab.config, "web.invalid"))
    assert said in report and "broker doctor --inventory FILE web.invalid" in report
    project.build.set_password("another")
    broken = project.broker("doctor", "build*")
    assert broken.returncode == 1 and "Permission denied" in broken.stdout


@pytest.mark.parametrize("command", ["login", "doctor"])
def test_ansibles_short_flag(lab, command):
    result = lab.broker(command, "-i", "hosts.yml")
    assert result.returncode != 0 and "--inventory hosts.yml" in result.stderr


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("secret", [{}, {"ansible_password": PASSWORD}])
def test_an_unknown_host_key_in_a_play_says_how_to_accept_it(lab, program, secret):
    hosts = {"web1": inventory_entry(lab.host(known=False), **secret)}
    result = run_play(lab, hosts, [{"ping": {}}], program=program)
    assert result.returncode != 0 and "broker login --inventory FILE web1" in result.stdout + result.stderr


@pytest.mark.parametrize("program", PROGRAMS)
def test_tasks_in_a_worker_are_audited_and_forget_leaves_nothing(lab, program):
    server = lab.host(variables=fake_sudo(lab))
    hosts = {"web1": inventory_entry(server, ansible_password=PASSWORD)}
    tasks = [{"command": "echo hush"}, {"stat": {"path": "/hush"}, "become": True, "become_user": USER}]
    prefix = ["broker", "with", "--forget", "--fast"]
    output(run_play(lab, hosts, tasks, prefix=prefix, env={"ANSIBLE_PIPELINING": "True"}, program=program))
    assert not lab.status()["connections"] and not lab.status()["remembered"]
    records = lab.audit("web1")
    ran = [(one["module"], one.get("become_user"), one["result"]) for one in records if one["event"] == "task"]
    assert ran == [("command", None, "ok"), ("stat", USER, "ok")] and "hush" not in str(records)
    assert len({one["run"] for one in records if one["event"] != "password_forgotten"}) == 1
    assert [one["program"] for one in records if one["event"] == "login"][0].startswith("ansible")


def test_a_password_under_direct_and_a_refusal_are_audited(lab):
    source, target, hosts = fleet(lab)
    direct = {**synchronize(source), "vars": {"broker_delegate": "direct"}}
    hostile = {**synchronize(source), **hostile_rsync(lab, "hostile", "$RSH target id")}
    results = play(lab, hosts, [direct, hostile])[1]
    assert [bool(result.get("failed")) for result in results] == [False, True]
    records = [one for one in lab.audit("target") if "source" in one]
    assert [(one["event"], one["source"]) for one in records] == [
        ("password_handed_over", "source"), ("refusal", "source")
    ]
    assert {one["account"] for one in records} == {f"{USER}@{target.address}:{target.port}"}
    assert TARGET_PASSWORD not in str(lab.audit())
