"""Copies from one host to another, through the broker's connections."""
import os
import signal
import subprocess

import pytest
from copies import SYNC_SSH, assert_clean, between, copied, pair, push, rule, synchronize, tools
from helpers import ended, finish, on_terminal, output
from lab import PASSWORD, USER, wait_until
from lab.ansible import fake_sudo, inventory_entry, run_play
from lab.odd_server import PASSWORD_ROUND, OddServer
from lab.tools import RSYNC, tool


def test_without_a_rule_the_copy_stalls_at_a_prompt_and_status_says_so(lab):
    source, target = lab.host("source"), lab.host("target")
    lab.login("source")
    (source.home / "artifact").write_text("data")
    lab.start_ssh("-tt", "source", push(target))
    wait_until(lambda: [one for one in lab.channels() if one["waiting_for"] == "stalled at a password prompt"])
    assert target.logins() == 0


@pytest.mark.ansible
@pytest.mark.parametrize("pipelining", ["False", "True"])
def test_a_rule_carries_the_play_without_the_plugin(lab, pipelining):
    sudo = fake_sudo(lab)
    source = lab.host(
        "source",
        AllowTcpForwarding="no",
        variables={"PATH": f"{lab.folder}/sudo-bin:{tools(lab, 'source', 'rsync', 'stty', 'env')['PATH']}"},
    )
    target = lab.host("target", variables=sudo)
    rule(lab, "127.0.0.*", source=source.address, more="sudo = true")
    lab.login("source")
    (source.home / "artifact").write_bytes(os.urandom(2_000_000))
    for folder in source.home / "empty", target.home / "tree":
        folder.mkdir()
    (target.home / "tree/stale").touch()
    tasks = [
        {"ping": {}},
        {**synchronize(source, dest="unwritten"), "check_mode": True},
        synchronize(source),
        synchronize(source, "ansible.posix.synchronize", mode="pull", src="copy", dest=f"{source.home}/back"),
        synchronize(source, src=f"{source.home}/empty/", dest="tree", delete=True),
        {**synchronize(source, dest="as root"), "become": True},
    ]
    hosts = {"source": inventory_entry(source), "target": inventory_entry(target, ansible_password=PASSWORD)}
    env = {"ANSIBLE_PIPELINING": pipelining, "ANSIBLE_SSH_EXECUTABLE": str(lab.bin / "broker-ssh")}
    output(run_play(lab, hosts, tasks, on="target", env=env, prefix=[]))
    assert copied(source, target) and copied(source, target, "as root") and copied(source, source, "back")
    assert not (target.home / "unwritten").exists() and not (target.home / "tree/stale").exists()
    assert (target.home / "sudo.log").read_text() == "rsync\n" and (source.home / "sudo.log").exists()
    assert target.connections() == 1
    assert_clean(source)


@pytest.mark.ansible
def test_twenty_targets_at_once(lab):
    source = lab.host("source")
    targets = [lab.host(f"t{number}") for number in range(20)]
    rule(lab, "t*", source=source.address)
    lab.login("source", *(target.name for target in targets))
    (source.home / "artifact").write_bytes(os.urandom(500_000))
    hosts = {server.name: inventory_entry(server) for server in (source, *targets)}
    output(run_play(lab, hosts, [synchronize(source)], "--forks", 20, on="t*", env={"ANSIBLE_PIPELINING": "True"}))
    assert all(copied(source, target) and target.connections() == 1 for target in targets)


def test_a_source_with_keyboard_interactive(lab):
    source, target = OddServer(lab, "source", [PASSWORD_ROUND]), lab.host("target")
    rule(lab, "target", source="source")
    lab.login("source", "target")
    (source.home / "artifact").write_bytes(os.urandom(500_000))
    output(lab.ssh("source", push(target)))
    assert copied(source, target) and target.connections() == 1


