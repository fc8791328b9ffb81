"""The daemon's own life, its socket, and the commands that look after it."""
import json
import os
import random
import re
import signal
import socket

import pytest
from frames import HELLO, frame
from helpers import assert_one_line, assert_survives, ended, finish, on_terminal, output, start_held
from lab import USER, wait_until
from lab.processes import is_running, send_signal


def test_status_starts_no_daemon(lab):
    status = lab.status()
    assert (status["pid"], status["exe"], status["connections"]) == (None, None, [])
    assert "No daemon" in output(lab.broker("status")) and not lab.socket.parent.exists()


def test_the_daemon_is_detached_and_private(lab):
    server = lab.host()
    lab.login("host")
    status = lab.status()
    (connection,) = status["connections"]
    assert status["exe"] == str(lab.bin / "brokerd")
    assert [connection[key] for key in ("user", "host", "port", "state", "auth", "channels")] == [
        USER,
        server.address,
        server.port,
        "ready",
        "password",
        [],
    ]
    assert os.getsid(status["pid"]) not in (os.getsid(0), *(process.pid for process in lab.started))
    assert [
        path.stat().st_mode & 0o777 for path in (lab.socket.parent, lab.socket, lab.socket.with_suffix(".sock.log"))
    ] == [0o700, 0o600, 0o600]


def test_a_folder_that_others_can_enter_is_refused(lab):
    lab.key_host()
    lab.socket.parent.mkdir(mode=0o755)
    assert_one_line(lab.ssh("host", "true"), "mode 0700")
    assert lab.broker("doctor").returncode == 1
    lab.socket.parent.chmod(0o700)


def test_a_very_long_socket_path(lab):
    lab.key_host()
    lab.env["BROKER_SOCKET"] = str(lab.folder / ("f" * 200) / ("s" * 200))
    output(lab.ssh("host", "true"))
    assert len(lab.status()["connections"]) == 1


@pytest.mark.concurrent
def test_after_kill_9_clients_fail_and_the_next_call_starts_afresh(lab):
    lab.key_host()
    running, pid = start_held(lab, "host"), lab.status()["pid"]
    send_signal([pid])
    assert running.wait(30) == 255 and "daemon has gone" in running.stderr.read()
    assert lab.socket.exists()
    assert finish([lab.start_ssh("host", "true") for _ in range(10)]) == [(0, "", "")] * 10
    assert lab.status()["pid"] != pid and lab.log().count("listens at") == 2


@pytest.mark.parametrize("how", ["stop", "unlink"])
def test_a_stopped_or_orphaned_daemon_lets_commands_finish(lab, how):
    lab.host()
    lab.login("host")
    running, pid = start_held(lab, "host"), lab.status()["pid"]
    if how == "stop":
        assert "1 running command" in output(lab.broker("stop"))
    else:
        lab.socket.unlink()
        wait_until(lambda: "vanished" in lab.log())
    assert_one_line(lab.ssh("host", "true"), "Permission denied")
    assert_survives(running)
    wait_until(lambda: not is_running(pid))
    assert lab.status()["pid"] not in (None, pid)


def test_a_forced_stop_cuts_commands(lab):
    lab.key_host()
    running, pid = start_held(lab, "host"), lab.status()["pid"]
    output(lab.broker("stop", "--force"))
    assert running.wait(30) == 255 and "stopped" in running.stderr.read()
    wait_until(lambda: not is_running(pid))


def test_a_daemon_that_is_finishing_is_shown_and_can_be_cut(lab):
    lab.key_host()
    running, pid = start_held(lab, "host"), lab.status()["pid"]
    output(lab.broker("stop"))
    for words in ["status"], ["stop"], ["logout", "other"]:
        assert f"(pid {pid}) is finishing" in output(lab.broker(*words))
    assert output(lab.broker("stop", "--force")) == "Stopped.\n"
    assert running.wait(30) == 255 and not is_running(pid)
    assert "finishing" not in output(lab.broker("status"))


def test_a_suspended_daemon_is_reported_and_never_runs_the_command_late(lab):
    server = lab.key_host()
    output(lab.ssh("host", "true"))
    pid = lab.status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        calls = [lab.start_ssh("-oConnectTimeout=1", "host", "touch late"), lab.start("broker", "status")]
        results = finish([*calls, lab.start("broker", "doctor")])
    finally:
        os.kill(pid, signal.SIGCONT)
    assert [status for status, _, _ in results] == [255, 1, 1]
    assert all(f"(pid {pid}) has not answered" in stdout + stderr for _, stdout, stderr in results)
    output(lab.ssh("host", "true"))
    assert lab.status()["connections"][0]["logins_saved"] == 1 and not (server.home / "late").exists()


@pytest.mark.concurrent
def test_nothing_that_a_client_sends_harms_another(lab):
    lab.key_host()
    running, pid = start_held(lab, "host"), lab.status()["pid"]
    generator = random.Random(4)
    messages = [b"GET / HTTP/1.0\r\n\r\n", b"\xff" * 64, HELLO + b"\xff\xff\xff\xff\x0a", HELLO[:7], HELLO + frame(200)]
    messages += [
        HELLO + frame(kind, b"\0\0\0" + generator.randbytes(generator.randrange(40)))
        for kind in (12, 13, 14, 17, 19, 30, 35)
        for _ in range(10)
    ]
    silent = socket.socket(socket.AF_UNIX)
    silent.connect(str(lab.socket))
    for message in messages:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(lab.socket))
            client.sendall(message)
            client.shutdown(socket.SHUT_WR)
            client.recv(4096)
    assert_survives(running)
    assert lab.status()["pid"] == pid


