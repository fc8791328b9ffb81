"""-L, -R, -D, -W, -A, and -O forward."""
import os
import socket
import socketserver
import struct
import threading

import pytest
from helpers import assert_one_line, assert_survives, output, start_agent, start_held
from lab import wait_until
from lab.processes import free_port


class Echo(socketserver.StreamRequestHandler):
    """Answers only after the end of its input, so it also proves that half-closes pass."""

    def handle(self):
        self.wfile.write(self.rfile.read())


@pytest.fixture
def echo(lab):
    tcp = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo)
    unix = socketserver.ThreadingUnixStreamServer(str(lab.folder / "echo"), Echo)
    for server in tcp, unix:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield {"tcp": f"127.0.0.1:{tcp.server_address[1]}", "unix": unix.server_address, "port": tcp.server_address[1]}
    for server in tcp, unix:
        server.shutdown()
        server.server_close()


def connect(place):
    client = socket.socket(socket.AF_INET if isinstance(place, int) else socket.AF_UNIX)
    client.settimeout(60)
    return (
        client if client.connect_ex(("127.0.0.1", place) if isinstance(place, int) else place) == 0 else client.close()
    )


def assert_echoes(client):
    data = os.urandom(3_000_000)
    with client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == data


@pytest.mark.concurrent
@pytest.mark.parametrize("flag", ["-L", "-R"])
@pytest.mark.parametrize("near, far", [("tcp", "tcp"), ("tcp", "unix"), ("unix", "tcp"), ("unix", "unix")])
def test_a_forward_lives_as_long_as_its_client(lab, echo, flag, near, far):
    server = lab.key_host()
    place = free_port() if near == "tcp" else str(lab.folder / "near")
    running = start_held(lab, flag, f"{place}:{echo[far]}", "host")
    assert_echoes(connect(place))
    running.kill()
    wait_until(lambda: not connect(place))
    output(lab.ssh("host", "true"))
    assert server.logins() == 1


def test_socks(lab, echo):
    lab.key_host()
    port = free_port()
    start_held(lab, "-D", port, "host")
    far = struct.pack(">H", echo["port"])
    for opening, reply in (
        (b"\4\1" + far + b"\x7f\0\0\1me\0", b"\0Z"),
        (b"\4\1" + far + b"\0\0\0\1\0" b"127.0.0.1\0", b"\0Z"),
        (b"\5\1\0\5\1\0\3\x09127.0.0.1" + far, b"\5\0\5\0"),
    ):
        client = connect(port)
        client.sendall(opening)
        with client.makefile("rb") as reader:
            assert reader.read(8 if opening[0] == 4 else 12).startswith(reply)
        assert_echoes(client)


def test_stdio_forwarding(lab, echo):
    lab.key_host()
    assert output(lab.ssh("-W", echo["tcp"], "host", input="there and back")) == "there and back"
    assert_one_line(lab.ssh("-W", "127.0.0.1:1", "host"), "Connection refused")


@pytest.mark.parametrize("flag", ["-L", "-R"])
def test_exit_on_forward_failure(lab, echo, flag):
    server = lab.key_host(AddressFamily="inet")
    words = [flag, f"127.0.0.1:{echo['port']}:localhost:1", "host", "echo ran"]
    assert_one_line(lab.ssh("-oExitOnForwardFailure=yes", *words), echo["port"])
    assert server.count("Starting session") == 0
    result = lab.ssh(*words)
    assert output(result) == "ran\n" and "Warning" in result.stderr


def test_background_until_exit(lab, echo):
    lab.key_host()
    port = free_port()
    output(lab.ssh("-fN", "-S", "tunnel", "-L", f"{port}:{echo['tcp']}", "host"))
    assert_echoes(connect(port))
    output(lab.ssh("-S", "tunnel", "-O", "exit", "host"))
    wait_until(lambda: not connect(port))


def test_an_open_connection_outlasts_the_command(lab, echo):
    lab.key_host()
    port = free_port()
    running = start_held(lab, "-L", f"{port}:{echo['tcp']}", "host")
    client = connect(port)
    running.stdin.write("\n"), running.stdin.flush()
    wait_until(lambda: [one["kind"] for one in lab.channels()] == ["forward"])
    assert_echoes(client)
    assert running.wait(30) == 7


def test_forward_and_cancel(lab, echo):
    lab.key_host()
    port = free_port()
    local = ["-L", f"{port}:{echo['tcp']}", "host"]
    assert_one_line(lab.ssh("-O", "forward", *local), "no connection")
    output(lab.ssh("host", "true"))
    output(lab.ssh("-O", "forward", *local))
    assert_echoes(connect(port))
    assert_echoes(connect(int(output(lab.ssh("-O", "forward", "-R", f"0:{echo['tcp']}", "host")))))
    output(lab.ssh("-O", "cancel", *local))
    wait_until(lambda: not connect(port))
    assert_one_line(lab.ssh("-O", "cancel", *local), "no forward")


def test_each_caller_forwards_its_own_agent_and_others_get_none(lab):
    server = lab.host()
    lab.login("host")
    agents = {name: start_agent(lab, lab.key(name), name=f"{name}-agent") for name in ("alice", "bob")}
    running = start_held(lab, "-A", "host", env=agents["alice"])
    for name, env in agents.items():
        assert (
            output(lab.ssh("-A", "host", "ssh-add -L", env=env)).split()[1]
            == (lab.folder / f"{name}.pub").read_text().split()[1]
        )
    assert output(lab.ssh("host", 'echo "[$SSH_AUTH_SOCK]"', env=agents["bob"])) == "[]\n"
    assert_survives(running)
    assert server.logins() == 3


def test_stdio_forwarding_ends_with_the_far_end(lab):
    lab.key_host()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = lab.start_ssh("-W", f"127.0.0.1:{listener.getsockname()[1]}", "host")
        listener.accept()[0].close()
        assert running.wait(60) == 0


@pytest.mark.parametrize("permitted, works", [("any", True), ("none", False), ("a:1 *:{}", True), ("a:{}", False)])
def test_remote_socks_reaches_only_what_is_permitted(lab, permitted, works):
    server, port = lab.key_host(), free_port()
    output(lab.ssh("-fN", f"-R{port}", "-oPermitRemoteOpen=" + permitted.format(server.port), "host"))
    with socket.create_connection(("127.0.0.1", port), 60) as link, link.makefile("rb") as answers:
        link.sendall(b"\4\1" + server.port.to_bytes(2, "big") + socket.inet_aton(server.address) + b"\0")
        assert (answers.read(8)[1], answers.read(4)) == ((90, b"SSH-") if works else (91, b""))
