"""ProxyJump, ProxyCommand, and handing a call to OpenSSH."""
import pytest
from helpers import assert_one_line, ended, finish, on_terminal, output, wait_for_no_connection
from lab import PASSWORD, USER, wait_until
from lab.processes import is_running
from lab.tools import SSH


def test_a_chain_with_a_credential_for_each_hop(lab):
    servers = [lab.host("one", password="first"), lab.key_host("two"), lab.host("target")]
    answers = lab.askpass(body=f'case $1 in *{servers[0].address}*) echo first;; *) echo "{PASSWORD}";; esac')
    output(lab.broker("login", "-F", lab.config, "-J", "one,two", "target", env=answers))
    lab.configure("Host target\n  ProxyJump two\nHost two\n  ProxyJump one")
    assert output(lab.ssh("target", "cat", input=b"x" * 5_000_000)) == b"x" * 5_000_000
    assert [server.logins() for server in servers] == [1, 1, 1]
    servers[0].stop(), servers[0].start()
    wait_for_no_connection(lab)
    output(lab.ssh("target", "true"))
    assert len(lab.asked()) == 2


@pytest.mark.concurrent
def test_fifty_targets_cost_one_login_and_a_dead_one_delays_none(lab):
    bastion, server = lab.key_host("bastion"), lab.key_host(MaxStartups=100)
    lab.relay(server, "dead").freeze(new_ones_too=True)
    for number in range(50):
        lab.relay(server, f"t{number}")
    dead = lab.start_ssh("-J", "bastion", "dead", "true")
    assert finish([lab.start_ssh("-J", "bastion", f"t{n}", "true") for n in range(50)]) == [(0, "", "")] * 50
    assert dead.poll() is None and (bastion.logins(), server.logins()) == (1, 50)
    assert_one_line(lab.ssh("-J", "bastion", "-p", 1, "host", "true"), "port 1 through", "Connection refused")


@pytest.mark.parametrize("proxy", ["ProxyJump=hop", f"ProxyCommand={SSH} -F {{config}} -W %h:%p hop"])
def test_a_targets_password_is_never_offered_to_a_hop(lab, proxy):
    hop = lab.host("hop", password="other")
    lab.host()
    words = ["-F", lab.config, "-o", proxy.format(config=lab.config), "host", "true"]
    for result in lab.run("broker-ssh", *words, env=lab.askpass()), lab.run(
        "sshpass", "-p", PASSWORD, lab.bin / "broker-ssh", *words
    ):
        assert result.returncode == 255 and "broker login" in result.stderr
    assert hop.failed_passwords() == 0 and lab.asked() == []
    child = on_terminal(lab, "broker-ssh", *words)
    for password in "other", PASSWORD:
        child.expect("password: ")
        child.sendline(password)
    assert ended(child) == 0


@pytest.mark.debian
def test_a_proxy_command_runs_as_the_caller_would_and_is_cleaned_up(lab):
    server = lab.key_host()
    lab.script("work/proxy", 'echo $$ "$GREETING" >seen; echo hello >&2; exec busybox nc "$@"')
    output(lab.ssh("host", "true"))
    words = ["-o", "ProxyCommand=./proxy %h %p", "host", "true"]
    assert lab.ssh(*words, env={"GREETING": "mine"}, cwd=lab.folder / "work").stderr == "hello\n"
    output(lab.ssh(*words))
    pid, greeting = (lab.folder / "work/seen").read_text().split()
    assert greeting == "mine" and server.logins() == 2
    output(lab.broker("logout", "--all"))
    wait_until(lambda: not is_running(int(pid)))
    assert_one_line(lab.ssh("-oProxyCommand=sleep 600", "-oConnectTimeout=1", "host", "true"), "timed out")
    assert_one_line(lab.ssh("-oProxyCommand=false", "host", "true"), "Connection")


@pytest.mark.parametrize(
    "words",
    [
        ["$(touch${IFS}proof)"],
        ["-l", "$(touch proof)", "host"],
        ["-l", "a b", "host"],
        ["-oHostName=`touch${IFS}proof`", "host"],
        ["ssh://%24%28touch%20proof%29@host"],
    ],
)
@pytest.mark.parametrize("config", ["ProxyCommand echo %h %r", 'Match exec "echo %h %r"'])
def test_names_cannot_inject_shell(lab, words, config):
    lab.configure(config)
    assert_one_line(lab.ssh(*words, "true"), "characters")
    assert not (lab.folder / "proof").exists()


def test_a_jump_loop_is_refused(lab):
    lab.configure("Host *\n  ProxyJump again")
    assert_one_line(lab.ssh("host", "true"), "jumphost loop")


