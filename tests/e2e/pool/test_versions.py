"""A client and a daemon of different versions. tests/upgrade has the same with a real earlier release."""
import socket
import struct
import threading

import pytest
from frames import VERSION, frame, hello, text, welcome
from helpers import assert_one_line, assert_survives, output, start_held
from lab import wait_until

STOP, RESTART, DONE, REFUSED = 15, 23, 70, 71


@pytest.fixture
def other_daemon(lab):
    """Starts one that cannot hand over, and gives the kinds of the requests that it is sent in its own version."""
    lab.socket.parent.mkdir(mode=0o700)
    listener, kinds = socket.socket(socket.AF_UNIX), []
    listener.bind(str(lab.socket))
    listener.listen()

    def answer(client, version):
        opening = client.makefile("rb")
        is_own_version = opening.read(len(hello(version))) == hello(version)
        client.sendall(welcome(version, "9.9.9"))
        header = opening.read(5)
        if is_own_version and header:
            kinds.append(header[4])
            opening.read(struct.unpack(">I", header[:4])[0])
            client.sendall(frame(DONE, bytes(4)) if header[4] == STOP else frame(REFUSED, b"\0" + text("a code")))

    def serve(version):
        while True:
            try:
                with listener.accept()[0] as client:
                    answer(client, version)
            except ConnectionError:
                continue
            except OSError:
                return

    def start(version):
        threading.Thread(target=serve, args=[version], daemon=True).start()
        return kinds

    yield start
    listener.shutdown(socket.SHUT_RDWR)
    lab.socket.unlink()


@pytest.mark.parametrize(
    "version, words, asked", [(VERSION - 1, "cannot hand over (a code)", [RESTART]), (VERSION + 1, "upgrade", [])]
)
def test_a_daemon_that_stays_costs_one_line_and_a_fallback(lab, other_daemon, version, words, asked):
    lab.key_host()
    kinds = other_daemon(version)
    assert_one_line(lab.ssh("host", "true"), "9.9.9", words, "`broker stop`")
    assert kinds == asked
    result = lab.ssh("host", "echo in", env={"BROKER_FALLBACK": "auto"})
    assert output(result) == "in\n" and ["`broker stop`" in line for line in result.stderr.splitlines()] == [True]


@pytest.mark.parametrize("version", [VERSION - 1, VERSION + 1])
def test_stop_reaches_a_daemon_of_any_version(lab, other_daemon, version):
    kinds = other_daemon(version)
    lab.start("broker", "stop")
    assert wait_until(lambda: kinds) == [STOP]


@pytest.mark.parametrize("version", [VERSION - 1, VERSION + 1])
def test_a_daemon_does_nothing_but_stop_for_a_client_of_another_version(lab, version):
    lab.key_host()
    running = start_held(lab, "host")

    def last_frame_type(request):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(lab.socket))
            client.sendall(hello(version) + request)
            answers = client.makefile("rb")
            answers.read(struct.unpack(">IB", answers.read(5))[0])
            return answers.read(5)[4]

    log_out_of_all = frame(13, bytes(4))
    assert last_frame_type(log_out_of_all) == REFUSED and lab.status()["connections"]
    assert last_frame_type(frame(STOP, b"\0")) == DONE
    wait_until(lambda: not lab.status()["pid"], "the daemon to leave its socket")
    assert_survives(running)
