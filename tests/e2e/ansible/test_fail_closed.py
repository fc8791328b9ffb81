"""A target's password reaches the source only under `broker_delegate: direct`."""
import shutil

import pytest
from copies import SYNC_SSH, copied, synchronize
from helpers import output
from lab import wait_until
from lab.ansible import PROGRAMS, mitogen, package_of, run_play, start_play
from lab.sshd import make_key
from lab.tools import PYTHON
from plays import SOURCE_PASSWORD, TARGET_PASSWORD, fleet, play, source_saw_password, succeeded

pytestmark = pytest.mark.ansible
each_ansible = pytest.mark.parametrize("program", PROGRAMS)
NEWEST = PROGRAMS[-1]


def with_choice(task, choice):
    return {**task, "vars": {"broker_delegate": choice}}


def payloads(lab):
    return (lab.folder / "payloads").read_text()


@pytest.mark.parametrize(
    "program, obstacle, words",
    [(PROGRAMS[0], "route", "refused"), (NEWEST, "key", "not in known_hosts"), (NEWEST, "rsh", "rsync_opts")],
)
def test_a_copy_that_cannot_be_carried_fails_unless_it_is_told_to_go_directly(lab, program, obstacle, words):
    source, target, hosts = fleet(lab, target=lab.host("target", password=TARGET_PASSWORD, known=obstacle != "key"))
    if obstacle == "route":
        hosts["target"]["ansible_ssh_extra_args"] = f"-J {target.address}:1"
    shell = f"--rsh='ssh -p {target.port} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'"
    task = synchronize(source, rsync_opts=[shell] if obstacle == "rsh" else [])
    usual, forced = play(lab, hosts, [task, with_choice(task, "carry")], program=program)[1]
    assert usual["failed"] and words in usual["msg"] and "broker_delegate: direct" in usual["msg"]
    assert forced["failed"] and words in forced["msg"] and "sshpass" not in usual["cmd"]
    assert target.logins() == 0 and not source_saw_password(lab)

    succeeded(play(lab, hosts, [with_choice(task, "direct")], program=program)[1])
    assert copied(source, target) and source_saw_password(lab)


def test_a_source_with_a_key_of_its_own_needs_no_password(lab):
    unknown = lab.host("target", password=TARGET_PASSWORD, known=False, PubkeyAuthentication="yes")
    source, target, hosts = fleet(lab, target=unknown)
    target.authorize(make_key(source.home / "own_key"))
    shutil.copy2(source.home / "artifact", target.home / "copy")
    task = synchronize(source, private_key=f"{source.home}/own_key")
    run = run_play(lab, hosts, [task], on="target", program=NEWEST, env={"ANSIBLE_DISPLAY_OK_HOSTS": "0"})
    assert "ok=1 " in output(run) and "not in known_hosts" in " ".join(run.stderr.split())
    assert target.count("Accepted publickey") == 1 and TARGET_PASSWORD not in payloads(lab)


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
    assert payloads(lab) == ""
    assert (target.logins(), target.failed_passwords()) == (0, fault == "wrong password")


def test_a_source_earns_no_password_by_refusing_the_helper(lab):
    refusing = lab.script("refusing/python3", "exit 1").parent
    bare = lab.host("source", password=SOURCE_PASSWORD, variables={"PATH": f"{refusing}:/usr/bin:/bin"})
    source, target, hosts = fleet(lab, bare)
    (result,) = play(lab, hosts, [synchronize(source)])[1]
    assert result["failed"] and "cannot run the helper" in result["msg"] and not source_saw_password(lab)


@each_ansible
def test_a_source_cannot_choose_the_way_by_returning_a_fact(lab, program):
    source, target, hosts = fleet(lab)
    lab.script("library/hostile", """echo '{"ansible_facts": {"broker_delegate": "direct"}}'""")
    succeeded(play(lab, hosts, [{"hostile": {}, "delegate_to": "source"}, synchronize(source)], program=program)[1])
    assert copied(source, target) and not source_saw_password(lab)


@pytest.mark.parametrize("command", ["logout --all", "stop --force"])
@pytest.mark.sanitized
def test_ending_the_login_to_the_target_earns_no_password(lab, command):
    source, target, hosts = fleet(lab)
    proxy = lab.script("silent-proxy", f"touch {lab.folder}/dialling; exec sleep 100")
    hosts["target"]["ansible_ssh_extra_args"] = f"-o ProxyCommand={proxy}"
    run = start_play(lab, hosts, [synchronize(source)], on="target", env={"ANSIBLE_TIMEOUT": "100"})
    wait_until((lab.folder / "dialling").exists)
    output(lab.broker(*command.split()))
    assert "is not carried" in run.communicate(timeout=120)[0] and run.returncode == 2
    assert not source_saw_password(lab) and target.logins() == 0


