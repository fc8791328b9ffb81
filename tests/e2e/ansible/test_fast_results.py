"""`--fast` gives the results and leaves the files that the ordinary way does."""
import json
import shutil

import pytest
import wide_play
from lab import PASSWORD, wait_until
from lab.accounts import AccountHost
from lab.ansible import PROGRAMS, inventory_entry, run_play
from results import comparable, files_in

pytestmark = [pytest.mark.ansible, pytest.mark.root]

FAST = ["broker", "with", "--fast"]
# A traceback has the frames of whatever ran the module.
CRASH_OUTPUT = "module_stdout", "module_stderr", "exception"


def account_entry(server):
    secrets = {"ansible_password": PASSWORD, "ansible_become_password": PASSWORD}
    return inventory_entry(server, ansible_user="deploy", ansible_remote_tmp="~/.ansible/tmp", **secrets)


def results_of(lab, server, tasks, **options):
    tasks = [task if "meta" in task else {**task, "ignore_errors": True} for task in tasks]
    env = {"ANSIBLE_STDOUT_CALLBACK": "ansible.posix.json"}
    run = run_play(lab, {"host": account_entry(server)}, tasks, env=env, timeout=900, **options)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr
    report = json.loads(run.stdout[run.stdout.index("{"):])
    return [task["hosts"]["host"] for task in report["plays"][0]["tasks"]]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_wide_play_has_the_same_results_and_files(lab, program):
    server = AccountHost(lab, "host", PASSWORD)
    wide_play.write_sources(lab.folder)
    work = server.home_of("deploy") / "work"
    tasks = [{"shell": f"mkdir {work}; cd {work}; touch limits fstab"}, *wide_play.tasks(work)]
    assert len({next(iter(task)) for task in tasks} - set(wide_play.MODULES)) >= 40
    outcomes, sessions = [], []
    for prefix in FAST[:2], FAST:
        before = server.count("Starting session")
        results = results_of(lab, server, tasks, prefix=prefix, program=program)
        wait_until(lambda: not list(server.home.rglob("async_wrapper.py")), "the async job to tidy up")
        outcomes.append((comparable(results, CRASH_OUTPUT), files_in(server.home, server.tmp)))
        sessions.append(server.count("Starting session") - before)
        for path in [*server.home.glob("*/*"), *server.tmp.iterdir(), lab.folder / "fetched"]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for task, ordinary, fast, whole in zip(tasks, outcomes[0][0], outcomes[1][0], results, strict=True):
        assert fast == ordinary, f"{task}\n{whole.get('module_stderr')}"
    assert outcomes[1][1] == outcomes[0][1]
    assert sum(bool(result.get("failed")) for result in results) < 12
    assert "first" in [result.get("found") for result in results]
    assert sessions[1] * 5 < sessions[0]
    assert server.logins() == 3  # each run's wait_for_connection resets the connection


@pytest.mark.parametrize("program", PROGRAMS)
def test_sudo_is_asked_once_and_again_after_a_change_of_accounts(lab, program):
    server = AccountHost(lab, "host", PASSWORD)
    groups = {"command": "id -Gn", "become": True}
    tasks = [groups, groups, {"shell": "echo extra:x:7777:root >>/etc/group", "become": True}, groups]
    results = results_of(lab, server, tasks, prefix=FAST, program=program)
    assert [result["stdout"] for result in results] == ["root", "root", "", "root extra"]
    assert server.sudo_log().count("COMMAND=") == 2


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_log_values_stay_out_of_sudos_record_of_its_input(lab, program):
    record = lab.folder / "record"
    sudoers = f"Defaults log_input, !compress_io, iolog_dir={record}\ndeploy ALL=(ALL) ALL"
    server = AccountHost(lab, "host", PASSWORD, sudoers)
    copies = [{"copy": {"content": word, "dest": f"~/{word}"}, "become": True} for word in ("hay", "needle")]
    own_copy = {"copy": {"content": "needle", "dest": "own"}, "no_log": True}
    results_of(lab, server, [copies[0], {**copies[1], "no_log": True}, own_copy], prefix=FAST, program=program)
    recorded = b"".join(path.read_bytes() for path in record.rglob("stdin"))
    assert b"hay" in recorded and b"needle" not in recorded
    assert (server.home_of("root") / "needle").read_text() == (server.home_of("deploy") / "own").read_text()


def test_a_wrong_sudo_password_is_tried_once(lab):
    server = AccountHost(lab, "host", PASSWORD)
    task = {"ping": {}, "become": True, "vars": {"ansible_become_password": "wrong"}}
    assert "Incorrect sudo password" in results_of(lab, server, [task], prefix=FAST)[0]["msg"]
    wait_until(lambda: (server.folder / "sudo.log").exists())
    assert server.sudo_log().count("1 incorrect password attempt") == 1


@pytest.mark.parametrize("program", PROGRAMS)
def test_requiretty_and_su_go_the_ordinary_way(lab, program):
    server = AccountHost(lab, "host", PASSWORD, sudoers="Defaults requiretty\ndeploy ALL=(ALL) ALL")
    counted = {"shell": "echo ran >>~/count; id -un", "become": True}
    copy = {"copy": {"content": "x", "dest": "~/copied"}, "become": True}
    results = results_of(lab, server, [counted, copy, {**counted, "become_method": "su", "become_user": "deploy"}],
                         prefix=FAST, program=program)
    assert [result.get("stdout", "").strip() for result in results] == ["root", "", "deploy"]
    assert [(server.home_of(user) / "count").read_text() for user in ("root", "deploy")] == ["ran\n"] * 2
    assert (server.home_of("root") / "copied").exists()


def test_a_become_user_who_cannot_enter_the_login_home_keeps_a_worker(lab):
    server = AccountHost(lab, "host", PASSWORD)
    server.home_of("deploy").chmod(0o700)
    results_of(lab, server, [{"ping": {}, "become": True, "become_user": "app"}] * 4, prefix=FAST)
    assert server.sudo_log().count("COMMAND=") == 1
