"""`broker restart` moves the logins to the installed daemon, and cuts nothing."""
import os
import shutil
import threading

import pytest
from frames import VERSION, welcome
from helpers import assert_one_line, assert_survives, finish, output, start_agent, start_held
from lab import PASSWORD, Lab, wait_until
from lab.lab import BIN
from lab.processes import is_running, kill_tree


@pytest.fixture
def lab(tmp_path):
    """With an installation of its own, to upgrade."""
    (tmp_path / "bin").mkdir()
    for program in BIN.glob("broker*"):
        shutil.copy(program, tmp_path / "bin", follow_symlinks=False)
    with Lab(tmp_path / "bin") as made:
        yield made


def install(lab, script=""):
    """Replaces brokerd as a package manager does, with the same program or with a script."""
    new = shutil.copy(lab.script("replacement", script) if script else BIN / "brokerd", lab.bin / "new")
    os.rename(new, lab.bin / "brokerd")


def restart(lab, *flags):
    before = lab.status()["pid"]
    said = output(lab.broker("restart", *flags))
    assert lab.status()["pid"] not in (before, None)
    return said


def restart_and_outlast_the_grace(lab):
    """For its first seconds the old daemon keeps its logins whether or not they are needed."""
    restart(lab)
    wait_until(lambda: "keeping the logins" in lab.log(), "the old daemon's decision")


def test_an_upgrade_keeps_the_login_and_the_running_command(lab):
    server = lab.host()
    lab.login("host")
    running, old = start_held(lab, "host"), lab.status()["pid"]
    assert lab.status()["is_installed"] is True
    install(lab)
    assert lab.status()["is_installed"] is False
    assert all("`broker restart`" in lab.broker(command).stdout for command in ("status", "doctor"))
    said = restart(lab)
    assert "1 login." in said and "1 running command" in said
    assert output(lab.ssh("host", "echo in", env=lab.askpass())) == "in\n"
    assert lab.asked() == [] and server.logins() == 2
    assert lab.status()["is_installed"] is True and "broker restart" not in lab.broker("doctor").stdout
    assert_survives(running)
    wait_until(lambda: not is_running(old), "the old daemon to exit")
    assert [held["remembers_password"] for held in lab.status()["connections"]] == [True]
    files = [path for path in lab.socket.parent.iterdir() if path.is_file()]
    assert not any(PASSWORD in path.read_text() for path in files)


def test_every_kind_of_login_is_held_again_with_no_call(lab):
    lab.host("bastion")
    lab.host("inner", password="another")
    lab.configure("Host inner\n  ProxyJump bastion")
    lab.key(passphrase="sesame")
    lab.key_host("locked")
    by_agent = lab.key_host("by-agent")
    by_agent.authorized_keys.unlink()
    by_agent.authorize(lab.key("other"))
    env = start_agent(lab, lab.key("other"))
    lab.login("bastion")
    lab.login("inner", password="another")
    output(lab.broker("login", "-F", lab.config, "locked", "by-agent", env={**env, **lab.askpass("sesame")}))

    def ready():
        return sorted(held["names"][1] for held in lab.status()["connections"] if held["state"] == "ready")

    for _ in range(2):
        assert "4 logins" in restart(lab)
        wait_until(lambda: ready() == ["bastion", "by-agent", "inner", "locked"], "the logins")
    assert len(lab.asked()) == 1


def test_a_password_with_no_connection_is_passed_on_for_its_own_host_key(lab):
    server = lab.host()
    lab.login("host")
    server.stop()
    wait_until(lambda: lab.status()["remembered"], "the connection to be missed")
    restart(lab)
    assert [route["names"][1] for route in lab.status()["remembered"]] == ["host"]
    server.start()
    output(lab.ssh("host", "true"))
    lab.key("new-host-key")
    server.restart(HostKey=lab.folder / "new-host-key")
    restart(lab)
    lab.known_hosts.write_text("")
    assert lab.ssh("-oStrictHostKeyChecking=no", "host", "true").returncode == 255
    assert (server.logins(), server.failed_passwords()) == (2, 0)


@pytest.mark.concurrent
def test_no_call_fails_across_restarts(lab):
    server = lab.host()
    lab.login("host")
    results, over = [], threading.Event()

    def call():
        while not over.is_set():
            results.extend(finish([lab.start_ssh("host", "echo ran >>count; echo in") for _ in range(6)]))

    caller = threading.Thread(target=call)
    caller.start()
    try:
        for count in range(1, 6):
            wait_until(lambda: len(results) >= 12 * count, "some calls")
            restart(lab)
    finally:
        over.set()
        caller.join()
    assert set(results) == {(0, "in\n", "")}
    assert (server.home / "count").read_text().count("ran") == len(results)


