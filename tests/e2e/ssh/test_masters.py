"""A control socket means what it means in OpenSSH."""
import socket

import pytest
from helpers import assert_one_line, output, start_agent
from lab import wait_until
from lab.processes import free_port
from lab.tools import SSH


@pytest.fixture
def server(lab):
    """Only `-i other` gets in."""
    server = lab.key_host()
    server.authorized_keys.write_text("")
    server.authorize(lab.key("other"))
    return server


def greeting_at(port):
    with socket.create_connection(("127.0.0.1", port), 60) as link:
        return link.recv(4)


def forward_to(server):
    port = free_port()
    return port, f"-L{port}:{server.address}:{server.port}"


@pytest.mark.parametrize("master", [["-fNM"], ["-fN", "-oControlMaster=auto"], ["-M", "-oControlPersist=60"]])
def test_the_socket_alone_selects_the_masters_connection(lab, server, master):
    lab.key_host("jump")
    output(lab.ssh(*master, "-S", "s", "-i", "other", "-J", "jump", "host", "true"))
    for name in "host", "anything":
        assert output(lab.run("broker-ssh", "-Fnone", "-S", "s", name, "echo $HOME")) == f"{server.home}\n"
    output(lab.run("broker-scp", "-Fnone", "-oControlPath=s", lab.config, "anything:copy"))
    port, forward = forward_to(server)
    for verb in "check", "forward":
        output(lab.ssh("-S", "s", "-O", verb, forward, "anything"))
    assert greeting_at(port) == b"SSH-" and (server.home / "copy").exists() and server.logins() == 1
    output(lab.ssh("-S", "s", "-O", "cancel", forward, "anything"))
    output(lab.ssh("-S", "s", "-O", "exit", "anything"))
    assert not (lab.folder / "s").exists()
    assert_one_line(lab.ssh("-S", "s", "host", "true"), "Permission denied")


@pytest.mark.parametrize("first", ["-oControlMaster=auto", "-M"])
def test_ansibles_one_path_for_two_routes_reaches_each_its_own(lab, first):
    servers = {name: lab.key_host(name) for name in ("one", "two")}
    common = "-oControlPersist=60", "-oControlPath=s"
    output(lab.ssh(first, *common, "one", "true"))
    for name in "two", "one", "two":
        assert output(lab.ssh("-oControlMaster=auto", *common, name, "echo $HOME")) == f"{servers[name].home}\n"
    assert output(lab.ssh("-S", "s", "two", "echo $HOME")) == f"{servers['two'].home}\n"


@pytest.mark.parametrize("verb", ["exit", "stop"])
@pytest.mark.parametrize("how", [["-fNM"], ["-M", "-oControlPersist=60"], ["-fN", "-oControlMaster=auto"]])
def test_one_masters_end_leaves_the_other(lab, server, verb, how):
    for path in "AB":
        output(lab.ssh(*how, "-S", path, "-i", "other", "host", "true"))
    output(lab.ssh("-S", "B", "-O", verb, "host"))
    assert_one_line(lab.ssh("-S", "B", "-O", "check", "host"), "no master")
    port, forward = forward_to(server)
    for command in "check", "forward":
        output(lab.ssh("-S", "A", "-O", command, forward, "host"))
    assert greeting_at(port) == b"SSH-" and server.logins() == 1
    output(lab.ssh("-S", "A", "-O", verb, "host"))
    wait_until(lambda: not lab.status()["connections"], "the connection to close")


def test_a_tunnel_outlives_ansibles_reset_of_its_host(lab, server):
    output(lab.ssh("-fNM", "-S", "A", "-i", "other", "host"))
    for verb in "check", "stop":
        output(lab.ssh("-oControlMaster=auto", "-oControlPath=ansible", "-O", verb, "host"))
    port, forward = forward_to(server)
    for verb in "check", "forward":
        output(lab.ssh("-S", "A", "-O", verb, forward, "host"))
    assert greeting_at(port) == b"SSH-"


