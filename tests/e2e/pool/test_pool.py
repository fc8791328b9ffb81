"""Bursts, session limits, dead peers and -O."""
import signal
import subprocess
import time

import pytest
from helpers import assert_one_line, assert_survives, finish, output, start_held, wait_for_no_connection
from lab import wait_until
from lab.odd_server import CODE_ROUND, PASSWORD_ROUND, OddServer
from lab.processes import free_port, send_signal

pytestmark = pytest.mark.concurrent


def burst(lab, count, *words, command="echo {}", **options):
    processes = [lab.start_ssh(*words, command.format(n), stdin=subprocess.DEVNULL, **options) for n in range(count)]
    assert finish(processes) == [(0, f"{n}\n", "") for n in range(count)]


def wait_until_quiet(lab):
    wait_until(lambda: lab.status()["connections"][0]["quiet_s"] >= 2)


def test_a_hundred_cold_callers_get_one_prompt(lab):
    server = lab.host()
    burst(lab, 100, "host", command="sleep 0.2; echo {}", env=lab.askpass())
    assert len(lab.asked()) == 1 and 1 <= server.logins() <= 8
    assert lab.log().count("listens at") == 1


def test_private_connections_are_paced_below_max_startups(lab):
    server = lab.key_host(MaxStartups="8")
    burst(lab, 30, "host", env={"BROKER_REUSE": "no"})
    assert server.logins() == 30


def test_early_drops_are_retried(lab):
    relay = lab.relay(lab.key_host(), "far")
    relay.drop_next = 3
    output(lab.ssh("far", "true"))
    assert relay.accepted == 4


@pytest.mark.parametrize("limit", [1, 3])
def test_max_sessions_is_learnt(lab, limit):
    server = lab.host(MaxSessions=limit)
    lab.settings.write_text('[[host]]\nmatch = "host"\nmax_connections = 3\n')
    lab.login("host")
    held = [start_held(lab, "host") for _ in range(3 * limit)]
    assert [one["slots"] for one in lab.status()["connections"]] == [limit] * 3
    queued = []
    for number in range(3):
        queued.append(lab.start_ssh("-oConnectTimeout=1", "host", f"echo {number} >>order"))
        wait_until(lambda: len(lab.status()["queued"]) == number + 1)
    wait_until(lambda: lab.status()["queued"][-1]["age_s"] >= 2)
    assert_survives(held.pop())
    assert finish(queued) == [(0, "", "")] * 3
    assert (server.home / "order").read_text() == "0\n1\n2\n"
    for process in held:
        assert_survives(process)
    burst(lab, 30, "host")
    assert server.logins() == 3


def test_a_generous_server_needs_one_connection(lab):
    server = lab.key_host(MaxSessions=50)
    for process in [start_held(lab, "host") for _ in range(25)]:
        assert_survives(process)
    assert server.logins() == 1


def test_a_server_without_sessions_is_named(lab):
    lab.key_host(MaxSessions=0)
    assert_one_line(lab.ssh("host", "true"), "refuses to open a session")


def test_a_server_that_hangs_up_after_one_session(lab):
    OddServer(lab, "switch", [PASSWORD_ROUND], one_session=True)
    burst(lab, 12, "switch", env=lab.askpass())
    assert len(lab.asked()) == 1


def test_a_lost_connection_does_not_cost_the_next_login_that_takes_a_code(lab):
    server = OddServer(lab, "coded", [CODE_ROUND])
    output(lab.ssh("coded", "true", env=lab.askpass(server.code())))
    server.cut()
    wait_until(lambda: not lab.status()["connections"])
    output(lab.broker("login", "-F", lab.config, "coded", env=lab.askpass(server.code())))
    for _ in range(3):
        output(lab.ssh("coded", "true"))
    assert server.logins() == 2


@pytest.mark.debian
def test_dropbear(lab):
    server = lab.key_host("model")
    address, key = lab.next_address(), lab.folder / "dropbear_key"
    port = free_port(address)
    public = [
        line for line in output(lab.run("dropbearkey", "-t", "ed25519", "-f", key)).splitlines() if line[:4] == "ssh-"
    ]
    lab.add_host("bear", address, port, f"[{address}]:{port} {public[0]}\n")
    dropbear = lab.start(
        "/usr/sbin/dropbear",
        "-F",
        "-E",
        "-r",
        key,
        "-p",
        f"{address}:{port}",
        "-P",
        lab.folder / "pid",
        env=server.environment(),
    )
    assert "Not backgrounding" in dropbear.stderr.readline()
    wait_until(lambda: lab.ssh("bear", "true", env=lab.askpass()).returncode == 0)
    burst(lab, 20, "bear")
    assert output(lab.ssh("bear", "cat", input=b"x" * 3_000_000)) == b"x" * 3_000_000
    assert len(lab.asked()) == 1 and {one["slots"] for one in lab.status()["connections"]} <= {1, None}