@pytest.mark.parametrize("kind", [pytest.param("busybox", marks=pytest.mark.debian), "tcsh", "fish", "noexec"])
def test_odd_sources(lab, kind):
    settings = {
        "busybox": lambda: {"variables": tools(lab, "source", "rsync", busybox=True)},
        "tcsh": lambda: {"shell": tool("tcsh")},
        "fish": lambda: {"shell": tool("fish")},
        "noexec": lambda: {"variables": tools(lab, "source", "rsync")},
    }[kind]()
    if kind == "noexec":
        # As on a noexec mount, nothing in the first folder that it tries can be run.
        (lab.folder / "source-bin/chmod").unlink()
        lab.script("source-bin/chmod", 'case $2 in "$TMPDIR"/*) ;; *) /bin/chmod "$@" ;; esac')
    source, target = pair(lab, **settings)
    output(lab.ssh("source", push(target)))
    output(between(lab, "source:artifact", "target:it's here!"))
    output(lab.ssh("source", f"rsync -e 'ssh -p {target.port}' {target.address}:copy back"))
    assert copied(source, target) and copied(source, target, "it's here!") and copied(source, source, "back")
    assert_clean(source)


def test_only_ruled_hosts_are_touched_and_the_path_is_stable(lab):
    source, _ = pair(lab)
    assert ".ssh-broker-" not in output(lab.ssh("target", "env"))
    first = output(lab.ssh("source", 'echo "$PATH"; ls -ld "${PATH%%/bin:*}"'))
    assert "/.ssh-broker-" in first and "drwx------" in first
    assert_clean(source)
    assert output(lab.ssh("source", 'echo "$PATH"')) == first.splitlines(True)[0]


def test_a_literal_target_is_dialled_if_that_needs_no_prompt(lab):
    source, keyed, asks = lab.host("source"), lab.key_host("keyed"), lab.host("asks")
    stranger, unheld = lab.key_host("stranger", known=False), lab.key_host("unheld")
    rule(lab, "keyed", "asks", "stranger", f"{unheld.address}*", source="source")
    lab.configure("Host stranger\n  StrictHostKeyChecking no")
    lab.login("source")
    (source.home / "artifact").write_text("data")
    output(lab.ssh("source", push(keyed)))
    assert copied(source, keyed)
    for server, words in (asks, f"-p {asks.port} {USER}@asks"), (stranger, "Host key"), (unheld, "broker login"):
        result = lab.ssh("source", push(server), env=lab.askpass())
        assert result.returncode != 0 and words in result.stderr
    assert lab.asked() == [] and unheld.connections() == 0


def test_a_miss_prints_the_rule_or_the_near_match(lab):
    source, target = pair(lab)
    unlisted = lab.host("unlisted")
    lab.login("unlisted")
    result = lab.ssh("-tt", "source", push(unlisted))
    assert result.returncode != 0 and f'to = ["{unlisted.address}:{unlisted.port}"]' in result.stdout
    assert unlisted.count("Starting session") == 0
    result = lab.ssh("source", f"rsync artifact not-{USER}@{target.address}:")
    assert f"the broker holds {USER}@{target.address}:{target.port}" in result.stderr
    result = lab.ssh("source", push(target, options="--rsync-path='sudo rsync'"))
    assert "sudo = true" in result.stderr
    assert lab.log().count("refused") == 3


def test_two_routes_to_one_address_are_an_error(lab):
    source, target = pair(lab)
    lab.key_host("jump")
    lab.login("-J", "jump", "target")
    result = lab.ssh("source", push(target))
    assert result.returncode != 0 and "ambiguous" in result.stderr and " via " in result.stderr


