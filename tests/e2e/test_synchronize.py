"""Delegated synchronize under `broker with`, with no rule and no earlier login."""
import os
import shutil

import pytest
from delegation import SYNC_SSH, assert_clean, copied, rule, synchronize, tools
from helpers import output
from lab import PASSWORD, USER
from lab.ansible import PROGRAMS, encrypt, fake_sudo, inventory_entry, run_play
from lab.sshd import make_key
from lab.tools import RSYNC
from plays import (
    FIRST_OUTLASTS_TIMEOUT, SHORT_TIMEOUT, SOURCE_PASSWORD, TARGET_PASSWORD, comparable, files_in, fleet, play,
    source_saw_password, succeeded,
)

pytestmark = pytest.mark.ansible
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
        assert [bool(result.get("failed")) for result in results] == [False] * 14 + [True, True, False], results
        return [comparable(result) for result in results], files_in(there, back)

    ours = run()
    assert not source_saw_password(lab) and (source.logins(), target.logins()) == (1, 1)
    assert lab.log().count("granted") == 17
    stock = run(prefix=[])
    assert source_saw_password(lab)
    for our_result, stock_result in zip(ours[0], stock[0]):
        assert our_result == stock_result, f"{our_result}\n{stock_result}"
    assert ours[1] == stock[1]


@each_ansible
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
    task = {**synchronize(source, rsync_path=f"{FIRST_OUTLASTS_TIMEOUT}; rsync"), "become": True}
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


def test_a_rule_has_a_copy_carried_that_could_go_directly(lab):
    source, target, hosts = fleet(lab, target=lab.key_host("target"))
    del hosts["target"]["ansible_password"]
    rule(lab, target.address, source=source.address)
    task = synchronize(source, private_key=str(lab.key()))
    succeeded(play(lab, hosts, [task, {**task, "vars": {"broker_delegate": "direct"}}])[1])
    assert copied(source, target) and lab.log().count("granted") == 1 and target.logins() == 2


@pytest.mark.parametrize(
    "obstacle, words", [("route", "refused"), ("key", "not in known_hosts"), ("rsh", "rsync_opts")]
)
def test_where_the_broker_cannot_go_it_is_stock_with_a_warning(lab, obstacle, words):
    source, target, hosts = fleet(lab, target=lab.host("target", password=TARGET_PASSWORD, known=obstacle != "key"))
    if obstacle == "route":
        hosts["target"]["ansible_ssh_extra_args"] = f"-J {target.address}:1"
    shell = f"--rsh='ssh -p {target.port} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'"
    task = synchronize(source, rsync_opts=[shell] if obstacle == "rsh" else [])
    forced = play(lab, hosts, [{**task, "vars": {"broker_delegate": "carry"}}])[1][0]
    assert forced["failed"] and words in forced["msg"] and (lab.folder / "payloads").read_text() == ""
    shutil.copy2(source.home / "artifact", target.home / "copy")
    run = run_play(lab, hosts, [task], on="target", program=PROGRAMS[-1], env={"ANSIBLE_DISPLAY_OK_HOSTS": "0"})
    assert "ok=1 " in output(run)
    warning = " ".join(run.stderr.split())
    assert words in warning and "the password of target goes to source" in warning
    assert target.logins() == 1 and source_saw_password(lab)


@pytest.mark.parametrize("fault", ["changed key", "changed key, unchecked", "wrong password"])
def test_a_suspect_target_fails_the_task(lab, fault):
    source, target, hosts = fleet(lab, target=lab.host("target", password=TARGET_PASSWORD, known="key" not in fault))
    if "key" in fault:
        with lab.known_hosts.open("a") as file:
            file.write(source.known_hosts_line(f"[{target.address}]:{target.port}"))
    else:
        hosts["target"]["ansible_password"] = "stale"
    env = {"ANSIBLE_HOST_KEY_CHECKING": str("unchecked" not in fault)}
    (result,) = play(lab, hosts, [synchronize(source)], env=env)[1]
    assert result["failed"] and ("changed" if "key" in fault else "permission denied") in result["msg"].lower()
    assert (lab.folder / "payloads").read_text() == ""
    assert (target.logins(), target.failed_passwords()) == (0, fault == "wrong password")