def test_a_master_with_no_command_ends_after_stop_once_its_forwards_are_idle(lab, server):
    port, forward = forward_to(server)
    master = lab.start_ssh("-NM", "-S", "s", "-i", "other", forward, "host")
    wait_until((lab.folder / "s").exists)
    with socket.create_connection(("127.0.0.1", port), 60) as link:
        assert link.recv(4) == b"SSH-"
        output(lab.ssh("-S", "s", "-O", "stop", "host"))
        assert master.poll() is None and not (lab.folder / "s").exists()
    assert master.wait(60) == 0


def test_the_masters_agent_is_forwarded_only_for_a_call_that_asks(lab, server):
    agent = start_agent(lab, lab.key("other"))
    output(lab.ssh("-fNMA", "-S", "s", "host", env=agent))
    assert output(lab.ssh("-S", "s", "host", "echo $SSH_AUTH_SOCK")) == "\n"
    assert "ED25519" in output(lab.ssh("-A", "-S", "s", "host", "ssh-add -l", env=agent))
    assert server.logins() == 1


def test_openssh_serves_the_socket_of_its_own_master(lab, server):
    lab.start(SSH, "-F", lab.config, "-MNS", "s", "-i", "other", "host")
    wait_until((lab.folder / "s").exists)
    assert output(lab.ssh("-S", "s", "host", "echo in", env={"BROKER_FALLBACK": "auto"})) == "in\n"
    assert server.logins() == 1


def test_a_call_that_goes_to_the_background_says_what_it_has_to_first(lab):
    server = lab.key_host()
    result = lab.ssh("-fN", f"-L{server.address}:{server.port}:localhost:1", "-R0:localhost:1", "host")
    assert result.returncode == 0 and "Address already in use" in result.stderr and "Allocated port" in result.stderr


@pytest.mark.parametrize("master", ["-M", "-oControlMaster=auto"])
@pytest.mark.parametrize("end", ["stop", "restart", "logout"])
def test_a_master_that_is_over_leads_nobody_to_its_host(lab, master, end):
    one, two = lab.key_host("one"), lab.key_host("two")
    output(lab.ssh(master, "-oControlPersist=60", "-Ss", "one", "true"))
    if end == "restart":
        one.restart()
    else:
        output(lab.ssh("-Ss", "-Ostop", "one") if end == "stop" else lab.broker("logout", "--all"))
    wait_until(lambda: not lab.status()["connections"])
    assert output(lab.ssh("-Ss", "two", "echo $HOME")) == f"{two.home}\n"


def test_ansibles_path_misleads_no_scp_that_turns_its_master_off(lab):
    _, two = lab.key_host("one"), lab.key_host("two")
    ansible = "-oControlMaster=auto", "-oControlPersist=60", "-oControlPath=s"
    output(lab.ssh(*ansible, "one", "true"))
    assert output(lab.ssh("-oControlMaster=no", *ansible, "two", "echo $HOME")) == f"{two.home}\n"


def test_the_first_master_keeps_its_socket(lab):
    one, _ = lab.key_host("one"), lab.key_host("two")
    output(lab.ssh("-fNM", "-Ss", "one"))
    assert "already exists" in lab.ssh("-M", "-Ss", "two", "true").stderr
    output(lab.ssh("-X", "-Ss", "one", "true", env={"BROKER_FALLBACK": "auto"}))
    assert lab.ssh("-Styop", "-Oexit", "one").returncode == 255
    assert output(lab.ssh("-Ss", "two", "echo $HOME")) == f"{one.home}\n" and one.logins() == 2


def test_a_masters_forwards_and_limits_hold_for_later_calls(lab):
    server, socks = lab.key_host(), free_port()
    lab.configure(f"LocalForward {free_port()} localhost:1\nExitOnForwardFailure yes")
    output(lab.ssh("-fNM", "-Ss", "-oPermitRemoteOpen=none", "host"))
    output(lab.ssh("-Ss", "host", "true"))
    output(lab.ssh("-Ss", "-Oforward", f"-R{socks}", "host"))
    with socket.create_connection(("127.0.0.1", socks), 60) as link:
        link.sendall(b"\4\1" + server.port.to_bytes(2, "big") + socket.inet_aton(server.address) + b"\0")
        assert link.recv(8)[1] == 91
