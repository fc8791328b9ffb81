"""The user units, and the daemon's side of socket activation. The test plays systemd's part."""
import shlex
import signal
import socket

from lab import wait_until


def unit(prefix, kind):
    lines = (prefix / f"share/systemd/user/ssh-broker.{kind}").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))


def test_the_units_agree_with_each_other_and_with_the_prefix(prefix):
    listener, service = unit(prefix, "socket"), unit(prefix, "service")
    assert (listener["ListenStream"], listener["DirectoryMode"]) == ("/tmp/ssh-broker-%U/broker.sock", "0700")
    assert service["Environment"] == f"BROKER_SOCKET={listener['ListenStream']}"
    assert shlex.split(service["ExecStart"]) == [str(prefix / "bin/brokerd")]


def test_socket_activation(lab, prefix):
    def activate():
        return lab.start(
            "sh",
            "-c",
            'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null',
            "sh",
            *shlex.split(unit(prefix, "service")["ExecStart"]),
            stdin=listener.fileno(),
        )

    host = lab.host()
    lab.socket.parent.mkdir(mode=0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(lab.socket))
        listener.listen()
        try:
            early = lab.start_ssh("host", "echo early", env=lab.askpass())
            daemon = activate()
            assert early.communicate(timeout=60) == ("early\n", "")
            assert lab.status()["pid"] == daemon.pid

            lab.settings.write_text("no_such_key = 1\n")
            daemon.send_signal(signal.SIGHUP)
            wait_until(lambda: "kept the old settings" in lab.log(), "the reload")
            assert (lab.ssh("host", "echo again").stdout, host.logins()) == ("again\n", 1)
            lab.settings.unlink()

            refusal = lab.broker("restart")
            assert refusal.returncode == 1 and "`broker stop`" in refusal.stderr and lab.status()["pid"] == daemon.pid

            running = lab.start_ssh("host", "echo started; cat")
            assert running.stdout.readline() == "started\n"
            daemon.terminate()
            assert (daemon.wait(30), running.wait(30)) == (0, 255)

            # The socket is systemd's, so it stays and serves the next daemon.
            assert lab.socket.is_socket()
            daemon = activate()
            assert lab.status()["pid"] == daemon.pid
            assert lab.broker("stop").returncode == 0
            assert daemon.wait(30) == 0
        finally:
            lab.socket.unlink(missing_ok=True)
