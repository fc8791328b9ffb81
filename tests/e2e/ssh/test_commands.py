"""Commands, streams and terminals, beside stock ssh."""
import os
import signal
import socket
import subprocess
import threading

import pytest
from helpers import assert_one_line, assert_survives, ended, on_terminal, output, start_held
from lab import USER, wait_until

COMMANDS = [
    (["true"], b""),
    (["exit 42"], b""),
    (["exit 255"], b""),
    (["echo out; echo err >&2; exit 1"], b""),
    (["printf", "'%s|'", "a", "'b c'", "-n"], b""),
    (["cat"], bytes(range(256)) * 5000),
    (["cat >&2"], os.urandom(300_000)),
    (["wc -c; echo after the end of input"], b"half-closed"),
    (["head -c 3"], b"x" * 3_000_000),
    (["kill -KILL $$"], b""),
    (["echo before; kill -TERM $$"], b""),
    (["exec >&-; sleep 0.1; echo late >&2; exit 3"], b""),
    (["no-such-program"], b""),
    (["-n", "cat; echo end"], b"unread"),
    (["-T", "tty"], b""),
    (["-q", "-tt", "test -t 0 && echo terminal"], b""),
    (["-T"], b"echo from a shell; exit 5\n"),
    (["-o", "SendEnv=LAB_*", "-o", "SetEnv=LAB_SET='a b'", "echo $LAB_SENT/$LAB_SET/$OTHER"], b""),
]


def test_stdout_stderr_and_status_equal_stock_ssh(lab):
    server = lab.key_host()
    env = {"LAB_SENT": "é;$x", "OTHER": "kept here"}
    for words, stdin in COMMANDS:
        ours, stock = (call("host", *words, input=stdin, env=env) for call in (lab.ssh, lab.stock_ssh))
        assert (ours.returncode, ours.stdout, ours.stderr) == (stock.returncode, stock.stdout, stock.stderr), words
    assert server.logins() == len(COMMANDS) + 1


def test_command_line_spellings(lab):
    server = lab.key_host()
    where = [server.address, "-p", server.port]
    for words in (
        ["-qTxl", USER, f"-p{server.port}", server.address],
        [*where, "-l", USER, "--"],
        ["--", "host"],
        [f"{USER}@{server.address}", f"-oPort={server.port}"],
        [server.address, "-o", f"port {server.port}"],
        ["-o", f'PORT = "{server.port}"', "-o", f'User="{USER}"', server.address],
        ["-o", f"Port={server.port}", "-o", "Port=1", server.address],
        [f"ssh://{USER}@{server.address}:{server.port}"],
        ["-C", "-S", "none", "-4", "host"],
    ):
        assert output(lab.ssh(*words, "echo", "-n", "ok")) == "ok", words
    assert server.logins() == 1


def test_ipv6(lab):
    server = lab.key_host(address="::1")
    for destination in "::1", f"{USER}@::1", "[::1]", f"ssh://[::1]:{server.port}":
        assert output(lab.ssh("-p", server.port, destination, "echo ok")) == "ok\n"
    assert server.logins() == 1


def test_subsystem(lab):
    lab.key_host()
    assert lab.ssh("-s", "host", "sftp", input=b"\0\0\0\5\1\0\0\0\3").returncode == 0
    assert_one_line(lab.ssh("-s", "host", "nothing"), "subsystem request failed")


def test_verbose_lines_all_start_with_debug(lab):
    lab.host()
    for _ in "cold", "warm":
        lines = lab.ssh("-vvv", "host", "true", env=lab.askpass()).stderr.splitlines()
        assert lines and all(line.startswith("debug1: ") for line in lines), lines


def test_files_and_closed_descriptors(lab):
    lab.key_host()
    data = os.urandom(5_000_000)
    (lab.folder / "in").write_bytes(data)
    ssh = f"{lab.bin}/broker-ssh -F {lab.config} host"
    output(lab.run("sh", "-c", f"{ssh} cat <in >out"))
    assert (lab.folder / "out").read_bytes() == data
    assert output(lab.run("sh", "-c", f"{ssh} 'cat; echo end' <&-")) == "end\n"
    assert lab.run("sh", "-c", f"{ssh} 'echo x; echo y >&2; exit 9' >&- 2>&-").returncode == 9
    assert_one_line(lab.run("sh", "-c", f"{ssh} 'echo lost' >/dev/full"), "No space left")
    assert output(lab.run("sh", "-c", f"{ssh} yes | head -n 2")) == "y\ny\n"


def test_one_non_blocking_socket_as_stdin_and_stdout(lab):
    lab.key_host()
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    process = lab.start_ssh("host", "cat", stdin=theirs, stdout=theirs)
    data = os.urandom(8_000_000)
    sender = threading.Thread(target=lambda: (ours.sendall(data), ours.shutdown(socket.SHUT_WR)))
    sender.start()
    theirs.close()
    assert ours.makefile("rb").read() == data
    sender.join()
    assert process.wait(60) == 0


