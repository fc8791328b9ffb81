"""Small things that several test files need."""
import subprocess

import pexpect

from lab import wait_until


def assert_one_line(result, *words, status=255):
    assert result.returncode == status, result.stderr
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert str(word) in result.stderr


def output(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def exchanges(server):
    """How many key exchanges an sshd has logged."""
    return server.count("SSH2_MSG_NEWKEYS received")


def finish(processes):
    """Each one's status, stdout and stderr."""
    outputs = [process.communicate(timeout=120) for process in processes]
    return [(process.returncode, *streams) for process, streams in zip(processes, outputs)]


def start_held(lab, *words, **options):
    """A command that has started, and ends with 7 once it is sent a line."""
    process = lab.start_ssh(*words, "echo started; read line; echo done; exit 7", **options)
    assert process.stdout.readline() == "started\n", process.stderr.read()
    return process


def assert_survives(process):
    assert process.communicate("\n", 60)[0] == "done\n"
    assert process.returncode == 7


def wait_until_queued_for(lab, seconds):
    wait_until(lambda: [caller for caller in lab.status()["queued"] if caller["age_s"] >= seconds], "the queue")


def on_terminal(lab, *words, **options):
    program = lab.bin / words[0] if words[0].startswith("broker") else words[0]
    return pexpect.spawn(
        str(program),
        [str(word) for word in words[1:]],
        env={**lab.env, "TERM": "vt100"},
        encoding="utf-8",
        timeout=60,
        **options
    )


def ended(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def start_agent(lab, *keys, name="agent"):
    socket = lab.folder / name
    lab.start("ssh-agent", "-D", "-a", socket, stdout=subprocess.DEVNULL)
    wait_until(socket.exists, "the agent")
    env = {"SSH_AUTH_SOCK": str(socket)}
    for key in keys:
        output(lab.run("ssh-add", key, env=env))
    return env


def wait_for_no_connection(lab):
    wait_until(lambda: not lab.status()["connections"], "the connections to close")