def test_the_grant_holds(lab):
    source, target = pair(lab, variables=tools(lab, "source", "rsync"))
    proof = lab.folder / "proof"
    call = f"ssh -p {target.port} {target.address}"
    for attack in (
        f"{call} touch {proof}",
        call,
        f"{call} 'rsync --server . x; touch {proof}'",
        f"{call} 'rsync --server . $(touch {proof})'",
        f"{call} 'rsync --server . `touch {proof}`'",
        f"{call} 'rsync --server . x >{proof}'",
        f"{call} 'rsync --server . x\ntouch {proof}'",
        f"{call} rsync --server --daemon .",
        f"{call} rsync --server --log-file={proof} . x",
        f"{call} rsync --server -se.LsfxC",
        f"{call} ./rsync --server . x",
        f"{call} sudo rsync --server . x",
        f"ssh -o 'ProxyCommand=touch {proof}' -F {lab.config} elsewhere rsync --server . x",
    ):
        result = lab.ssh("source", attack)
        assert result.returncode == 255 and "not carried" in result.stderr, attack
    assert target.count("Starting session") == 0
    output(
        lab.ssh(
            "source", f"rsync -e 'ssh -o ProxyCommand=\"touch {proof}\" -p {target.port}' artifact {target.address}:"
        )
    )
    assert not proof.exists() and lab.log().count("refused") == 13 and lab.log().count("granted") == 1


def test_a_grant_ends_with_its_command(lab):
    source, target = pair(lab, variables=tools(lab, "source", "rsync"))
    grant = output(lab.ssh("source", "echo $SSH_BROKER_GRANT")).strip()
    assert_clean(source)
    result = lab.ssh("source", f"SSH_BROKER_GRANT={grant} {push(target)}")
    assert result.returncode != 0 and "has ended" in result.stderr
    late = lab.start_ssh("source", f"(until [ -e go ]; do sleep 0.1; done; {push(target)}) & exit 0")
    wait_until(lambda: "held open" in str(lab.channels()))
    (source.home / "go").touch()
    assert "has ended" in finish([late])[0][2]
    assert target.count("Starting session") == 0


def test_a_folder_that_another_could_use_is_not_trusted(lab):
    source, target = pair(lab)
    planted = output(lab.ssh("source", 'echo "${PATH%%/bin:*}"')).strip()
    assert_clean(source)
    os.mkdir(planted)
    os.chmod(planted, 0o777)
    assert planted not in output(lab.ssh("source", f'echo "$PATH"; {push(target)}'))
    assert os.listdir(planted) == [] and copied(source, target)
    wait_until(lambda: not lab.channels())


def test_broker_rsync_needs_no_rule(lab):
    source, target = lab.host("source", variables=tools(lab, "source", "rsync")), lab.host("target")
    names = ["a b", 'it\'s "q"', "x;touch y", "é$HOME`id`", "-dash", "back\\slash"]
    (source.home / "tree").mkdir()
    for name in names:
        (source.home / name).write_text(name)
        output(between(lab, "-a", f"source:{name}", f"target:{name}", env=lab.askpass()))
        assert (target.home / name).read_text() == name
    assert sorted(os.listdir(target.home)) == sorted(names) and len(lab.asked()) == 2
    data = os.urandom(2_000_000)
    (source.home / "tree/big").write_bytes(data)
    (source.home / "tree/skip.o").touch()
    (lab.folder / "patterns").write_text("# objects\n*.o\n")
    assert "100%" in output(
        between(lab, "-a", "--progress", "--exclude-from", "patterns", "source:~/tree/", "target:~/out")
    )
    (source.home / "tree/big").write_bytes(data + b"more")
    (target.home / "out/stale").touch()
    assert "deleting stale" in output(between(lab, "-avn", "--delete", "source:tree/", "target:out"))
    assert "Matched data: 1,99" in output(
        between(lab, "-a", "--delete", "--stats", "-f", "- *.o", "source:tree/", "target:out")
    )
    assert os.listdir(target.home / "out") == ["big"]
    (lab.folder / "list").write_text("big\n")
    output(
        between(
            lab, "-as", "--files-from", "list", "--partial-dir=.part", "--delay-updates", "source:tree", "target:few/"
        )
    )
    assert os.listdir(target.home / "few") == ["big"]
    assert between(lab, "source:missing", "target:").returncode == 23
    assert (source.connections(), target.connections()) == (1, 1)


