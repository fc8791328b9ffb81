"""Real plays."""
import re
import shutil

import pytest
from helpers import output
from lab import PASSWORD
from lab.ansible import PROGRAMS, fake_sudo, inventory_entry, mitogen, run_play
from lab.odd_server import CODE_ROUND, OddServer

pytestmark = pytest.mark.ansible


def copy_and_fetch(lab, server, name="à b"):
    (lab.folder / "fïle one").write_text("é\n")
    return [
        {"copy": {"src": "fïle one", "dest": f"{server.home}/{name}"}},
        {"fetch": {"src": f"{server.home}/{name}", "dest": f"{lab.folder}/back é", "flat": True}},
    ]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("pipelining, flags", [("False", []), ("True", ["-vvvv"])])
def test_a_play_with_a_password_logs_in_once_until_it_is_reset(lab, program, pipelining, flags):
    server = lab.host(variables=fake_sudo(lab, "sudo secret"))
    lab.script("broken-module.sh", "echo not json; exit 1")
    (lab.folder / "library").mkdir()
    shutil.copy(lab.folder / "broken-module.sh", lab.folder / "library/broken")
    count_logins = {"command": f"grep -c ^Accepted {server.log_file}", "register": "logins"}
    tasks = [
        {"ping": {}},
        *copy_and_fetch(lab, server),
        {"command": "printenv UNDER_SUDO", "become": True},
        {"command": "echo later", "async": 60, "poll": 0, "register": "job"},
        {
            "async_status": {"jid": "{{ job.ansible_job_id }}"},
            "register": "job_end",
            "until": "job_end.finished",
            "retries": 50,
            "delay": 1,
        },
        {"broken": {}, "register": "broken", "ignore_errors": True},
        count_logins,
        {
            "assert": {
                "that": [
                    "job_end.stdout == 'later'",
                    "broken.module_stderr | regex_search('closed') is none" " or ansible_verbosity > 3",
                    "logins.stdout == '1'",
                ]
            }
        },
        {"meta": "reset_connection"},
        {"ping": {}},
    ]
    entry = inventory_entry(server, ansible_password=PASSWORD, ansible_become_password="sudo secret")
    output(run_play(lab, {"host": entry}, tasks, *flags, program=program, env={"ANSIBLE_PIPELINING": pipelining}))
    assert (lab.folder / "back é").read_text() == "é\n"
    assert (server.logins(), server.connections()) == (2, 2)
    assert lab.status()["connections"][0]["auth"] == "password"


@pytest.mark.parametrize("method, name", [("sftp", "à b"), ("scp", "plain")])  # Ansible misquotes names for scp
def test_one_setting_is_enough(lab, method, name):
    server = lab.host()
    lab.login("host")
    entry = inventory_entry(
        server, ansible_ssh_executable=str(lab.bin / "broker-ssh"), ansible_ssh_transfer_method=method
    )
    result = run_play(lab, {"host": entry}, copy_and_fetch(lab, server, name), prefix=[])
    assert "WARNING" not in output(result) + result.stderr
    assert (lab.folder / "back é").read_text() == "é\n"
    assert (server.connections(), server.count("Failed")) == (1, 0)


def test_synchronize_from_the_controller(lab):
    server = lab.host()
    lab.login("host")
    (lab.folder / "tree").mkdir()
    (lab.folder / "tree/file").write_text("data")
    task = {"synchronize": {"src": f"{lab.folder}/tree", "dest": str(server.home), "use_ssh_args": True}}
    output(run_play(lab, {"host": inventory_entry(server)}, [task]))
    assert (server.home / "tree/file").read_text() == "data" and server.connections() == 1


@pytest.mark.debian
@pytest.mark.parametrize("program, flags", [(PROGRAMS[0], ["--fast"]), (PROGRAMS[-1], [])])
def test_mitogen_runs_over_one_login(lab, program, flags):
    server = lab.host()
    shell = f"--rsh='ssh -F {lab.config} -p {server.port}'"  # use_ssh_args fails under Mitogen
    tasks = [
        *copy_and_fetch(lab, server),
        {"command": "true", "delegate_to": "localhost"},
        {"shell": "grep mitogen /proc/$PPID/cmdline"},
        {"synchronize": {"src": "fïle one", "dest": f"{server.home}/synchronized", "rsync_opts": [shell]}},
    ]
    hosts = {"host": inventory_entry(server, ansible_password=PASSWORD)}
    result = run_play(lab, hosts, tasks, prefix=["broker", "with", *flags], env=mitogen(program), program=program)
    assert "ssh-broker" not in output(result) + result.stderr
    assert (lab.folder / "back é").read_text() == (server.home / "synchronized").read_text() == "é\n"
    assert server.connections() == 1


def test_wait_for_connection_across_a_restart(lab):
    server = lab.host()
    lab.login("host")
    server.stop()
    lab.start(
        "sh",
        "-c",
        f"until {lab.bin}/broker status | grep -q refused; do sleep 0.1; done; "
        f'exec env "$@" {server.program} -D -f {server.folder}/sshd_config -E {server.log_file}',
        "sh",
        *(f"{name}={value}" for name, value in server.environment().items()),
    )
    output(run_play(lab, {"host": inventory_entry(server)}, [{"wait_for_connection": {"timeout": 100}}, {"ping": {}}]))
    assert server.logins() >= 2 and server.failed_passwords() == 0


def test_fifty_forks_on_one_code(lab):
    server = OddServer(lab, "gate", [CODE_ROUND])
    output(lab.broker("login", "-F", lab.config, "gate", env=lab.askpass(server.code())))
    hosts = {"gate": inventory_entry(server), **{f"n{number}": {} for number in range(50)}}
    tasks = [
        {"wait_for_connection": {"timeout": 100}, "delegate_to": "gate", "run_once": True},
        {"raw": "echo {{ inventory_hostname }} >>seen", "delegate_to": "gate"},
    ]
    output(run_play(lab, hosts, tasks, "--forks", 50, on="n*"))
    assert len(set(re.findall(r"n\d+", (server.home / "seen").read_text()))) == 50
    assert (server.logins(), server.rejected) == (1, 0)