def test_a_running_command_can_still_copy_to_another_host(lab):
    source, target = lab.host("source"), lab.host("target")
    lab.settings.write_text(f'[[delegate]]\nfrom = "source"\nto = "{target.address}:{target.port}"\n')
    lab.login("source", "target")
    (source.home / "file").write_text("carried")
    copy = f"rsync -e 'ssh -p {target.port}' file {target.address}:"
    running = lab.start_ssh("source", f"echo started; read line; {copy}")
    assert running.stdout.readline() == "started\n"
    restart_and_outlast_the_grace(lab)
    assert running.communicate("\n", 60) == ("", "") and (target.home / "file").read_text() == "carried"


def test_a_login_that_needs_a_person_takes_force(lab):
    lab.settings.write_text('[[host]]\nmatch = "once"\nremember_password = false\n')
    once, _ = lab.host("once"), lab.host("host")
    lab.login("once", "host")
    before = lab.status()["pid"]
    assert_one_line(lab.broker("restart"), "only a person", once.address, "--force", status=1)
    assert lab.status()["pid"] == before and lab.ssh("once", "true").returncode == 0
    assert f"@{once.address}:{once.port}." in restart(lab, "--force").splitlines()[1]
    assert [lab.ssh(host, "true").returncode for host in ("once", "host")] == [255, 0]


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_a_login_at_its_prompt_is_never_lost_in_silence(lab, flags):
    lab.host()
    slow = lab.askpass(body=f"until [ -e {lab.folder}/go ]; do sleep 0.1; done; echo '{PASSWORD}'")
    login = lab.start("broker", "login", "-F", lab.config, "host", env=slow)
    wait_until(lab.asked, "the prompt")
    restarted = lab.broker("restart", *flags)
    (lab.folder / "go").touch()
    [(status, _, complaint)] = finish([login])
    if flags:
        assert restarted.returncode == 0 and status != 0 and "is not held" in complaint
    else:
        assert_one_line(restarted, "under way", "--force", status=1)
        assert status == 0 and lab.ssh("host", "true").returncode == 0


def test_a_login_made_while_the_successor_starts_counts_too(lab):
    lab.settings.write_text('[[host]]\nmatch = "once"\nremember_password = false\n')
    lab.host("once"), lab.host("host")
    lab.login("host")
    install(lab, f'touch {lab.folder}/up; until [ -e {lab.folder}/go ]; do sleep 0.1; done; exec {BIN}/brokerd "$@"')
    restarting = lab.start("broker", "restart")
    wait_until((lab.folder / "up").exists, "the successor")
    lab.login("once")
    (lab.folder / "go").touch()
    [(status, _, complaint)] = finish([restarting])
    assert status == 1 and "only a person" in complaint
    assert lab.ssh("once", "true").returncode == 0


@pytest.mark.parametrize("bastion_takes", ["password", "key"])
def test_a_way_through_an_expired_jump_host_takes_force_if_that_took_a_password(lab, bastion_takes):
    lab.host("bastion") if bastion_takes == "password" else lab.key_host("bastion")
    inner = lab.host("inner")
    lab.configure("Host inner\n  ProxyJump bastion")
    lab.login("bastion", "inner")
    output(lab.broker("login", "-F", lab.config, "--expires", "1s", "bastion"))
    wait_until(lambda: "retiring" in [held["state"] for held in lab.status()["connections"]], "the expiry")
    if bastion_takes == "password":
        assert_one_line(lab.broker("restart"), "only a person", inner.address, status=1)
    else:
        restart(lab)
    output(lab.ssh("inner", "true"))


def test_a_login_that_the_successor_cannot_repeat_is_named(lab):
    changed, _ = lab.host("changed"), lab.host("host")
    lab.login("changed", "host")
    changed.set_password("another")
    [line] = [line for line in restart(lab).splitlines() if "could not log in again" in line]
    assert changed.address in line


def test_restarts_do_not_count_as_use(lab):
    lab.host()
    output(lab.broker("login", "-F", lab.config, "--for", "4s", "host", env=lab.askpass()))
    wait_until(lambda: "0 logins" in restart(lab), "the idle timeout")


