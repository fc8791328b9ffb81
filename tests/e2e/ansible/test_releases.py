"""The plugin on each release of Ansible, and on copies that are changed as a later release might be."""
import re
import shutil
from pathlib import Path

import pytest
from copies import copied, synchronize
from helpers import output
from lab.ansible import BETWEEN, PROGRAMS, package_of, release_of, write_inventory, write_vars_plugin
from lab.tools import PATH
from plays import NOTE_WORKER, TARGET_PASSWORD, fleet, play, source_saw_password, succeeded, workers_of

pytestmark = pytest.mark.ansible

FAST = ["broker", "with", "--fast"]
NEWEST = PROGRAMS[-1]


def doctor(lab, program, **env):
    """The features that it says work, and its whole report."""
    report = output(lab.broker("doctor", env={"PATH": f"{Path(program).parent}:{PATH}", **env}))
    return re.findall(f"with ansible-core {release_of(program)} these work: (.*)", report)[0].split(", "), report


@pytest.mark.parametrize("program", [*PROGRAMS[:-1], *BETWEEN, pytest.param(NEWEST, marks=pytest.mark.sanitized)])
def test_every_feature_works(lab, program):
    source, target, hosts = fleet(lab)
    env = {**write_inventory(lab, hosts), "PATH": f"{Path(program).parent}:{PATH}"}
    assert len(output(lab.broker("login", "--inventory", "inventory.json", env=env)).splitlines()) == 2
    write_vars_plugin(lab.folder / "ansible/plugins/vars")
    tasks = [NOTE_WORKER, synchronize(source), NOTE_WORKER, {"debug": {"var": "mine"}}]
    run, results = play(lab, hosts, tasks, prefix=FAST, program=program)
    assert succeeded(results)[-1]["mine"] == "loaded" and "ssh-broker" not in run.stderr
    assert len(set(workers_of(target))) == 1
    assert copied(source, target) and lab.log().count("granted") == 1 and not source_saw_password(lab)
    assert (source.logins(), target.logins()) == (1, 1)
    features = ["plays", "inventory names", "login --inventory", "copies between hosts", "--fast"]
    assert doctor(lab, program)[0] == features


def changed_ansible(lab, pattern, replacement):
    """The variables for a copy of the newest Ansible and its ansible.posix, with that change all through them."""
    package, site = package_of(NEWEST), lab.folder / "site"
    for folder in "ansible", "ansible_collections/ansible/posix":
        shutil.copytree(package.parent / folder, site / folder)
    changes = 0
    for path in site.rglob("*.py"):
        text, count = re.subn(pattern, replacement, path.read_text())
        if count:
            path.write_text(text)
        changes += count
    assert changes
    return {"PYTHONPATH": str(site)}


@pytest.mark.parametrize(
    "names, lost",
    [
        ("_get_connection|_set_connection_options|_low_level_execute_command|_templar|TaskExecutor", []),
        ("_execute_module", ["copies between hosts", "--fast"]),
        ("_build_command", ["login --inventory", "copies between hosts", "--fast"]),
        ("_shell|_%s(?=' % plugin_type)", ["inventory names", "copies between hosts", "--fast"]),
        ("_connection|_make_tmp_path", ["copies between hosts", "--fast"]),
        ("update_vars", ["copies between hosts", "--fast"]),
    ],
)
def test_a_renamed_private_name_costs_only_its_features(lab, names, lost):
    source, target, hosts = fleet(lab)
    env = changed_ansible(lab, rf"\b({names})\b", r"\1_next")
    check_play(lab, source, target, hosts, env, lost)


def test_a_new_form_of_wrapper_turns_fast_off_aloud(lab):
    source, target, hosts = fleet(lab)
    env = changed_ansible(lab, r"\{key\}=\{value!r\},|ZIPDATA = (\S+)", lambda one: in_brackets(one[1]))
    check_play(lab, source, target, hosts, env, ["--fast"])


def in_brackets(value):
    return f"ZIPDATA = ({value})" if value else "{key}=({value!r}),"


def check_play(lab, source, target, hosts, env, lost):
    tasks = [NOTE_WORKER, NOTE_WORKER, synchronize(source), synchronize(source)]
    run, results = play(lab, hosts, tasks, prefix=FAST, program=NEWEST, env={**env, "ANSIBLE_PIPELINING": None})
    assert succeeded(results[:2]) and target.logins() == 1 and lab.status()["connections"]
    assert TARGET_PASSWORD not in (lab.folder / "payloads").read_text()
    assert len(set(workers_of(target))) == (2 if "--fast" in lost else 1)
    if "copies between hosts" in lost:
        assert all(result["failed"] and "broker_delegate: direct" in result["msg"] for result in results[2:])
    else:
        assert succeeded(results) and copied(source, target)
    warned = re.findall(f"ssh-broker: (.*?) cannot work with ansible-core {release_of(NEWEST)}", run.stderr)
    assert sorted(warned) == sorted(set(lost) - {"login --inventory"})
    assert re.findall("plugin +(.*?) cannot work with", doctor(lab, NEWEST, **env)[1]) == lost
