"""One caller's settings, slowness or death change no other caller's result."""
import os
import socket
import subprocess

import pytest
from helpers import assert_one_line, assert_survives, finish, output, start_agent, start_held
from lab import PASSWORD, Relay, wait_until
from lab.odd_server import CODE_ROUND, OddServer
from lab.processes import free_port

pytestmark = pytest.mark.concurrent

IMPATIENT = ["-oServerAliveInterval=1", "-oServerAliveCountMax=1"]


@pytest.mark.parametrize("opener", ["patient", "impatient"])
@pytest.mark.parametrize("host", ["far", "behind"])
def test_each_caller_gives_up_by_its_own_keepalives(lab, opener, host):
    server = lab.key_host()
    relay = lab.relay(server, "far")
    inner = lab.key_host("behind")
    lab.configure("Host behind\n  ProxyJump far\nHost far\n  ServerAliveInterval 1\n  ServerAliveCountMax 1")
    flags = {"patient": ["-oServerAliveInterval=0"], "impatient": IMPATIENT}
    callers = {opener: start_held(lab, *flags.pop(opener), host)}
    callers.update({name: start_held(lab, *words, host) for name, words in flags.items()})
    tunnel = lab.start_ssh(*IMPATIENT, "-N", host)
    wait_until(lambda: "idle" in [channel["kind"] for channel in lab.channels()])
    relay.freeze()
    for process in callers["impatient"], tunnel:
        assert process.wait(60) == 255 and "not responding" in process.stderr.read()
    relay.thaw()
    assert_survives(callers["patient"])
    assert server.logins() == 1 and inner.logins() == (host == "behind")


def test_an_impatient_caller_does_not_cost_a_login_that_took_a_code(lab):
    server = OddServer(lab, "coded", [CODE_ROUND])
    relay = Relay(server.address, server.port)
    lab.parts.append(relay)
    lab.add_host("far", relay.address, relay.port)
    lab.configure("Host far\n  StrictHostKeyChecking accept-new")
    running = start_held(lab, *IMPATIENT, "far", env=lab.askpass(server.code()))
    relay.freeze(new_ones_too=True)
    assert running.wait(60) == 255
    assert_one_line(lab.ssh("-oConnectTimeout=1", "-O", "check", "far"), "does not answer")
    later = lab.start_ssh("far", "echo served")
    wait_until(lambda: lab.status()["connections"][0]["slots_used"] == 2)
    relay.thaw()
    assert finish([later]) == [(0, "served\n", "")] and relay.accepted == 1


def test_a_slow_upload_is_not_taken_for_a_dead_server(lab):
    server = lab.key_host()
    relay = lab.relay(server, "far")
    output(lab.ssh("far", "true"))
    # sshd itself says nothing for 96 kB, which here takes longer than the keepalives allow.
    relay.upload_bytes_per_second = 16_000
    data = os.urandom(130_000)
    output(lab.ssh("-oServerAliveInterval=1", "-oServerAliveCountMax=3", "far", "cat >copy", input=data))
    assert (server.home / "copy").read_bytes() == data


@pytest.mark.parametrize("leaving", ["exits", "is killed"])
def test_agent_channels_outlive_the_first_caller_that_forwarded_it(lab, leaving):
    server = lab.key_host()
    env = start_agent(lab, lab.key())
    first = start_held(lab, "-A", "host", env=env)
    (server.home / "ask.py").write_text(
        "import os, socket\nagent = socket.socket(socket.AF_UNIX)\nagent.connect(os.environ['SSH_AUTH_SOCK'])\n"
        "for _ in 1, 2:\n    agent.sendall(b'\\0\\0\\0\\1\\x0b')\n"
        "    print(agent.recv(9999)[4], flush=True)\n    input()\n"
    )
    second = lab.start_ssh("-A", "host", "python3 ask.py", env=env)
    assert second.stdout.readline() == "12\n"
    if leaving == "exits":
        assert_survives(first)
    else:
        first.kill()
        wait_until(lambda: "caller gone" in str(lab.channels()) or len(lab.channels()) == 1)
    assert second.communicate("\n\n", 60) == ("12\n", "") and server.logins() == 1


def test_a_name_that_sshd_would_hang_up_on_fails_alone(lab):
    server = lab.key_host()
    port = free_port()
    running = start_held(lab, "-D", port, "host")
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"\5\1\0\5\1\0\3\3a\0b\0P")
        assert len(b"".join(iter(lambda: client.recv(99), b""))) <= 2
    huge = lab.folder / "huge"
    huge.write_text(f"RemoteForward {'x' * 300_000}:1 localhost:1\nInclude {lab.config}\n")
    assert_one_line(lab.run("broker-ssh", "-F", huge, "-O", "forward", "host"), "the limit is")
    assert_survives(running)
    assert server.logins() == 1


def test_prompts_that_nobody_answers_do_not_block_a_server(lab):
    server = lab.host(PubkeyAuthentication="yes")
    server.authorize(lab.key("mine"))
    lab.known_hosts.write_text(server.known_hosts_line("*"))
    for number in range(6):
        lab.start_ssh(f"-oHostKeyAlias=r{number}", "host", "true", env=lab.askpass(body="exec sleep 600"))
    wait_until(lambda: len(lab.status()["prompts"]) == 6)
    output(lab.ssh("-oConnectTimeout=2", "-i", lab.key("mine"), "host", "true"))