@pytest.mark.parametrize(
    "option, reason",
    [
        ("-X", "ForwardX11"),
        ("-oKbdInteractiveDevices=pam", "KbdInteractiveDevices"),
        ("-oBindInterface=lo", "BindInterface"),
    ],
)
def test_what_we_lack_goes_to_openssh_or_is_refused(lab, option, reason):
    server = lab.key_host()
    assert_one_line(lab.ssh(option, "host", "true"), reason, "BROKER_FALLBACK=never")
    assert server.logins() == 0
    result = lab.broker(
        "with", "ssh", "-v", "-F", lab.config, option, "host", "cat", input="unread", env={"BROKER_FALLBACK": "auto"}
    )
    assert output(result) == "unread" and f"debug1: Falling back to {SSH}" in result.stderr
    status = lab.status()
    assert status["connections"] == [] and reason in status["hand_overs"][0]["text"]


def test_the_stock_system_file_causes_no_fallback(lab):
    server = lab.key_host()
    lab.configure("Include /etc/ssh/ssh_config")
    output(lab.ssh(f"{USER}@host", "true"))
    assert server.logins() == 1 and lab.status()["hand_overs"] == []


@pytest.mark.parametrize(
    "text", ["Password (yes/no): ", "The authenticity of host (yes/no)? ", "Enter passphrase for x: "]
)
def test_a_hop_cannot_word_its_way_to_the_targets_password(lab, text):
    lab.script("proxy", f'"$SSH_ASKPASS" "{text}" >got')
    assert lab.ssh("-oProxyCommand=./proxy", "host", "true", env=lab.askpass()).returncode == 255
    assert PASSWORD not in (lab.folder / "got").read_text()


def test_sshpass_inside_a_proxy_command(lab):
    lab.host("hop"), lab.key_host()
    output(
        lab.ssh(
            f"-oProxyCommand=sshpass -e ssh -F {lab.config} -W %h:%p hop", "host", "true", env={"SSHPASS": PASSWORD}
        )
    )


def test_stop_keeps_a_connection_whose_proxy_asked_a_person(lab):
    lab.host("hop"), lab.key_host()
    lab.configure(f"Host host\n  ProxyCommand {SSH} -F {lab.config} -W %h:%p hop")
    output(lab.broker("login", "-F", lab.config, "host", env=lab.askpass()))
    output(lab.ssh("-O", "stop", "host"))
    output(lab.ssh("host", "true"))


def test_the_daemon_stops_although_a_proxy_command_is_its_client(lab):
    lab.key_host("hop"), lab.key_host()
    output(lab.ssh(f"-oProxyCommand={lab.bin}/broker-ssh -F {lab.config} -W %h:%p hop", "host", "true"))
    pid = lab.status()["pid"]
    output(lab.broker("stop"))
    wait_until(lambda: not is_running(pid))


def test_a_bastion_with_a_forwarded_agent_needs_no_second_login(lab):
    bastion = lab.key_host("bastion")
    lab.key_host()
    env = {"SSH_AUTH_SOCK": str(lab.folder / "agent")}
    output(lab.ssh("-A", "bastion", "true", env=env))
    output(lab.ssh("-J", "bastion", "host", "true", env=env))
    assert bastion.logins() == 1


def test_the_hint_logs_in_by_the_callers_own_route(lab):
    lab.key_host("jump")
    server = lab.host("inner")
    denied = lab.ssh("-J", "jump", "inner", "true")
    hint = denied.stderr.partition("run: ")[2].strip()
    assert hint == f"broker login -F {lab.config} -J jump -p {server.port} {USER}@inner"
    assert lab.status()["failures"][0]["text"].endswith(hint) and hint in lab.log()
    output(lab.run(*hint.split(), env=lab.askpass(), cwd="/"))
    output(lab.ssh("-J", "jump", "inner", "true"))


PASS_SOCKET = """import socket, sys
link = socket.create_connection(sys.argv[1:])
socket.send_fds(socket.socket(fileno=1), [b"x"], [link.fileno()])
"""


def test_a_proxy_command_may_pass_its_socket_back(lab):
    server = lab.key_host()
    (lab.folder / "pass.py").write_text(PASS_SOCKET)
    lab.configure("ProxyUseFdpass yes")
    for _ in range(2):
        output(lab.ssh("-oProxyCommand=python3 pass.py %h %p", "host", "true"))
    assert server.logins() == 1
    assert_one_line(lab.ssh("-oProxyCommand=true", "host", "true"), "passed no connection")
    assert_one_line(lab.ssh("-oProxyCommand=sleep 60", "-oConnectTimeout=1", "host", "true"), "timed out")


def test_a_denied_call_mentions_the_route_that_is_held(lab):
    jump, _ = lab.key_host("jump"), lab.host()
    lab.login("-Jjump", "host")
    assert_one_line(lab.ssh("host", "true"), "Permission denied", "the broker holds", f"via {USER}@{jump.address}")