def test_a_shared_pipe_is_left_blocking(lab):
    lab.key_host()
    reader, writer = os.pipe()
    process = lab.start_ssh("host", "head -c 5000000 /dev/zero", stdout=writer)
    os.read(reader, 1)
    assert os.get_blocking(writer)
    process.kill()
    os.close(reader), os.close(writer)


@pytest.mark.concurrent
def test_a_slow_reader_stalls_only_itself(lab):
    server = lab.key_host()
    stalled = lab.start_ssh("host", "head -c 100000000 /dev/zero", text=False)
    wait_until(lambda: [channel for channel in lab.channels() if channel["waiting_for"] == "the caller to read"])
    assert output(lab.ssh("host", "head -c 5000000 /dev/zero | wc -c")) == "5000000\n"
    assert lab.channels()[0]["bytes_received"] < 5_000_000
    assert len(stalled.communicate(timeout=60)[0]) == 100_000_000
    assert server.logins() == 1


def test_interactive_shell_resizes_and_restores_the_terminal(lab):
    lab.key_host()
    child = on_terminal(
        lab,
        "sh",
        "-c",
        f"stty -g; {lab.bin}/broker-ssh -F {lab.config} host; echo status $?; stty -g",
        dimensions=(30, 100),
    )
    before = child.readline().strip()
    child.expect(r"[$#] ")
    child.sendline("echo $TERM; stty size")
    child.expect(r"vt100\s+30 100")
    child.setwinsize(40, 120)
    child.sendline('until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done; tr a-z A-Z')
    child.sendline("resized")
    child.expect("RESIZED")
    child.sendintr()
    child.expect(r"[$#] ")
    child.sendline("exit 4")
    child.expect("status 4")
    child.expect_exact(before)
    assert ended(child) == 0


def test_the_escape_ends_a_session(lab):
    lab.key_host()
    child = on_terminal(lab, "broker-ssh", "-F", lab.config, "-t", "host", "echo ready; cat")
    child.expect("ready")
    child.send("~~a ~.\r")
    child.expect_exact("~a ~.")
    child.send("~.")
    assert ended(child) == 255


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_client_closes_only_its_channel(lab, number):
    server = lab.key_host()
    victim, bystander = start_held(lab, "host"), start_held(lab, "host")
    victim.send_signal(number)
    assert victim.wait(30) == (-number if number == signal.SIGKILL else 255)
    wait_until(lambda: len(lab.channels()) == 1)
    assert_survives(bystander)
    assert server.logins() == 1


def test_output_held_open_is_shown_and_exit_grace_ends_the_wait(lab):
    lab.key_host("waits"), lab.key_host("graced")
    lab.settings.write_text('[[host]]\nmatch = "graced"\nexit_grace = "1s"\n')
    waiting = lab.start_ssh("waits", "sleep 600 & echo started", stdin=subprocess.DEVNULL)
    result = lab.ssh("graced", "sleep 600 & echo started; exit 3")
    assert (result.returncode, result.stdout) == (3, "started\n")
    wait_until(lambda: "exited 0, output still held open" in lab.broker("status", "waits").stdout)
    assert waiting.poll() is None


def test_bad_input_gets_one_line(lab):
    server = lab.host()
    assert_one_line(lab.ssh("-4", "bad..name", "true"), "Could not resolve hostname bad..name")
    assert_one_line(lab.ssh("-p", 1, server.address, "true"), "port 1: Connection refused")
    assert_one_line(lab.ssh("host", "true", env=lab.askpass("wrong")), "Permission denied (password)")
    assert_one_line(lab.ssh("-o", "BatchMode=yes", "host", "true"), "Permission denied", "broker login")
    assert_one_line(lab.ssh("-z", "host"), "unknown option -z")
    assert_one_line(lab.ssh("host", "-p"), "-p needs a value")
    assert_one_line(lab.ssh("-p", "99999", "host"), "Port", "99999")
    assert_one_line(lab.ssh("-o", "Prot=22", "host"), "Bad configuration option: prot", "Port?")
    assert_one_line(lab.ssh("-c", "rot13", "host"), "rot13")
    assert_one_line(lab.ssh("a\033[31m;b", "true"), "hostname contains invalid characters", "\\033")
    assert_one_line(lab.ssh("host", "true", env={"BROKER_REUSE": "off"}), "BROKER_REUSE")
    assert_one_line(lab.ssh("host", *["x" * 100_000] * 3), "the limit is")
    assert_one_line(lab.ssh(), "usage")
    lab.config.write_text("Host host\n\n  Compression perhaps\n")
    assert_one_line(lab.ssh("host", "true"), f"{lab.config} line 3", "perhaps")


def test_a_bad_broker_toml_is_named_with_its_line(lab):
    lab.key_host()
    lab.settings.write_text('\nidle_timeuot = "1h"\n')
    assert_one_line(lab.ssh("host", "true"), f"{lab.settings} line 2", "did you mean idle_timeout?")
    lab.settings.write_text("\n\n[[host\n")
    assert_one_line(lab.ssh("host", "true"), f"{lab.settings} line 3")