def test_broker_rsync_grants_one_delivery_to_one_place(lab):
    source, target = lab.host("source", variables=tools(lab, "source")), lab.host("target")
    lab.login("source", "target")
    (source.home / "artifact").write_text("data")
    for body, words in (
        (f"{RSYNC} --blocking-io other:secret stolen", "only for sending"),
        (f"{RSYNC} --blocking-io -b --backup-dir=/etc artifact other:x", "reaches outside"),
        (f"{RSYNC} --blocking-io -b --backup-dir=link artifact other:x", "reaches outside"),
        (f"{RSYNC} --blocking-io --files-from=:.ssh/id . other:x", "reaches outside"),
        (f"{RSYNC} --blocking-io -R --no-implied-dirs artifact other:x", "reaches outside"),
        (f"for n in 1 2; do {RSYNC} --blocking-io artifact other:elsewhere; done", "has been used"),
    ):
        lab.script("source-bin/rsync", body)
        result = between(lab, "source:artifact", "target:wanted")
        assert result.returncode != 0 and words in result.stderr
    assert os.listdir(target.home) == ["wanted"]


@pytest.mark.parametrize("lacking", ["source", "target"])
def test_no_rsync_on_one_end_is_named(lab, lacking):
    servers = {
        name: lab.host(name, variables=tools(lab, name, *([] if name == lacking else ["rsync"])))
        for name in ("source", "target")
    }
    lab.login("source", "target")
    (servers["source"].home / "artifact").touch()
    result = between(lab, "source:artifact", "target:")
    assert result.returncode != 0 and f"rsync is not installed on the {lacking}" in result.stderr
    assert_clean(servers["source"])


def test_no_sudo_on_the_target_is_named(lab):
    source, target = lab.host("source"), lab.host("target", variables=tools(lab, "target", "rsync"))
    rule(lab, target.address, more="sudo = true")
    lab.login("source", "target")
    (source.home / "artifact").touch()
    result = lab.ssh("source", push(target, options="--rsync-path='sudo rsync'"))
    assert result.returncode != 0 and "sudo is not installed on the target" in result.stderr


def test_the_targets_errors_reach_the_source(lab):
    source, target = pair(lab)
    result = between(lab, "--rsync-path=ulimit -f 8; trap '' XFSZ; rsync", "source:artifact", "target:")
    assert result.returncode != 0 and "File too large" in result.stderr and "on the target" in result.stderr
    result = lab.ssh("source", push(target, "/no/such/folder/"))
    assert result.returncode == 11 and "/no/such/folder" in result.stderr
    assert_clean(source)


@pytest.mark.concurrent
@pytest.mark.parametrize("blow", ["interrupt", "kill", "source", "target"])
def test_a_broken_transfer_ends_and_cleans_up(lab, blow):
    servers = {name: lab.host(name) for name in ("source", "target")}
    relays = {name: lab.relay(server, f"far-{name}") for name, server in servers.items()}
    lab.login("far-source", "far-target")
    (servers["source"].home / "artifact").write_bytes(os.urandom(20_000_000))
    running = between(lab, "--bwlimit=200", "far-source:artifact", "far-target:", start=True)
    (transfer,) = wait_until(lambda: [one for one in lab.status()["transfers"] if one["bytes"] > 10_000])
    assert str(relays["source"].port) in transfer["from"] and str(relays["target"].port) in transfer["to"]
    if blow in relays:
        relays[blow].cut()
    else:
        running.send_signal(signal.SIGINT if blow == "interrupt" else signal.SIGKILL)
    status, _, errors = finish([running])[0]
    assert status != 0 and (blow not in relays or servers[blow].address in errors)
    for server in servers.values():
        assert_clean(server)
    assert lab.status()["transfers"] == []


@pytest.mark.concurrent
@pytest.mark.parametrize("sessions, connections", [(1, 3), (4, 1), (10, 1)])
def test_transfers_never_wait_for_their_own_commands(lab, sessions, connections):
    source, target = pair(lab, MaxSessions=sessions)
    with lab.settings.open("a") as file:
        file.write(f'[[host]]\nmatch = "source"\nmax_connections = {connections}\n')
    output(lab.broker("reload"))
    output(lab.ssh("source", push(target)))
    results = finish([lab.start_ssh("source", push(target, f"copy{n}"), stdin=subprocess.DEVNULL) for n in range(12)])
    assert results == [(0, "", "")] * 12 and all(copied(source, target, f"copy{n}") for n in range(12))