def test_a_source_earns_no_password_by_refusing_the_shims(lab):
    source, target, hosts = fleet(lab, lab.host("source", password=SOURCE_PASSWORD, variables=tools(lab, "source")))
    (lab.folder / "source-bin/mkfifo").unlink()
    (result,) = play(lab, hosts, [synchronize(source)])[1]
    assert result["failed"] and "broker_delegate: direct" in result["msg"]
    assert (lab.folder / "payloads").read_text() == ""


@each_ansible
def test_a_source_cannot_choose_the_way_by_returning_a_fact(lab, program):
    source, target, hosts = fleet(lab)
    lab.script("library/hostile", """echo '{"ansible_facts": {"broker_delegate": "direct"}}'""")
    succeeded(play(lab, hosts, [{"hostile": {}, "delegate_to": "source"}, synchronize(source)], program=program)[1])
    assert copied(source, target) and not source_saw_password(lab)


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


def test_a_source_gets_one_copy_of_one_path_one_way(lab):
    source, target, hosts = fleet(lab)
    (target.home / "secret").write_text("secret")
    (target.home / "public").mkdir()
    (target.home / "public/link").symlink_to("../secret")
    rsync = f'{RSYNC} -e "${{PATH%%:*}}/carry"'
    pull = {"mode": "pull", "src": "public/", "dest": f"{source.home}/loot"}
    cases = [
        (f"{rsync} artifact t:elsewhere && {rsync} artifact t:second", {}, "has been used"),
        (f"{rsync} t:secret loot", {}, "only for sending to copy"),
        (f"{rsync} -b --backup-dir=/tmp artifact t:copy", {}, "reaches outside"),
        (f"{rsync} artifact t:public/", pull, "only for fetching public/"),
        (f"{rsync} -rL t:public/ loot", pull, "-L reaches outside"),
        (f"{rsync} -r --remove-source-files t:public/ loot", pull, "reaches outside"),
        ('"${PATH%%:*}/carry" t touch proof', {}, "only rsync's server"),
        (f"{rsync} t:secret loot; exit 1", pull, ""),
        ("echo $SSH_BROKER_GRANT >unused; exit 1", {}, ""),
        (f"read SSH_BROKER_GRANT <unused; {rsync} artifact t:late", {}, "has ended"),
    ]
    tasks = [
        {**synchronize(source, **more), "vars": {"ansible_rsync_path": str(lab.script(f"hostile-{number}", body))}}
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
    folder.mkdir(parents=True)
    (folder / "mine.py").write_text(
        "from ansible.plugins.vars import BaseVarsPlugin\n"
        "class VarsModule(BaseVarsPlugin):\n"
        "    def get_vars(self, *_, **__): return {'mine': 'loaded'}\n"
    )
    if named_by == "ansible.cfg":
        (lab.folder / "ansible.cfg").write_text("[defaults]\nvars_plugins = mine\n")
    env = {"ANSIBLE_VARS_PLUGINS": str(folder)} if named_by == "variable" else {}
    (result,) = play(lab, {"target": {}}, [{"debug": {"var": "mine"}}], env=env, program=program)[1]
    assert result["mine"] == "loaded"


def test_where_it_cannot_attach_it_warns_once_and_steps_aside(lab):
    source, target, hosts = fleet(lab)
    (lab.folder / "site").mkdir()
    (lab.folder / "site/sitecustomize.py").write_text(
        "import sys\n"
        "if sys.orig_argv[1].endswith('ansible-playbook'):\n"
        "    from ansible.executor.task_executor import TaskExecutor as owner\n"
        "    stock = owner._get_connection\n"
        "    owner._get_connection = lambda self, *renamed: stock(self, *renamed)\n"
    )
    run, results = play(lab, hosts, [synchronize(source)] * 2, env={"PYTHONPATH": str(lab.folder / "site")})
    assert len(succeeded(results)) == 2 and run.stderr.count("cannot attach") == 1
    assert copied(source, target) and "granted" not in lab.log()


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