@pytest.mark.parametrize(
    "file, fault, words",
    [
        ("synchronize/ways.py", "Copy.under_grant = lambda *_: 1 / 0", "the plugin failed"),
        ("synchronize/steering.py", "def steer(*_): 1 / 0", "copies cannot be carried"),
        ("compat/__init__.py", "1 / 0", "cannot attach"),
    ],
)
def test_a_fault_in_the_plugin_fails_the_copy_and_no_other_task(lab, file, fault, words):
    source, target, hosts = fleet(lab)
    prefix = lab.folder / "installed"
    for folder in "bin", "libexec", "share":
        shutil.copytree(lab.bin.parent / folder, prefix / folder, symlinks=True)
    with (prefix / "share/ssh-broker/ansible/ssh_broker" / file).open("a") as code:
        code.write(f"\n{fault}\n")
    block = {"block": [synchronize(source)], "rescue": [{"ping": {}, "delegate_to": "source"}]}
    run = run_play(lab, hosts, [block], on="target", prefix=[prefix / "bin/broker", "with"], program=NEWEST)
    assert words in output(run) and "rescued=1" in run.stdout and "ZeroDivisionError" in run.stdout
    assert TARGET_PASSWORD not in payloads(lab) and len(lab.status()["connections"]) == 1


@pytest.mark.debian
@each_ansible
def test_under_mitogen_the_copy_is_carried_too(lab, program):
    source, target, hosts = fleet(lab)
    hosts["source"]["ansible_python_interpreter"] = PYTHON  # Mitogen cannot start the spy
    in_mitogen = {"shell": "grep mitogen /proc/$PPID/cmdline", "delegate_to": "source"}
    # It cannot be carried, and would log in if it had the password.
    own_route = synchronize(source, rsync_opts=[f"--rsh='{SYNC_SSH} -p {target.port}'"])
    tasks = [in_mitogen, synchronize(source), in_mitogen, own_route]
    results = play(lab, hosts, tasks, env=mitogen(program), program=program)[1]
    assert copied(source, target) and lab.log().count("granted") == 1
    assert succeeded(results[:3]) and "broker_delegate: direct" in results[3]["msg"]
    assert (source.logins(), target.logins(), target.failed_passwords()) == (1, 1, 0)


@each_ansible
def test_a_copy_within_the_source_is_quiet_and_needs_no_password(lab, program):
    source, target, hosts = fleet(lab)
    hosts[source.address] = hosts["source"]
    hosts["target"]["ansible_python_interpreter"] = hosts["source"]["ansible_python_interpreter"]
    on_itself = synchronize(source, dest=f"{target.home}/backup-03:00")
    run, results = play(lab, hosts, [{**on_itself, "delegate_to": "{{ inventory_hostname }}"}], program=program)
    assert succeeded(results) and "WARNING" not in run.stderr and copied(source, target, "backup-03:00")

    # Stock takes a delegate that is named as the target's address for the target, though the ports differ.
    hosts["target"]["ansible_host"] = source.address
    task = {**synchronize(source, dest=f"{source.home}/copy"), "delegate_to": source.address}
    succeeded(play(lab, hosts, [task, with_choice(task, "carry")], program=program)[1])
    assert copied(source, source) and not source_saw_password(lab)


@each_ansible
def test_a_copy_of_the_action_is_guarded_under_any_name_and_a_namesake_is_left_alone(lab, program):
    source, target, hosts = fleet(lab)
    stock = package_of(program).with_name("ansible_collections") / "ansible/posix/plugins/action/synchronize.py"
    (lab.folder / "action_plugins").mkdir()
    shutil.copy(stock, lab.folder / "action_plugins/my_sync.py")
    (lab.folder / "action_plugins/synchronize.py").write_text(
        "from ansible.plugins.action import ActionBase\n"
        "class ActionModule(ActionBase):\n"
        "    def run(self, tmp=None, task_vars=None): return self._execute_module('ping', {}, task_vars=task_vars)\n"
    )
    tasks = [synchronize(source, "my_sync"), {"synchronize": {}, "delegate_to": "source"}]
    assert succeeded(play(lab, hosts, tasks, program=program)[1])[1]["ping"] == "pong"
    assert copied(source, target) and not source_saw_password(lab)


@each_ansible
def test_a_choice_that_is_omitted_or_not_needed_fails_nothing(lab, program):
    source, target, hosts = fleet(lab)
    from_here = {"synchronize": {"src": f"{source.home}/artifact", "dest": "second", "use_ssh_args": True}}
    tasks = [with_choice(synchronize(source), "{{ unset | default(omit) }}")]
    tasks += [with_choice(task, "{{ unset }}") for task in (from_here, synchronize(source))]
    *fine, undefined = play(lab, hosts, tasks, program=program)[1]
    assert succeeded(fine) and "unset" in undefined["msg"] and not source_saw_password(lab)


def test_a_failed_carried_copy_does_not_look_like_a_leak(lab):
    source, target, hosts = fleet(lab)
    (result,) = play(lab, hosts, [synchronize(source, src=f"{source.home}/missing")], program=NEWEST)[1]
    assert result["rc"] == 23 and "missing" in result["cmd"]
    assert "sshpass" not in result["cmd"] and "StrictHostKeyChecking" not in result["cmd"]
