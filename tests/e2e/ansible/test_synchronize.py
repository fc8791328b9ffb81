"""Delegated synchronize under `broker with`, with no rule and no earlier login."""
import os
import shutil

import pytest
from copies import SYNC_SSH, assert_clean, copied, hostile_rsync, rule, synchronize, tools
from helpers import output
from lab import PASSWORD, USER
from lab.ansible import PROGRAMS, encrypt, fake_sudo, inventory_entry, run_play, write_vars_plugin
from lab.sshd import make_key
from lab.tools import RSYNC
from plays import (
    SHORT_TIMEOUT, SOURCE_PASSWORD, TARGET_PASSWORD, comparable, files_in, first_outlasts_timeout, fleet, play,
    source_saw_password, succeeded,
)

pytestmark = [pytest.mark.ansible, pytest.mark.variations]
each_ansible = pytest.mark.parametrize("program", PROGRAMS)


@each_ansible
def test_the_play_needs_nothing_but_its_vault(lab, program):
    bare = lab.host("source", password=SOURCE_PASSWORD, variables=tools(lab, "source", "rsync"))
    source, target, hosts = fleet(lab, bare)
    hosts["target"]["ansible_password"] = "{{ vaulted }}"
    flags = encrypt(lab, "group_vars/all", {"vaulted": TARGET_PASSWORD})
    result = run_play(lab, hosts, [synchronize(source)], *flags, on="target", program=program)
    assert "WARNING" not in output(result) + result.stderr
    assert copied(source, target) and not source_saw_password(lab)
    assert (source.connections(), target.connections()) == (1, 1)
    assert TARGET_PASSWORD not in lab.log()
    assert_clean(source)


@each_ansible
def test_results_and_files_equal_stocks(lab, program):
    source, target, hosts = fleet(lab)
    tree, there, back = source.home / "tree", target.home / "work", source.home / "back"
    (tree / "sub").mkdir(parents=True)
    for name in "a b", "it's é", "sub/deep":
        (tree / name).write_text(name)
    (tree / "link").symlink_to("a b")
    whole = {"src": f"{tree}/", "dest": "work/tree"}
    path = f"/bin:{os.path.dirname(RSYNC)}"
    tasks = [
        {**synchronize(source, **whole), "check_mode": True},
        {**synchronize(source, "ansible.posix.synchronize", **whole), "diff": True},
        synchronize(source, "ansible.builtin.synchronize", **whole),
        synchronize(source, "ansible.legacy.synchronize", src=f"{tree}/sub/", dest="~/work/old/", delete=True),
        {**synchronize(source, src=f"{tree}/{{{{ item }}}}", dest="work/{{ item }} $ 2"), "loop": ["a b", "it's é"]},
        synchronize(source, mode="pull", src="~/work/tree/[al]*", dest=f"{back}/", copy_links=True),
        synchronize(source, **{**whole, "dest": "work/linked"}, link_dest=[f"{there}/tree"]),
        synchronize(source, dest="work/tree/a b", rsync_opts=["-b", "--backup-dir", f"{there}/bak"]),
        synchronize(source, dest="work/made/x", rsync_path="mkdir -p work/made && rsync"),
        synchronize(
            source, dest="work/also/x", rsync_opts=["--rsync-path='mkdir work/also && rsync'", "-f'exclude x'"]
        ),
        synchronize(source, dest="work/protected one", rsync_opts=["-s", "--exclude", "-extra"]),
        {**synchronize(source, dest="work/protected two"), "environment": {"RSYNC_PROTECT_ARGS": "1"}},
        {**synchronize(source, dest="$LAB_FOLDER/by variable"), "environment": {"LAB_FOLDER": "work", "PATH": path}},
        {**synchronize(source, dest="work/absolute"), "vars": {"ansible_rsync_path": RSYNC}},
        {**synchronize(source, dest="work/by tilde", rsync_opts=["--compare-dest", "~/tree"]), "check_mode": True},
        synchronize(source, dest="work/spelt/", rsync_opts=["-R", "--no-i-d", "--partial-dir=a/../.p"]),
        synchronize(source, **{**whole, "dest": "work/relative"}, link_dest=[f"../../{target.name}/home/work/tree"]),
        synchronize(source, src=f"{source.home}/missing"),
        synchronize(source, dest="/no/such/folder/"),
        {"synchronize": {"src": f"{tree}/sub", "dest": "work/from the controller", "use_ssh_args": True}},
    ]

    def run(**options):
        for folder in there, back:
            shutil.rmtree(folder, ignore_errors=True)
        (there / "old").mkdir(parents=True)
        (there / "old/stale").touch()
        os.utime(there / "old", (0, 0))
        results = play(lab, hosts, tasks, program=program, **options)[1]
        assert [bool(result.get("failed")) for result in results] == [False] * 17 + [True, True, False], results
        return [comparable(result) for result in results], files_in(there, back)

    ours = run()
    assert not source_saw_password(lab) and (source.logins(), target.logins()) == (1, 1)
    assert lab.log().count("granted") == 20
    stock = run(prefix=[])
    assert source_saw_password(lab)
    for our_result, stock_result in zip(ours[0], stock[0]):
        assert our_result == stock_result, f"{our_result}\n{stock_result}"
    assert ours[1] == stock[1]