@pytest.mark.parametrize("verb", ["exit", "stop"])
def test_a_master_can_still_be_checked_and_ended(lab, verb):
    lab.host()
    lab.login("host")
    socket, old = lab.folder / "master", lab.status()["pid"]
    master = lab.start_ssh("-NM", "-S", socket, "host")
    wait_until(socket.exists, "the master")
    restart(lab)
    assert lab.ssh("-S", socket, "-O", "check", "host").returncode == 0
    assert lab.ssh("-S", socket, "-O", verb, "host").returncode == 0
    wait_until(lambda: master.poll() is not None and not is_running(old), "the master and its daemon to end")
    assert list(lab.socket.parent.glob("*.old*")) == []


@pytest.mark.parametrize("order", [["logout", "target"], ["stop"]])
def test_the_old_daemon_forgets_when_told_to(lab, order):
    source, target = lab.host("source"), lab.host("target")
    lab.settings.write_text(f'[[delegate]]\nfrom = "source"\nto = "{target.address}:{target.port}"\n')
    lab.login("source", "target")
    (source.home / "file").write_text("carried")
    copy = f"rsync -e 'ssh -p {target.port}' file {target.address}:"
    running = lab.start_ssh("source", f"echo started; read line; {copy}")
    assert running.stdout.readline() == "started\n"
    restart(lab)
    output(lab.broker(*order))
    target.restart()
    running.communicate("\n", 60)
    assert running.returncode != 0 and not (target.home / "file").exists()


def test_queued_callers_keep_the_password_that_they_will_need(lab):
    lab.settings.write_text('[[host]]\nmatch = "host"\nmax_connections = 1\n')
    server = lab.host(MaxSessions=1)
    lab.login("host")
    running, queued = start_held(lab, "host"), lab.start_ssh("host", "echo in")
    [old_connection] = server.connection_pids()
    wait_until(lambda: lab.status()["queued"], "the queue")
    restart_and_outlast_the_grace(lab)
    assert running.poll() is None
    kill_tree(old_connection)
    assert finish([queued]) == [(0, "in\n", "")]


def spoil_settings(lab):
    lab.settings.write_text("nonsense = 1\n")


def open_to_all(lab):
    install(lab)
    (lab.bin / "brokerd").chmod(0o777)


WELCOME = "printf '" + "".join(f"\\{byte:03o}" for byte in welcome(VERSION, "9.9.9")) + "' >&0"
FAILURES = {
    "unknown key nonsense": spoil_settings,
    "No such file": lambda lab: (lab.bin / "brokerd").unlink(),
    "written by every user": open_to_all,
    "no libssl": lambda lab: install(lab, "echo no libssl >&2; exit 127"),
    "without a word": lambda lab: install(lab, f"{WELCOME}; head -c 9 >/dev/null; kill -9 $$"),
    "in time": lambda lab: install(lab, f"{WELCOME}; exec sleep 600"),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_the_old_daemon_carries_on_if_the_new_one_fails(lab, cause):
    server = lab.host()
    lab.login("host")
    running, before = start_held(lab, "host"), lab.status()["pid"]
    FAILURES[cause](lab)
    assert_one_line(lab.broker("restart"), "the old one carries on", cause, status=1)
    assert lab.status()["pid"] == before and lab.ssh("host", "true").returncode == 0 and server.logins() == 1
    install(lab)
    lab.settings.write_text("")
    restart(lab)
    assert_survives(running)


@pytest.mark.root
def test_a_program_that_another_group_can_write_is_refused(lab):
    lab.host()
    lab.login("host")
    os.chown(lab.bin / "brokerd", -1, 65534)
    (lab.bin / "brokerd").chmod(0o775)
    assert_one_line(lab.broker("restart"), "another group", status=1)


def test_the_successor_comes_from_the_daemons_own_path(lab):
    lab.host()
    lab.login("host")
    own = lab.status()["exe"]
    os.rename(own, lab.bin / "brokerd.old")
    install(lab)
    assert f"the running daemon is {own}" in output(lab.run(BIN / "broker", "restart"))
    assert lab.status()["exe"] == own


def test_with_no_daemon_there_is_nothing_to_do(lab):
    assert output(lab.broker("restart")).startswith("No daemon is running")
    assert lab.status()["pid"] is None
    assert_one_line(lab.run("brokerd", "--succeed"), "broker restart", status=1)