def test_a_cut_ends_commands_and_the_next_caller_reconnects(lab):
    server = lab.host()
    relay = lab.relay(server, "far")
    lab.login("far")
    running = lab.start_ssh("far", "echo ran >>count; echo started; sleep 600")
    running.stdout.readline()
    relay.cut()
    status, _, errors = finish([running])[0]
    assert status == 255 and "lost" in errors
    assert output(lab.ssh("far", "cat count")) == "ran\n"


def test_keepalives_end_a_command_on_a_frozen_connection(lab):
    relay = lab.relay(lab.host(), "far")
    lab.login("far")
    running = start_held(lab, "-oServerAliveInterval=1", "-oServerAliveCountMax=1", "far")
    relay.freeze()
    assert running.wait(60) == 255 and "not responding" in running.stderr.read()
    output(lab.ssh("far", "true"))


def test_a_silently_dead_connection_is_found_before_the_command_is_sent(lab):
    server = lab.host()
    relay = lab.relay(server, "far")
    lab.login("far")
    relay.freeze()
    wait_until_quiet(lab)
    output(lab.ssh("-oConnectTimeout=4", "far", "echo ran >>count"))
    relay.thaw()
    assert output(lab.ssh("far", "cat count")) == "ran\n" and server.logins() == 2


def test_a_frozen_host_fails_every_caller_and_the_check(lab):
    relay = lab.relay(lab.host(), "far")
    lab.login("far")
    assert "Master running" in lab.ssh("-O", "check", "far").stderr
    relay.freeze(new_ones_too=True)
    assert_one_line(lab.ssh("-oConnectTimeout=1", "-O", "check", "far"), "does not answer")
    results = finish([lab.start_ssh("-oConnectTimeout=2", "far", "true") for _ in range(20)])
    assert all(status == 255 and "timed out" in errors for status, _, errors in results)
    assert relay.accepted < 10


def test_a_sleep_of_the_daemon_loses_nothing(lab):
    server = lab.host(ClientAliveInterval=1, ClientAliveCountMax=1)
    lab.login("host")
    pid = lab.status()["pid"]
    send_signal([pid], signal.SIGSTOP)
    wait_until(lambda: server.count("Timeout, client not responding"))
    send_signal([pid], signal.SIGCONT)
    output(lab.ssh("host", "true"))
    assert server.logins() == 2


def test_idle_expiry_never_races_a_caller(lab):
    server = lab.key_host()
    lab.settings.write_text('idle_timeout = 0\nexit_after = "1s"\n')
    for _ in range(4):
        burst(lab, 8, "host")
    for pause in 0.9, 1.0, 1.9, 2.0:
        time.sleep(pause)
        burst(lab, 3, "host")
    wait_until(lambda: not lab.socket.exists(), "the daemon to leave")
    assert server.logins() > 4


def test_max_age_retires_a_connection_but_cuts_nothing(lab):
    server = lab.key_host()
    lab.settings.write_text('[[host]]\nmatch = "host"\nmax_age = "1s"\n')
    running = start_held(lab, "host")
    wait_until(lambda: lab.status()["connections"][0]["state"] == "retiring")
    output(lab.ssh("host", "true"))
    assert_survives(running)
    assert server.logins() == 2


def test_control_commands(lab):
    server = lab.host()
    for verb in "check", "stop", "exit":
        assert_one_line(lab.ssh("-O", verb, "host"), "no connection")
    assert server.connections() == 0 and lab.status()["pid"] is None
    lab.login("host")
    mine, others = start_held(lab, "-S", "mine", "host"), start_held(lab, "-S", "others", "host")
    output(lab.ssh("-O", "stop", "host"))
    assert lab.ssh("-O", "check", "host").returncode == 255
    output(lab.ssh("-S", "mine", "-O", "exit", "host"))
    assert mine.wait(30) == 255
    assert_survives(others)
    wait_for_no_connection(lab)
    output(lab.ssh("host", "true"))


def test_settings_hold_whichever_name_a_caller_uses(lab):
    server = lab.key_host()
    lab.settings.write_text('[[host]]\nmatch = "host"\nidle_timeout = "2s"\n')
    output(lab.ssh("host", "true"))
    output(lab.ssh("-p", server.port, server.address, "true"))
    wait_for_no_connection(lab)


def test_commands_whose_callers_are_gone_do_not_block_a_route(lab):
    lab.key_host(MaxSessions=1)
    lab.settings.write_text('[[host]]\nmatch = "host"\nmax_connections = 1\n')
    lab.start_ssh("-N", "host")
    gone = lab.start_ssh("host", "echo started; exec sleep 600")
    gone.stdout.readline()
    gone.kill()
    output(lab.ssh("host", "true"))


def test_after_a_burst_as_many_sessions_stand_ready(lab):
    server = lab.key_host(LogLevel="DEBUG1")
    for held in [start_held(lab, "host") for _ in range(5)]:
        assert_survives(held)
    wait_until(lambda: server.count("session_open: session") == 10, "five spare sessions")