@pytest.mark.concurrent
def test_running_out_of_descriptors_and_log_space_loses_nothing(lab):
    lab.key_host(MaxSessions=100)
    limited = f"ulimit -n 64; ulimit -f 0; exec {lab.bin}/broker-ssh -F {lab.config} host true"
    # TSan writes a file of its own at the start, if it has a folder for that.
    output(lab.run("sh", "-c", limited, env={"TMPDIR": f"{lab.folder}/none"}))
    running = start_held(lab, "host")
    assert finish([lab.start_ssh("host", "sleep 0.1", stdin=None) for _ in range(80)]) == [(0, "", "")] * 80
    assert_survives(running)
    assert lab.log() == ""


def test_reload_keeps_connections_and_survives_a_bad_file(lab):
    server = lab.key_host()
    running = start_held(lab, "host")
    lab.settings.write_text('[[host]]\nmatch = "host"\nmax_conections = 2\n')
    assert_one_line(lab.broker("reload"), "line 3", "did you mean max_connections?", status=1)
    output(lab.ssh("host", "true"))
    lab.settings.write_text('\ufeffIdle_Timeout\t=\t"0s"\r\n')
    output(lab.broker("reload"))
    assert_survives(running)
    wait_until(lambda: not lab.status()["connections"])
    assert server.logins() == 1 and "reloaded" in output(lab.broker("logs"))


def test_status_says_why_a_command_is_stuck(lab):
    lab.key_host(), lab.key_host("other")
    output(lab.ssh("other", "true"))
    lab.ssh("-p", 1, "host", "true")
    stuck = lab.start_ssh("-tt", "host", '"/usr/bin/printf" "root@b\'s password: "; read x')
    text = wait_until(lambda: re.search("(?s).*stalled at a password prompt.*", lab.broker("status").stdout))[0]
    assert f"pid {stuck.pid}  printf  " in text and "Connection refused" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 80 and "\033" not in text
    assert [one["names"][1] for one in lab.status("oth*")["connections"]] == ["other"]


def test_status_finds_a_failure_by_the_name_that_was_typed(lab):
    lab.key_host().stop()
    lab.ssh("host", "true")
    assert ["Connection refused" in event["text"] for event in lab.status("host")["failures"]] == [True]
    assert lab.status("other")["failures"] == []


def test_status_watches_in_colour_on_a_terminal(lab):
    lab.key_host()
    child = on_terminal(lab, "broker", "status", "--watch")
    child.expect("No daemon")
    output(lab.ssh("host", "true"))
    child.expect_exact("\033[32mhost")
    child.close()
    child = on_terminal(lab, "env", "NO_COLOR=1", str(lab.bin / "broker"), "status")
    assert ended(child) == 0 and "ready" in child.before and "\033" not in child.before


def test_the_status_page_documents_every_json_field(lab, request):
    lab.key_host()
    lab.ssh("-p", 1, "host", "true")
    start_held(lab, "host")
    page = (request.config.rootpath / request.path).parents[3].joinpath("docs/status.md").read_text()
    fields = set(re.findall(r'"(\w+)":', json.dumps(lab.status())))
    assert len(fields) > 25 and [field for field in fields if f"`{field}`" not in page] == []


def test_doctor(lab):
    server = lab.host()
    lab.key_host("keyed")
    assert "by publickey" in output(lab.broker("doctor", "-F", lab.config, "keyed"))
    advice = f"broker login -F {lab.config} -p {server.port} {USER}@host"
    assert advice in output(lab.broker("doctor", "-F", lab.config, "host"))
    server.stop()
    result = lab.broker("doctor", "-F", lab.config, "host")
    assert result.returncode == 1 and "Connection refused" in result.stdout and "that sshd runs" in result.stdout
    assert re.findall(r"(\w+) +address  ", result.stdout) == ["BROKEN"]
    lab.host("stranger", known=False)
    result = lab.broker("doctor", "-F", lab.config, "-oStrictHostKeyChecking=yes", "stranger")
    assert re.findall(r"(\w+) +(?:address|host key)  ", result.stdout) == ["ok", "BROKEN"]
    assert "the ssh on PATH is the broker's" in output(lab.broker("with", lab.bin / "broker", "doctor"))


def test_env_and_the_plain_names(lab):
    server = lab.host()
    lab.login("host")
    script = f'eval "$({lab.bin}/broker env)"; ssh -F {lab.config} host echo "$(command -v sftp)"'
    assert output(lab.run("sh", "-c", script)) == f"{lab.bin.parent}/libexec/ssh-broker/sftp\n"
    assert f"ssh_executable = {lab.bin}/broker-ssh" in output(lab.broker("env", "--ansible-cfg"))
    assert lab.broker("with", "sh", "-c", "exit 9").returncode == 9
    assert "libssh2 1.11" in output(lab.broker("--version"))
    assert_one_line(lab.broker("stauts"), "did you mean status?", status=2)
    assert server.logins() == 1


def test_a_failure_stops_advising_once_the_host_is_logged_in(lab):
    lab.host()
    lab.ssh("host", "true")
    assert "broker login" in " ".join(output(lab.broker("status")).split())
    lab.login("host")
    after = " ".join(output(lab.broker("status")).split())
    assert "logged in since" in after and "broker login" not in after


def test_logs_gives_the_last_lines_about_a_host(lab):
    one, _ = lab.key_host("one"), lab.key_host("two")
    for name in "one", "two":
        output(lab.ssh(name, "true"))
    assert output(lab.broker("logs", "-n", 2)).splitlines() == lab.log().splitlines()[-2:]
    (line,) = output(lab.broker("logs", "one", "-n", 1)).splitlines()
    assert f"logged in to {USER}@{one.address}" in line
    assert_one_line(lab.broker("logs", "-n", "many"), "-n takes a number", status=1)
