"""The life of `--fast`'s workers."""
import os
import signal
from datetime import datetime, timedelta

import pytest
from copies import synchronize
from helpers import output
from lab import PASSWORD, wait_until
from lab.ansible import PROGRAMS, inventory_entry, run_play, start_play
from lab.processes import command_line, marked, send_signal
from lab.tools import PYTHON
from plays import NOTE_WORKER, fleet, play, source_saw_password, succeeded, workers_of

pytestmark = pytest.mark.ansible

FAST = ["broker", "with", "--fast"]


def run_fast(lab, server, tasks, *flags, names=("host",), **options):
    hosts = {name: inventory_entry(server) for name in names}
    return run_play(lab, hosts, tasks, *flags, prefix=FAST, **options)


def start_fast(lab, server, tasks):
    return start_play(lab, {"host": inventory_entry(server)}, tasks, prefix=FAST)


def assert_nothing_left(lab, server):
    wait_until(lambda: not lab.channels(), "the sessions to end")
    traces = "ssh_broker.fast.hub", "sys.stdin.buffer", "sleep 600"
    wait_until(lambda: not [pid for pid in marked(lab.mark) if any(word in command_line(pid) for word in traces)])
    assert [path.name for path in server.tmp.rglob("*")] in (["ansible"], [])


@pytest.mark.parametrize("program", PROGRAMS)
def test_one_worker_serves_a_run_and_leaves_nothing(lab, program):
    server = lab.host()
    copies = [{"copy": {"content": str(number), "dest": f"{server.home}/copy"}} for number in range(3)]
    changing = [{**NOTE_WORKER, "environment": {"NUMBER": number}} for number in range(3)]
    hosts = {"host": inventory_entry(server, ansible_password=PASSWORD)}
    output(run_play(lab, hosts, [*copies, *changing], prefix=FAST, program=program))
    assert len(set(workers_of(server))) == 1 and (server.home / "copy").read_text() == "2"
    assert (server.count("Starting session"), server.logins()) == (2, 1)
    assert_nothing_left(lab, server)


@pytest.mark.parametrize(
    "prefix, env", [(FAST[:2], {"BROKER_FAST": "yes"}), (FAST, {"ANSIBLE_PIPELINING": "False"})]
)
def test_there_is_no_worker_without_the_flag_or_with_pipelining_off(lab, prefix, env):
    server = lab.key_host()
    output(run_play(lab, {"host": inventory_entry(server)}, [NOTE_WORKER] * 2, prefix=prefix, env=env))
    assert len(set(workers_of(server))) == 2


def test_env_switches_it_on_too(lab):
    server = lab.key_host()
    prefix = ["sh", "-c", f'eval "$({lab.bin}/broker env --fast)"; exec "$@"', "sh"]
    output(run_play(lab, {"host": inventory_entry(server)}, [NOTE_WORKER] * 2, prefix=prefix))
    assert len(set(workers_of(server))) == 1


@pytest.mark.parametrize("event", ["reset", "cut", "stop", "kill"])
def test_a_worker_is_replaced_between_tasks(lab, event):
    server = lab.key_host()
    ends = {
        "cut": f"{lab.bin}/broker logout --all",
        "stop": f"{lab.bin}/broker stop",
        "kill": f"kill -9 $(cat {server.home}/workers)",
    }
    between = {"shell": ends.get(event), "delegate_to": "localhost"} if event in ends else {"meta": "reset_connection"}
    output(run_fast(lab, server, [NOTE_WORKER, between, NOTE_WORKER, NOTE_WORKER]))
    first, second, third = workers_of(server)
    assert first != second == third
    assert_nothing_left(lab, server)


def test_a_task_whose_connection_is_cut_is_not_run_again(lab):
    server = lab.key_host()
    run = start_fast(lab, server, [{"shell": "echo ran >>count; sleep 600"}])
    wait_until((server.home / "count").exists)
    assert [channel["kind"] for channel in lab.channels()] == ["worker"]
    output(lab.broker("logout", "--all"))
    assert "may have run" in run.communicate(timeout=60)[0] and run.returncode == 4
    assert (server.home / "count").read_text() == "ran\n"
    wait_until(lambda: not [pid for pid in marked(lab.mark) if "sleep 600" in command_line(pid)], "the task to end")


