"""`broker audit`."""
import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from copies import between
from helpers import assert_one_line, assert_survives, output, start_held
from lab import PASSWORD, USER, wait_until
from lab.processes import free_port, send_signal

SAMPLE = Path(__file__).parents[2] / "samples/v1/audit.jsonl"


def log_of(lab):
    return lab.folder / ".local/state/ssh-broker/audit.jsonl"


def summary(records, *fields):
    return [tuple(record.get(field) for field in ("event", *fields)) for record in records]


def with_sample(lab):
    log_of(lab).parent.mkdir(parents=True)
    shutil.copy(SAMPLE, log_of(lab))
    lab.env["TZ"] = "CET-1"


def test_it_tells_a_logins_story_without_a_daemon_and_without_a_secret(lab):
    server = lab.host()
    lab.login("host")
    caller = lab.start_ssh("host", "TOKEN=hush /bin/cat - hush")
    assert lab.finish(caller, "hush").returncode == 1
    output(lab.ssh("host", input="exit\n"))
    output(lab.run("broker-sftp", "-F", lab.config, "-b", "-", "host", input="-get hush\n"))
    output(lab.broker("logout", "host"))
    output(lab.broker("stop"))
    wait_until(lambda: not lab.status()["pid"], "the daemon to go")
    records = lab.audit()
    assert sorted(summary(records[:3], "result")) == [
        ("login", "ok"), ("password_remembered", "ok"), ("password_used", "sent")
    ]
    assert summary(records[3:], "result") == [
        ("command", "failed"), ("shell", "ok"), ("sftp", "ok"), ("password_forgotten", "ok")
    ]
    assert {(one["v"], one["host"], one["account"]) for one in records} == {
        (1, "host", f"{USER}@{server.address}:{server.port}")
    }
    command = records[3]
    assert (command["command"], command["status"], command["pid"], command["bytes_sent"]) == ("cat", 1, caller.pid, 4)
    assert command["program"] == Path("/proc/self/comm").read_text().strip() and command["bytes_received"] >= 4
    assert not [secret for secret in ("hush", PASSWORD) if secret in log_of(lab).read_text()]
    assert (log_of(lab).stat().st_mode & 0o777, log_of(lab).parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert "command cat" in output(lab.broker("audit")) and not lab.status()["pid"]


def test_refusals_forwards_jumps_and_copies(lab):
    source, target, _ = lab.host("source"), lab.host("target"), lab.key_host("bastion")
    assert lab.broker("login", "-F", lab.config, "--password-stdin", "target", input="wrong\n").returncode != 0
    assert ("login", "refused") in summary(lab.audit("target"), "result")
    lab.configure("Host target\n  ProxyJump bastion")
    lab.login("source", "target")
    port = free_port()
    held = start_held(lab, "-L", f"{port}:{target.address}:{target.port}", "source")
    with socket.create_connection(("127.0.0.1", port)) as forwarded:
        greeting = forwarded.recv(100)
    assert_survives(held)
    (source.home / "file").write_bytes(os.urandom(100_000))
    output(between(lab, "--carry", "source:file", "target:one"))
    output(between(lab, "source:file", "target:two"))
    output(lab.broker("logout", "--all"))
    [forward] = [one for one in lab.audit("source") if one["event"] == "forward"]
    assert forward["forward"] == f"-L localhost:{port} to {target.address}:{target.port}"
    assert forward["bytes_received"] >= len(greeting)
    assert ("forward", f"jump to {target.address}:{target.port}") in summary(lab.audit("bastion"), "forward")
    for end in "source", "target":
        copies = [one for one in lab.audit(end) if one["event"] == "copy"]
        assert summary(copies, "source", "host", "direction", "path", "way", "result") == [
            ("copy", "source", "target", "push", "one", "carried", "ok"),
            ("copy", "source", "target", "push", "two", "linked", "ok"),
        ]
        assert all(one["bytes_sent"] > 100_000 for one in copies)


def test_a_long_command_shows_once_and_also_if_the_daemon_is_killed(lab):
    lab.key_host()
    first, second = start_held(lab, "host"), start_held(lab, "host")
    wait_until(lambda: summary(lab.audit(), "result").count(("command", "running")) == 2, "the records")
    assert_survives(first)
    send_signal([lab.status()["pid"]])
    second.wait()
    commands = {one["pid"]: one["result"] for one in lab.audit() if one["event"] == "command"}
    assert commands == {first.pid: "failed", second.pid: "running"} and len(lab.audit()) == 3


@pytest.mark.parametrize(
    "command",
    ["<<<'hush' cat", "A=1 <<<hush cat", "P=${X:-a hush} true", "echo${IFS}hush", "#hush\nid", "A='a hush' id"],
)
def test_no_word_is_taken_for_the_program_unless_it_plainly_is(lab, command):
    lab.key_host()
    lab.ssh("host", command)
    assert [one["command"] for one in lab.audit() if one["event"] == "command"] == ["sh"]


def test_users_text_stays_text(lab):
    for name in "source", "target":
        lab.key_host(name).home.joinpath("file").touch()
    between(lab, "source:file", 'target:a\x1b[2J"\n\udcff', errors="replace")
    assert [one["path"] for one in lab.audit() if "path" in one] == ['a\x1b[2J"\n\ufffd']
    assert "\x1b" not in output(lab.broker("audit")) + output(lab.broker("audit", "--json"))


def test_a_torn_line_hides_nothing_and_is_reported(lab):
    lab.key_host()
    output(lab.ssh("host", "true"))
    with log_of(lab).open("a") as file:
        file.write('{"v":1,"time":"20')
    output(lab.ssh("host", "id"))
    assert [one.get("command") for one in lab.audit() if one["event"] == "command"] == ["true", "id"]
    assert "left out 1 damaged line" in lab.broker("audit").stderr


def test_a_full_disk_stops_no_command_and_the_loss_is_reported(lab):
    lab.key_host()
    output(lab.ssh("host", "true"))
    earlier = log_of(lab).rename(lab.folder / "earlier")
    log_of(lab).symlink_to("/dev/full")
    for _ in range(2):
        assert output(lab.ssh("host", "echo works")) == "works\n"
    assert "2 audit records lost" in lab.status()["audit_loss"] and "No space left" in lab.log()
    earlier.rename(log_of(lab))
    assert "2 audit records lost" in lab.broker("audit").stderr
    output(lab.ssh("host", "id"))
    assert summary(lab.audit("host")[-2:], "count") == [("records_lost", "2"), ("command", None)]
    assert len(lab.audit()) == 4 and lab.status()["audit_loss"] is None


def test_its_size_is_bounded_and_the_newest_records_stay(lab):
    lab.key_host()
    lab.settings.write_text("audit_mib = 1")
    with_sample(lab)
    for command in "one", "two", "three", "four", "five":
        with log_of(lab).open("a") as file:
            file.write("\n" * ((256 << 10) - log_of(lab).stat().st_size - 10))
        lab.ssh("host", command)
    assert sum(path.stat().st_size for path in log_of(lab).parent.iterdir()) <= 1 << 20
    assert [one["command"] for one in lab.audit() if "command" in one] == ["two", "three", "four", "five"]


def test_it_can_be_turned_off(lab):
    lab.key_host()
    lab.settings.write_text("audit = false")
    output(lab.ssh("host", "true"))
    assert not log_of(lab).exists() and "No such records" in output(lab.broker("audit"))


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_version_1_opens_whole(lab, saved):
    with_sample(lab)
    log_of(lab).write_text(saved(SAMPLE.read_text()))
    stored = [json.loads(line) for line in SAMPLE.read_text().splitlines()]
    assert lab.audit() == [one for one in stored if one["result"] != "running"]
    table = lab.broker("audit")
    assert table.stderr == "" and "2026-03-01 03:00:00  web1" in table.stdout
    for words in "task copy as root", "copy /srv/app from build, linked", "password handed to build", "exit 3":
        assert words in table.stdout


@pytest.mark.parametrize(
    "words, count",
    [
        (["--since", "2026-03-01"], 15), (["--since", "2026-03-01 03:30"], 2), (["--since=2026-03-01T02:30:00Z"], 2),
        (["--since", "Yesterday"], 0), (["--since", "2h"], 0), (["--since", "03:00"], 0), (["BUILD"], 4),
        (["deploy@192.0.2.*"], 14), (["root@web1"], 1),
    ],
)
def test_selection(lab, words, count):
    with_sample(lab)
    assert len(lab.audit(*words)) == count


@pytest.mark.parametrize("command", ["audit", "logs"])
@pytest.mark.parametrize("moment", ["last night", "2026-02-30", "5", "25:00"])
def test_a_bad_moment(lab, command, moment):
    lab.key_host()
    lab.ssh("host", "true")
    assert_one_line(lab.broker(command, "--since", moment), "--since", moment, status=1)


def test_logs_since(lab):
    lab.key_host()
    output(lab.ssh("host", "true"))
    Path(f"{lab.socket}.1.log").write_text("2026-03-01 03:00:00.000 info: long ago\n")
    assert output(lab.broker("logs", "--since", "1h")) == lab.log()
    assert output(lab.broker("logs", "--since", "2026-03-01 03:00")).startswith("2026-03-01 03:00:00.000 info: long")