def test_a_ruled_source_with_too_few_sessions_fails_at_once(lab):
    source, target = pair(lab, MaxSessions=2)
    with lab.settings.open("a") as file:
        file.write('[[host]]\nmatch = "source"\nmax_connections = 1\n')
    output(lab.broker("reload"))
    result = lab.ssh("source", push(target))
    assert result.returncode != 0 and "no session is free" in result.stderr


def test_broker_rsync_takes_one_session_and_never_waits_for_its_own_other_end(lab):
    lab.settings.write_text('[[host]]\nmatch = "source"\nmax_connections = 1\n')
    source, target = lab.key_host("source", MaxSessions=1), lab.key_host("target")
    (source.home / "artifact").write_text("data")
    output(between(lab, "source:artifact", "target:copy"))
    assert copied(source, target)
    result = between(lab, "source:artifact", "source:copy")
    assert result.returncode != 0 and "no session is free" in result.stderr


def test_a_source_that_runs_no_sh_is_tried_once(lab):
    source = lab.key_host("source", ForceCommand="echo $SSH_ORIGINAL_COMMAND >>seen")
    rule(lab, "*")
    for _ in range(3):
        output(lab.ssh("source", "mine"))
    assert (source.home / "seen").read_text() == "exec sh\n" + "mine\n" * 3
    assert "does not run sh" in lab.status()["failures"][0]["text"]
    result = between(lab, "source:artifact", "source:copy")
    assert result.returncode == 255 and "does not run sh" in result.stderr


def test_broker_rsync_takes_the_shorthand_for_a_second_source(lab):
    source, target = pair(lab)
    (source.home / "second").touch()
    output(between(lab, "source:artifact", ":second", "target:both/"))
    assert sorted(os.listdir(target.home / "both")) == ["artifact", "second"]


def test_what_no_rule_covers_may_prompt_where_it_is_seen(lab):
    source, _ = pair(lab)
    other = lab.host("other")
    call = f"{SYNC_SSH} -p {other.port} {other.address} echo reached"
    for terminal in "-T", "-tt":
        assert "reached" in output(lab.ssh(terminal, "source", f"sshpass -p '{PASSWORD}' {call}"))
    askpass = " ".join(f"{name}={value}" for name, value in lab.askpass().items())
    assert "reached" in output(lab.ssh("-tt", "source", f"{askpass} {call}"))
    person = on_terminal(lab, "broker-ssh", "-F", lab.config, "-t", "source", call)
    person.expect("password:")
    person.sendline(PASSWORD)
    person.expect("reached")
    assert ended(person) == 0 and other.logins() == 4


@pytest.mark.ansible
@pytest.mark.parametrize("wrapper", ["", "script -qec"])
def test_an_uncovered_prompt_that_nobody_sees_fails_the_task(lab, wrapper):
    """Like sudo, `script` puts a terminal of its own in between."""
    source, _ = pair(lab)
    other = lab.host("other")
    command = f"{SYNC_SSH} -p {other.port} {other.address} true"
    task = {"raw": f"{wrapper} '{command}' /dev/null" if wrapper else f"{command} || exit 1"}
    result = run_play(lab, {"source": inventory_entry(source)}, [task])
    assert result.returncode != 0 and "not carried" in result.stdout and other.failed_passwords() == 0


@pytest.mark.ansible
def test_under_a_rule_a_synchronize_to_an_uncovered_host_is_as_stock(lab):
    source, _ = pair(lab)
    other = lab.host("other")
    hosts = {
        "source": inventory_entry(source, ansible_ssh_executable=str(lab.bin / "broker-ssh")),
        "other": inventory_entry(other, ansible_password=PASSWORD),
    }
    output(run_play(lab, hosts, [synchronize(source)], on="other", prefix=[]))
    assert copied(source, other)