@pytest.mark.parametrize("whom", ["process", "group"])
def test_workers_and_their_tasks_end_when_ansible_is_killed(lab, whom):
    server = lab.key_host()
    run = start_fast(lab, server, [{"shell": "touch started; sleep 600"}])
    wait_until((server.home / "started").exists)
    send_signal([run.pid]) if whom == "process" else os.killpg(run.pid, signal.SIGKILL)
    assert_nothing_left(lab, server)


@pytest.mark.parametrize("ending", ["timeout", "kill"])
@pytest.mark.sanitized
def test_a_task_can_be_cancelled_after_the_daemon_has_asked_for_its_slot(lab, ending):
    server = lab.key_host(MaxSessions=1)
    run = start_fast(lab, server, [{"shell": "touch started; sleep 600", "timeout": 8 if ending == "timeout" else 0}])
    wait_until((server.home / "started").exists)
    output(lab.ssh("host", "true"))
    if ending == "kill":
        send_signal([run.pid])
    run.wait(60)
    assert_nothing_left(lab, server)


def test_a_cancelled_task_is_signalled_once_and_so_can_clean_up(lab):
    server = lab.key_host()
    script = "trap 'echo hup >>signals' HUP; touch started; while :; do sleep 0.1; done"
    stubborn = f"import os, signal\nsignal.signal(signal.SIGHUP, lambda *_: None)\nos.system({script!r})\n"
    (lab.folder / "library").mkdir()
    (lab.folder / "library/stubborn.py").write_text("from ansible.module_utils.basic import AnsibleModule\n" + stubborn)
    run = start_fast(lab, server, [{"stubborn": {}}])
    wait_until((server.home / "started").exists)
    os.killpg(run.pid, signal.SIGKILL)
    wait_until(lambda: not [pid for pid in marked(lab.mark) if "trap " in command_line(pid)], "the task to be killed")
    assert (server.home / "signals").read_text() == "hup\n"


@pytest.mark.parametrize("pipelining", [{}, {"ANSIBLE_PIPELINING": "True"}])
def test_a_task_ends_when_its_worker_is_killed(lab, pipelining):
    server = lab.key_host()
    tasks = [{"shell": "kill -9 $(ps -o ppid= -p $PPID); sleep 600"}]
    assert run_fast(lab, server, tasks, env=pipelining).returncode == 4
    assert_nothing_left(lab, server)


def test_a_task_ends_when_the_hub_is_killed(lab):
    server = lab.key_host()
    run = start_fast(lab, server, [{"shell": "touch started; sleep 600"}])
    wait_until((server.home / "started").exists)
    send_signal([pid for pid in marked(lab.mark) if "ssh_broker.fast.hub" in command_line(pid)])
    assert run.wait(60) == 4
    assert_nothing_left(lab, server)


def test_a_host_whose_clock_says_1970(lab):
    (lab.folder / "sitecustomize.py").write_text("import time\nreal = time.time\ntime.time = lambda: real() % 86400\n")
    server = lab.key_host(variables={"PYTHONPATH": str(lab.folder)})
    (lab.folder / "tree").mkdir()
    for number in range(12):
        (lab.folder / f"tree/{number}").write_text("x")
    output(run_fast(lab, server, [NOTE_WORKER, *[{"copy": {"src": "tree/", "dest": f"{server.home}/tree"}}] * 2]))
    assert len(workers_of(server)) == 1 and len(list(server.home.glob("tree/*"))) == 12


def test_an_interpreter_that_is_a_script_runs_for_each_task(lab):
    server = lab.key_host()
    wrapper = lab.script("python", f'WORD=old exec {PYTHON} "$@"')
    note = {"shell": "echo $WORD >>workers"}
    hosts = {"host": inventory_entry(server, ansible_python_interpreter=str(wrapper))}
    output(run_play(lab, hosts, [note, {"command": f"sed -i s/old/new/ {wrapper}"}, note], prefix=FAST))
    assert workers_of(server) == ["old", "new"]


