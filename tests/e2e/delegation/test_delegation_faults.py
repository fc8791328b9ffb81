"""A copy between two hosts lands where it was sent, whatever befalls the source or the copies beside it."""
import os
import signal
import subprocess

import pytest
from copies import assert_clean, between, copied, pair, processes_on, push, rule, tools
from helpers import finish, output
from lab import wait_until
from lab.processes import descendants, send_signal
from lab.tools import tool

pytestmark = pytest.mark.concurrent


def trapped_pair(lab, **settings):
    """The source's own ssh only leaves a mark. The artifact takes about three seconds at --bwlimit=100."""
    variables = tools(lab, "source", "rsync")
    lab.script("source-bin/ssh", f"echo $* >>{lab.folder}/own-ssh; exit 255")
    source, target = pair(lab, variables=variables, **settings)
    (source.home / "artifact").write_bytes(os.urandom(300_000))
    return source, target


def start_copy(lab, target, way, name, options="--bwlimit=100"):
    if way == "rule":
        return lab.start_ssh("source", push(target, name, options), stdin=subprocess.DEVNULL)
    return between(lab, *options.split(), "source:artifact", f"target:{name}", start=True)


def wait_for_transfers(lab, count):
    wait_until(lambda: len([one for one in lab.status()["transfers"] if one["bytes"] > 1000]) >= count, "the copies")


def first_connection(source):
    """sshd's own processes for it, without the commands that they run."""
    first = source.connection_pids()[0]
    return [pid for pid in (first, *descendants(first)) if pid not in processes_on(source)]


both_ways = pytest.mark.parametrize("way", ["broker rsync", "rule"])


@both_ways
def test_queued_copies_never_reach_the_sources_own_ssh(lab, way):
    source, target = trapped_pair(lab, MaxSessions=3)
    (lab.folder / "source-bin/rsync").unlink()
    hold = "until [ -e ~/go ]; do sleep 0.1; done"
    lab.script("source-bin/rsync", f'{tool("rsync")} "$@"; status=$?; : >~/held; {hold}; exit $status')
    copies = [start_copy(lab, target, way, f"copy{n}", "") for n in range(16)]
    wait_until(lambda: (source.home / "held").exists() and lab.status()["queued"], "a queue")
    send_signal(first_connection(source))
    (source.home / "go").touch()
    statuses = [status for status, _, _ in finish(copies)]
    assert 0 < statuses.count(0) < 16
    assert all(copied(source, target, f"copy{n}") for n, status in enumerate(statuses) if status == 0)
    assert_clean(source)
    assert not (lab.folder / "own-ssh").exists()


def test_broker_rsync_needs_no_room_on_the_source(lab):
    source, target = trapped_pair(lab, shell=lab.script("full-disk", 'ulimit -f 0; exec /bin/sh "$@"'))
    output(between(lab, "source:artifact", "target:copy"))
    assert copied(source, target) and not (lab.folder / "own-ssh").exists()


def test_a_shim_that_cannot_write_fails_the_copy(lab):
    _, target = trapped_pair(lab)
    result = lab.ssh("source", f"ulimit -f 0; trap '' XFSZ; {push(target)}")
    assert result.returncode != 0 and "disk full" in result.stderr and not (lab.folder / "own-ssh").exists()


def test_a_command_that_outlives_its_connection_still_finds_the_shim(lab):
    source, target = trapped_pair(lab)
    lab.start_ssh("source", f"echo; until [ -e go ]; do sleep 0.1; done; {push(target)} 2>errors").stdout.readline()
    send_signal(first_connection(source))
    wait_until(lambda: not lab.channels())
    (source.home / "go").touch()
    assert_clean(source)
    assert "lost its connection" in (source.home / "errors").read_text() and not (lab.folder / "own-ssh").exists()


@both_ways
def test_a_frozen_connection_holds_up_only_its_own_copies(lab, way):
    source, target = trapped_pair(lab, MaxSessions=3)
    copies = [start_copy(lab, target, way, f"copy{n}", "--bwlimit=50") for n in range(6)]
    wait_for_transfers(lab, 6)
    (frozen, *_) = [one for one in lab.status()["connections"] if one["host"] == source.address]
    stuck = {channel["pid"] for channel in frozen["channels"] if channel["kind"] != "delegation"}
    others = [copy for copy in copies if copy.pid not in stuck]
    stopped = first_connection(source)
    send_signal(stopped, signal.SIGSTOP)
    try:
        assert len(others) >= 3 and [status for status, _, _ in finish(others)] == [0] * len(others)
    finally:
        send_signal(stopped, signal.SIGCONT)
    assert [status for status, _, _ in finish([copy for copy in copies if copy.pid in stuck])] == [0] * len(stuck)
    assert all(copied(source, target, f"copy{n}") for n in range(6))
    assert_clean(source)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_copy_survives_the_shell_that_serves_its_shims(lab, number):
    source, target = trapped_pair(lab)
    running = lab.start_ssh("source", f"{push(target, 'one', '--bwlimit=100')} && {push(target, 'two')}")
    wait_for_transfers(lab, 1)
    shells = [pid for pid, line in processes_on(source).items() if line == "sh"]
    send_signal([min(shells)], number)
    assert finish([running]) == [(0, "", "")]
    assert copied(source, target, "one") and copied(source, target, "two")
    assert_clean(source)