@each_ansible
@pytest.mark.sanitized
def test_the_target_has_a_route_of_its_own(lab, program):
    """Its user and port are only in ssh_config, where stock would fill in the source's."""
    source, target, hosts = fleet(lab)
    bastion = lab.key_host("bastion")
    lab.configure(f"Host hidden\n  HostName {target.address}\n  Port {target.port}\n  User {USER}")
    hosts["target"] = {"ansible_host": "hidden", "ansible_ssh_common_args": f"-F {lab.config} -J bastion"}
    (lab.folder / "typed").write_text(TARGET_PASSWORD)
    succeeded(play(lab, hosts, [synchronize(source)], "--connection-password-file", "typed", program=program)[1])
    assert copied(source, target) and not source_saw_password(lab)
    assert (bastion.logins(), target.logins()) == (1, 1)
    assert [held["via"] is not None for held in lab.status("target")["connections"]] == [True]


def test_dest_port_wins(lab):
    source, target, hosts = fleet(lab)
    hosts["target"]["ansible_port"] = 1
    succeeded(play(lab, hosts, [synchronize(source, dest_port=target.port)])[1])
    assert copied(source, target) and not source_saw_password(lab)


@pytest.mark.concurrent
def test_twenty_targets_at_twenty_forks_cost_one_login_each(lab):
    source = lab.host("source")
    targets = [lab.host(f"t{number}") for number in range(20)]
    (source.home / "artifact").write_bytes(os.urandom(500_000))
    hosts = {server.name: inventory_entry(server, ansible_password=PASSWORD) for server in (source, *targets)}
    output(run_play(lab, hosts, [synchronize(source)], "--forks", 20, on="t*"))
    assert all(copied(source, target) for target in targets)
    assert [server.logins() for server in (source, *targets)] == [1] * 21
    assert_clean(source)


def logins_at_a_full_source(lab, keywords, *flags, program=PROGRAMS[0]):
    """Sends six slow copies at once from a source that allows three sessions."""
    source = lab.host("source", MaxSessions=3)
    targets = [lab.key_host(f"t{number}") for number in range(6)]
    (source.home / "artifact").write_bytes(os.urandom(100_000))
    hosts = {target.name: inventory_entry(target) for target in targets}
    hosts["source"] = inventory_entry(source, ansible_password=PASSWORD)
    task = {**synchronize(source, private_key=str(lab.key()), rsync_path="sleep 1; rsync"), **keywords}
    how = {"program": program, "prefix": ["broker", "with", *flags], "env": {"ANSIBLE_PIPELINING": "0"}}
    output(run_play(lab, hosts, [task], "--forks", 6, on="t*", **how))
    assert all(copied(source, target) for target in targets)
    return source.logins()


@pytest.mark.parametrize("program, flags", [*((program, []) for program in PROGRAMS), (PROGRAMS[0], ["--fast"])])
def test_copies_and_their_clean_up_queue_at_a_full_source(lab, program, flags):
    """A waiting copy takes each slot that comes free, so Ansible's `rm` of its temporary folder finds none."""
    assert logins_at_a_full_source(lab, {}, *flags, program=program) == 1


@pytest.mark.parametrize("way", ["carry", "direct"])
def test_a_task_with_a_timeout_does_not_spend_it_in_the_queue(lab, way):
    assert logins_at_a_full_source(lab, {"timeout": 200, "vars": {"broker_delegate": way}}) > 1


@each_ansible
def test_become_outwaits_ansibles_timeout_at_a_full_source(lab, program):
    source, target, hosts = fleet(lab, lab.host("source", MaxSessions=3, variables=fake_sudo(lab, "sudo secret")))
    hosts["source"].update(ansible_password=PASSWORD, ansible_become_password="sudo secret")
    hosts["target2"] = hosts["target"]
    task = {**synchronize(source, rsync_path=f"{first_outlasts_timeout(lab)} && rsync"), "become": True}
    output(run_play(lab, hosts, [task], on="target*", program=program, env=SHORT_TIMEOUT))
    assert copied(source, target) and source.logins() == 1