def test_a_caller_that_would_try_again_does_not_share_anothers_failure(lab):
    relay = lab.relay(lab.key_host(), "far")
    relay.freeze(new_ones_too=True)
    first = lab.start_ssh("-oConnectTimeout=3", "far", "true", stdin=subprocess.DEVNULL)
    wait_until(lambda: relay.accepted == 1)
    relay.frozen_for_all = False
    wait_until(lambda: lab.status()["connections"][0]["age_s"] >= 1)
    output(lab.ssh("-oConnectTimeout=3", "-oConnectionAttempts=2", "far", "true"))
    assert first.wait(60) == 255


@pytest.mark.parametrize("order", [["logout", "--all"], ["stop", "--force"]], ids=" ".join)
def test_a_caller_that_was_about_to_start_does_not_outlive_a_logout(lab, order):
    server = lab.key_host()
    relay = lab.relay(server, "far")
    output(lab.ssh("far", "true"))
    relay.freeze()
    wait_until(lambda: lab.status()["connections"][0]["quiet_s"] > 2)
    caller = lab.start_ssh("-v", "far", "touch ran", stdin=subprocess.DEVNULL)
    while "Using the broker's connection" not in (line := caller.stderr.readline()):
        assert line
    output(lab.broker(*order))
    assert finish([caller])[0][0] == 255
    assert server.logins() == 1 and not (server.home / "ran").exists()


@pytest.mark.parametrize("route", ["ProxyJump far", "ProxyCommand busybox nc {address} {port}"])
@pytest.mark.debian
def test_a_caller_behind_anothers_proxied_login_keeps_its_own_timeout(lab, route):
    relay = lab.relay(lab.key_host(), "far")
    lab.key_host("inner")
    lab.configure("Host inner\n  " + route.format(address=relay.address, port=relay.port))
    relay.freeze(True)
    patient = lab.start_ssh("-oConnectTimeout=600", "inner", "true")
    wait_until(lambda: relay.accepted)
    assert_one_line(lab.ssh("-oConnectTimeout=1", "inner", "true"), "timed out")
    assert patient.poll() is None


@pytest.mark.debian
def test_a_proxy_command_that_fails_for_one_caller_is_tried_for_the_next(lab):
    lab.key_host()
    proxy = lab.script("proxy", '[ -z "$BROKEN" ] || { until [ -e go ]; do sleep 0.1; done; exit 1; }; busybox nc "$@"')
    lab.configure(f"Host host\n  ProxyCommand {proxy} %h %p")
    first = lab.start_ssh("host", "true", env={"BROKEN": "yes"})
    wait_until(lambda: lab.status()["connections"])
    second = lab.start_ssh("host", "true")
    wait_until(lambda: lab.status()["queued"])
    (lab.folder / "go").touch()
    assert [status for status, _, _ in finish([first, second])] == [255, 0]


def test_a_prompt_holds_up_only_those_who_need_a_person_too(lab):
    server = lab.host(PubkeyAuthentication="yes")
    server.authorize(lab.key("good"))
    env = lab.askpass(body=f"until [ -e {lab.folder}/go ]; do sleep 0.05; done; echo '{PASSWORD}'")
    asking = [lab.start_ssh("host", "true", env=env) for _ in range(3)]
    wait_until(lab.asked)
    for flags in ["-oBatchMode=yes", "-oConnectTimeout=3"], []:
        output(lab.ssh("-i", lab.key("good"), *flags, "host", "true"))
    assert "Permission denied" in lab.ssh("-oBatchMode=yes", "host", "true").stderr
    (lab.folder / "go").touch()
    assert finish(asking) == [(0, "", "")] * 3 and len(lab.asked()) == 1


@pytest.mark.parametrize("verb", ["exit", "stop", "check", "forward"])
def test_a_control_command_to_a_socket_where_nobody_listens_does_nothing(lab, verb):
    server = lab.key_host()
    output(lab.ssh("host", "true"))
    assert_one_line(lab.ssh("-S", lab.folder / "nobody", "-O", verb, "host"), "no master is there")
    output(lab.ssh("host", "true"))
    assert server.logins() == 1


@pytest.mark.parametrize("flag", ["-T", "-tt"])
@pytest.mark.parametrize("rest", ["", ">&2", ">&2; exit 1"])
def test_a_command_that_speaks_of_an_expired_password_costs_no_login(lab, flag, rest):
    server = lab.key_host()
    lab.ssh(flag, "host", f"echo 'WARNING: Your password has expired.' {rest}")
    output(lab.ssh("host", "true"))
    assert server.logins() == 1


def test_a_caller_that_brings_a_password_to_a_new_login_uses_that_one(lab):
    lab.host()
    lab.login("host")
    output(lab.ssh("-O", "stop", "host"))
    assert lab.run("sshpass", "-p", "dead", lab.bin / "broker-ssh", "-F", lab.config, "host", "true").returncode == 5
    output(lab.ssh("host", "true"))


def test_a_masters_forward_lasts_for_control_persist(lab):
    server, port = lab.key_host(), free_port("127.0.0.1")
    master = ["-oControlMaster=auto", "-oControlPersist=3", f"-oControlPath={lab.folder}/cp"]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    for _ in range(2):
        result = lab.ssh(*master, "-R", f"127.0.0.1:{port}:{server.address}:{server.port}", "host", "true")
        assert (result.returncode, result.stderr) == (0, "") and is_listening()
    wait_until(lambda: not is_listening(), "the forward to end")