def test_tasks_run_side_by_side_and_a_timeout_cancels_one(lab):
    server = lab.key_host()
    meet = {"shell": "touch {{ inventory_hostname }}; until [ -e a -a -e b -a -e c ]; do sleep 0.05; done"}
    stuck = {"shell": "echo $$ $PPID >>stuck; sleep 600", "timeout": 1, "ignore_errors": True}
    gone = {"shell": "while ps -p $(xargs <stuck | tr ' ' ,); do sleep 0.05; done", "run_once": True}
    output(run_fast(lab, server, [meet, stuck, gone, NOTE_WORKER], names="abc"))
    assert len(set(workers_of(server))) == 1
    assert_nothing_left(lab, server)


@pytest.mark.concurrent
@pytest.mark.parametrize("sessions", [1, 2])
def test_workers_make_room_within_max_sessions(lab, sessions):
    server = lab.key_host(MaxSessions=sessions)
    varied = [{**NOTE_WORKER, "environment": {"PYTHONHASHSEED": number}} for number in range(3)]
    output(run_fast(lab, server, [*varied, {"raw": "true"}, {"copy": {"content": "x", "dest": "copy"}}, *varied]))
    assert len(workers_of(server)) == 6 and server.logins() == 1
    assert_nothing_left(lab, server)


def test_no_log_values_reach_no_log(lab):
    server = lab.key_host()
    task = {"shell": "true needle", "environment": {"TOKEN": "needle", "PYTHON_TOKEN": "needle"}, "no_log": True}
    status = {"command": f"{lab.bin}/broker status --commands", "delegate_to": "localhost"}
    run = run_fast(lab, server, [task, {"ping": {}}, status], "-vvvv", env={"ANSIBLE_LOG_PATH": "ansible.log"})
    assert "worker" in output(run)
    assert "needle" not in run.stdout + run.stderr + lab.log() + server.log() + (lab.folder / "ansible.log").read_text()


def test_an_interpreter_that_cannot_be_a_worker_runs_modules_the_ordinary_way(lab):
    server = lab.key_host()
    picky = lab.script("picky", f'[ "$1" != -c ] && exec {PYTHON} "$@"')
    hosts = {"host": inventory_entry(server, ansible_python_interpreter=str(picky))}
    output(run_play(lab, hosts, [NOTE_WORKER, {"copy": {"content": "x", "dest": "copy"}}, NOTE_WORKER], prefix=FAST))
    assert len(set(workers_of(server))) == 2 and (server.home / "copy").read_text() == "x"
    assert_nothing_left(lab, server)


@pytest.mark.parametrize("program", PROGRAMS)
def test_delegated_synchronize_works_under_it(lab, program):
    source, target, hosts = fleet(lab)
    tasks = [{"ping": {}, "delegate_to": "source"}, {"ping": {}}, synchronize(source), {"stat": {"path": "copy"}}]
    results = succeeded(play(lab, hosts, tasks, prefix=FAST, program=program)[1])
    assert results[-1]["stat"]["size"] == 1_000_000 and not source_saw_password(lab)
    assert (source.logins(), target.logins()) == (1, 1)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_folders_next_stat_travels_with_the_module_before_it(lab, program):
    server = lab.key_host()
    (lab.folder / "files/tree").mkdir(parents=True)
    for number in range(4):
        (lab.folder / f"files/tree/{number}").write_text(str(number))
    result = run_fast(lab, server, [{"copy": {"src": "tree", "dest": str(server.home)}}], program=program)
    assert "WARNING" not in output(result) + result.stderr and len(list(server.home.glob("tree/*"))) == 4
    ran = [one for one in lab.audit() if one["event"] == "task"]
    assert [one["module"] for one in ran] == ["stat", "copy"] * 4 and {one["result"] for one in ran} == {"ok"}
    for copy, stat in zip(ran[1::2], ran[2::2]):
        sent = [datetime.fromisoformat(one["time"].rstrip("Z")) for one in (copy, stat)]
        assert sent[1] <= sent[0] + timedelta(milliseconds=copy["duration_ms"])