@each_ansible
def test_a_copy_between_hosts_with_keys_stays_direct_unless_it_cannot_log_in(lab, program):
    source, target, hosts = fleet(lab, target=lab.key_host("target", PasswordAuthentication="yes"))
    del hosts["target"]["ansible_password"]
    own_key = make_key(source.home / "own_key")
    target.authorize(own_key)
    direct = synchronize(source, private_key=str(own_key))
    run, results = play(lab, hosts, [direct], program=program)
    succeeded(results)
    assert copied(source, target) and "granted" not in lab.log() and "WARNING" not in run.stderr
    assert "BatchMode" not in results[0]["cmd"]

    tasks = [synchronize(source, dest="keyless"), {**direct, "vars": {"broker_delegate": "Carry"}}]
    tasks += [{**synchronize(source), "vars": {"broker_delegate": way}} for way in ("direct", "sideways")]
    keyless, forced, forbidden, mistyped = play(lab, hosts, tasks, program=program, env={"ANSIBLE_PIPELINING": "0"})[1]
    assert "sshpass" not in succeeded([keyless, forced])[0]["cmd"] and copied(source, target, "keyless")
    assert "Permission denied" in forbidden["msg"] and "carry, direct or auto" in mistyped["msg"]
    assert lab.log().count("granted") == 2 and target.failed_passwords() == 0


@each_ansible
def test_a_copy_that_has_begun_is_not_run_again(lab, program):
    """Each fault reads like a failed login in one way or another."""
    source, target, hosts = fleet(lab, target=lab.key_host("target"))
    del hosts["target"]["ansible_password"]
    faults = {
        23: 'echo "open failed: Permission denied (13)" >&2; rsync "$@"; exit 23',
        127: "exec no-such-rsync",
        255: "kill -KILL $PPID",
    }
    tasks = [
        synchronize(source, private_key=str(lab.key()), rsync_path=f"exec {lab.script(f'fault-{status}', body)}")
        for status, body in faults.items()
    ]
    results = play(lab, hosts, tasks, program=program)[1]
    assert all(result["failed"] and "ssh-broker" not in result["msg"] + result["cmd"] for result in results), results
    assert results[0]["rc"] == 23 and target.logins() == len(faults) and "granted" not in lab.log()


def test_a_multiplexed_copy_is_not_run_again_either(lab):
    """Over a shared connection, ssh gives no sign that it has logged in."""
    source, target, hosts = fleet(lab, target=lab.key_host("target"))
    del hosts["target"]["ansible_password"]
    shell = f"{SYNC_SSH} -p {target.port} -i {lab.key()} -oControlMaster=auto -oControlPersist=60 -S {lab.folder}/m"
    shared = {"rsync_opts": [f"--rsh='{shell}'"]}
    fault = lab.script("fault", 'echo >>runs; kill -KILL $PPID')
    tasks = [synchronize(source, **shared), synchronize(source, **shared, rsync_path=f"exec {fault}")]
    first, second = play(lab, hosts, tasks)[1]
    assert succeeded([first]) and second["failed"] and "broker" not in second["msg"]
    assert (target.home / "runs").read_text() == "\n" and target.logins() == 1


def test_a_rule_has_a_copy_carried_that_could_go_directly(lab):
    source, target, hosts = fleet(lab, target=lab.key_host("target"))
    del hosts["target"]["ansible_password"]
    rule(lab, target.address, source=source.address)
    task = synchronize(source, private_key=str(lab.key()))
    succeeded(play(lab, hosts, [task, {**task, "vars": {"broker_delegate": "direct"}}])[1])
    assert copied(source, target) and lab.log().count("granted") == 1 and target.logins() == 2


def test_ansibles_own_retry_is_carried_again(lab):
    source, target, hosts = fleet(lab)
    dies_once = f'{RSYNC} "$@" && if mkdir tried; then kill -KILL 0; fi'
    hosts["target"]["ansible_rsync_path"] = str(lab.script("dies-once", dies_once))
    succeeded(play(lab, hosts, [synchronize(source)], env={"ANSIBLE_SSH_RETRIES": "1"})[1])
    assert lab.log().count("granted") == 2 and not source_saw_password(lab)


def test_a_remote_shell_of_the_tasks_own_cannot_prompt_either(lab):
    source, target, hosts = fleet(lab)
    del hosts["target"]["ansible_password"]
    lab.login("target", password=TARGET_PASSWORD)
    own_ssh = lab.script("own/ssh", f'exec {SYNC_SSH} -p {target.port} "$@"')
    task = synchronize(source, rsync_opts=[f"--rsh='{own_ssh} -4'"])
    (result,) = succeeded(play(lab, hosts, [task], env={"ANSIBLE_PIPELINING": "0"})[1])
    assert copied(source, target) and "BatchMode" not in result["cmd"] and target.connections() == 2