@both_ways
def test_a_copy_survives_channel_timeout(lab, way):
    # sshd counts whole seconds, so this can strike after two. rsync shows its progress a little over a second apart.
    source, target = trapped_pair(lab, ChannelTimeout="session:*=3s")
    (source.home / "artifact").write_bytes(os.urandom(2_500_000))
    # Under a rule the command has a session of its own, which must speak as it must with OpenSSH.
    running = start_copy(lab, target, way, "copy", "--bwlimit=500" + (" --progress" if way == "rule" else ""))
    assert finish([running])[0][0] == 0 and copied(source, target)
    assert_clean(source)


@both_ways
def test_a_frozen_target_is_given_up(lab, way):
    source, target = trapped_pair(lab)
    lab.configure("Host *\n  ServerAliveInterval 1\n  ServerAliveCountMax 2")
    running = start_copy(lab, target, way, "copy", "--bwlimit=20")
    wait_for_transfers(lab, 1)
    send_signal(first_connection(target), signal.SIGSTOP)
    status, _, errors = finish([running])[0]
    assert status != 0 and "lost the connection to the target" in errors
    assert_clean(source)


def test_a_source_whose_key_has_changed_gets_no_grant(lab):
    source, target = trapped_pair(lab, PubkeyAuthentication="yes")
    lab.known_hosts.write_text(target.known_hosts_line(f"[{source.address}]:{source.port}") + target.known_hosts_line())
    assert lab.ssh("-oStrictHostKeyChecking=no", "source", push(target)).returncode != 0
    assert target.count("Starting session") == 0


def test_one_failed_set_up_does_not_take_the_shims_from_later_commands(lab):
    flaky = lab.script("flaky", f'! rm {lab.folder}/once 2>/dev/null || exit 1; exec /bin/sh "$@"')
    source, target = trapped_pair(lab, shell=flaky)
    output(lab.ssh("source", "true"))
    (lab.folder / "once").touch()
    assert lab.ssh("source", push(target)).returncode == 255
    output(lab.ssh("source", push(target)))
    assert copied(source, target) and not (lab.folder / "own-ssh").exists()


def test_without_shims_an_rsync_fails_and_other_commands_run(lab):
    _, target = trapped_pair(lab)
    (lab.folder / "source-bin/mkfifo").unlink()
    for _ in range(2):
        result = lab.ssh("source", push(target))
        assert result.returncode == 255 and "no delegation from" in result.stderr
    assert output(lab.ssh("source", "echo plain")) == "plain\n" and not (lab.folder / "own-ssh").exists()


def limit_connections(lab, count):
    with lab.settings.open("a") as file:
        file.write(f'[[host]]\nmatch = "source"\nmax_connections = {count}\n')
    output(lab.broker("reload"))


def test_copies_that_hang_for_ever_hold_up_no_new_one(lab):
    source, target = trapped_pair(lab, MaxSessions=3)
    limit_connections(lab, 1)
    lab.configure("Host source\n  ServerAliveInterval 0")
    output(lab.broker("logout", "source"))
    lab.login("source")
    hanging = start_copy(lab, target, "broker rsync", "slow", "--bwlimit=10")
    wait_for_transfers(lab, 1)
    send_signal(first_connection(source), signal.SIGSTOP)
    output(between(lab, "source:artifact", "target:copy"))
    assert copied(source, target) and hanging.poll() is None


def test_stop_lets_queued_copies_finish(lab):
    source, target = trapped_pair(lab, MaxSessions=3)
    limit_connections(lab, 1)
    copies = [start_copy(lab, target, "broker rsync", f"copy{n}", "--bwlimit=200 --carry") for n in range(3)]
    wait_until(lambda: len(lab.status()["queued"]) == 2)
    output(lab.broker("stop"))
    assert finish(copies) == [(0, "", "")] * 3 and all(copied(source, target, f"copy{n}") for n in range(3))


def test_a_wildcard_rule_survives_the_loss_of_its_targets_connection(lab):
    source, target = trapped_pair(lab)
    rule(lab, "tar*", source="source")
    output(lab.broker("reload"))
    send_signal(first_connection(target))
    wait_until(lambda: not lab.status("target")["connections"])
    output(lab.ssh("source", push(target)))
    assert copied(source, target) and target.logins() == 2


def test_broker_rsync_reads_its_lists_as_rsync_does(lab):
    source, target = trapped_pair(lab)
    for name in "one", "two":
        (source.home / name).touch()
        (lab.folder / name).write_text(f"{name}\n")
    (lab.folder / "zero").write_text("one\0artifact\0")
    (target.home / "list").write_text("one\n")
    for number, (options, expected) in enumerate(
        [
            (["--files-from=one", "--files-from=two"], ["two"]),
            (["-r", "--from0", "--exclude-from=zero"], ["two"]),
            (["--files-from=:list"], ["one"]),
        ]
    ):
        output(between(lab, *options, "source:./", f"target:{number}/"))
        assert os.listdir(target.home / str(number)) == expected
    for mistake, words in ("--files-from=.", "is a folder"), ("--exclude", "needs a value"):
        result = between(lab, "source:artifact", "target:copy", mistake)
        assert result.returncode != 0 and words in result.stderr