@pytest.mark.sanitized
def test_a_source_gets_one_copy_of_one_path_one_way(lab):
    source, target, hosts = fleet(lab)
    (target.home / "secret").write_text("secret")
    (target.home / "public").mkdir()
    (target.home / "public/link").symlink_to("../secret")
    rsync = f'{RSYNC} -e "$RSH"'
    pull = {"mode": "pull", "src": "public/", "dest": f"{source.home}/loot"}
    cases = [
        (f"{rsync} artifact t:elsewhere && {rsync} artifact t:second", {}, "rsync error"),
        (f"{rsync} t:secret loot", {}, "only for sending to copy"),
        (f"{rsync} -b --backup-dir=/tmp artifact t:copy", {}, "reaches outside"),
        (f"{rsync} artifact t:public/", pull, "only for fetching public/"),
        (f"{rsync} -rL t:public/ loot", pull, "-L reaches outside"),
        (f"{rsync} -r --remove-source-files t:public/ loot", pull, "reaches outside"),
        ("$RSH t touch proof", {}, "only rsync's server"),
        (f"{rsync} t:secret loot; exit 1", pull, ""),
        ("echo $RSH >unused; exit 1", {}, ""),
        (f"read RSH <unused; {rsync} artifact t:late", {}, "rsync error"),
    ]
    tasks = [
        {**synchronize(source, **more), **hostile_rsync(lab, f"hostile-{number}", body)}
        for number, (body, more, _) in enumerate(cases)
    ]
    tasks.append({**tasks[0], "check_mode": True})
    results = play(lab, hosts, tasks)[1]
    for result, words in zip(results, [case[2] for case in cases] + ["only for a dry run"], strict=True):
        assert result["failed"] and words in result["msg"], result
    assert sorted(os.listdir(target.home)) == ["copy", "public", "secret"]
    assert os.listdir(target.home / "public") == ["link"] and not (source.home / "loot").is_file()
    assert_clean(source)


@each_ansible
def test_with_one_setting_a_stall_fails_and_names_the_way_out(lab, program):
    source, target, hosts = fleet(lab)
    del hosts["target"]["ansible_password"]
    hosts["source"]["ansible_ssh_executable"] = str(lab.bin / "broker-ssh")
    (result,) = play(lab, hosts, [synchronize(source)], prefix=[], program=program, env={"ANSIBLE_PIPELINING": "0"})[1]
    assert result["failed"] and "`broker with`" in result["module_stderr"]
    assert_clean(source)


@each_ansible
def test_the_lines_for_ansible_cfg_are_enough(lab, program):
    source, target, hosts = fleet(lab)
    (lab.folder / "ansible.cfg").write_text(output(lab.broker("env", "--ansible-cfg")))
    from_here = {"synchronize": {"src": f"{source.home}/artifact", "dest": "second", "use_ssh_args": True}}
    succeeded(play(lab, hosts, [synchronize(source), from_here], prefix=[], program=program)[1])
    assert copied(source, target) and copied(source, target, "second")
    assert not source_saw_password(lab) and target.connections() == 1


@each_ansible
@pytest.mark.parametrize("named_by", ["ansible.cfg", "variable", "default"])
def test_the_users_own_vars_plugins_still_load(lab, program, named_by):
    folder = lab.folder / ("ansible/plugins/vars" if named_by == "default" else "mine")
    write_vars_plugin(folder)
    if named_by == "ansible.cfg":
        (lab.folder / "ansible.cfg").write_text("[defaults]\nvars_plugins = mine\n")
    env = {"ANSIBLE_VARS_PLUGINS": str(folder)} if named_by == "variable" else {}
    (result,) = play(lab, {"target": {}}, [{"debug": {"var": "mine"}}], env=env, program=program)[1]
    assert result["mine"] == "loaded"


@each_ansible
def test_facts_have_no_trace_of_a_rule_and_a_path_made_from_them_keeps_the_shims(lab, program):
    source, target, hosts = fleet(lab)
    rule(lab, target.address, source=source.address)
    push = {"command": f"rsync -e 'ssh -p {target.port}' artifact {target.address}:copy", "delegate_to": "source"}
    tasks = [
        {"ping": {}},
        {"gather_facts": {}, "delegate_to": "source", "module_defaults": {"setup": {"gather_subset": "!all"}}},
        {**push, "environment": {"PATH": "{{ ansible_facts.env.PATH }}:/opt/my tools"}},
    ]
    facts = str(succeeded(play(lab, hosts, tasks, program=program)[1])[1])
    assert "SSH_CONNECTION" in facts and ".ssh-broker-" not in facts and "SSH_BROKER" not in facts
    assert copied(source, target)
