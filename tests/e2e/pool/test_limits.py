"""A fleet under ordinary limits. Each HostKeyAlias is a route, and so a connection, of its own."""
import subprocess

import pytest
from helpers import assert_one_line, assert_survives, finish, output, start_held
from lab import PASSWORD, wait_until
from lab.processes import command_line, marked, peak_resident_kib


def fleet(lab, **settings):
    server = lab.host(MaxStartups=200, PubkeyAuthentication="yes", **settings)
    lab.known_hosts.write_text(server.known_hosts_line("*"))
    return server


def call_each(lab, numbers, *words, **options):
    calls = [
        lab.start_ssh(f"-oHostKeyAlias=r{n}", *[word.format(n) for word in words], stdin=subprocess.DEVNULL, **options)
        for n in numbers
    ]
    assert finish(calls) == [(0, "", "")] * len(calls)


def helpers(lab):
    return [pid for pid in marked(lab.mark) if " control-path " in command_line(pid)]


def test_running_out_of_locked_memory_costs_no_login_and_no_rekey(lab):
    server = fleet(lab, password=PASSWORD * 17, RekeyLimit="32K")
    server.authorize(lab.key("rsa", "rsa"))
    lab.start_daemon("ulimit -l 64")
    running = start_held(lab, "-i", lab.key("rsa"), "host")
    for first in 0, 130:
        call_each(lab, range(first, first + 130), "host", "true", env=lab.askpass(PASSWORD * 17))
    call_each(lab, range(300, 320), "-i", str(lab.key("rsa")), "host", "true")
    assert len(output(lab.ssh("-i", lab.key("rsa"), "host", "head -c 500000 /dev/zero"))) == 500_000
    assert_survives(running)
    assert server.logins() == 281


@pytest.mark.concurrent
@pytest.mark.parametrize("proxied", [False, pytest.param(True, marks=pytest.mark.debian)])
def test_idle_connections_make_room_and_keep_their_passwords(lab, proxied):
    server = fleet(lab)
    if proxied:
        lab.configure("Host host\n  ProxyCommand busybox nc %h %p")
    lab.start_daemon("ulimit -n 80")
    running = start_held(lab, "host", env=lab.askpass())
    for first in 0, 40:
        call_each(lab, range(first, first + 40), "host", "true", env=lab.askpass())
    assert len(lab.status()["connections"]) < 60 and "short of descriptors" in lab.log()
    call_each(lab, range(40), "host", "true")
    assert_survives(running)
    assert len(lab.asked()) == 81 and server.failed_passwords() == 0


def test_control_path_helpers_take_nothing_from_the_daemon(lab):
    fleet(lab).authorize(lab.key())
    lab.start_daemon("ulimit -n 64")
    master = ["-oControlMaster=auto", "-oControlPersist=600", f"-oControlPath={lab.folder}/cp{{}}"]
    call_each(lab, range(60), *master, "host", "true")
    assert len(helpers(lab)) == 60 and lab.status()["pid"]
    assert output(lab.stock_ssh("-S", lab.folder / "cp0", "-oProxyCommand=false", "host", "echo ok")) == "ok\n"
    call_each(lab, [0], *master, "host", "true")  # its connection may have had to make room
    output(lab.ssh("-oHostKeyAlias=r0", "-S", lab.folder / "cp0", "-O", "exit", "host"))
    wait_until(lambda: len(helpers(lab)) == 59)


def test_control_commands_get_through_when_there_is_no_room_for_callers(lab):
    lab.key_host()
    lab.start_daemon("ulimit -n 64")
    callers = [lab.start_ssh("-N", "host") for _ in range(30)]
    wait_until(lambda: len(lab.channels()) == 20)
    output(lab.broker("logout", "--all"))
    wait_until(lambda: len(lab.channels()) == 10, "those that waited to be served")
    output(lab.broker("stop", "--force"))
    assert [caller.wait(60) for caller in callers] == [255] * 30


def test_no_helper_is_started_for_a_tool_whose_copies_are_ours(lab):
    lab.key_host()
    master = ["-oControlMaster=auto", "-oControlPersist=600", f"-oControlPath={lab.folder}/cp"]
    output(lab.ssh(*master, "host", "true", env={"BROKER_ANSIBLE_ALL_OURS": "yes"}))
    assert helpers(lab) == [] and not (lab.folder / "cp").exists()


def test_files_inside_their_limits_are_survived(lab):
    server = lab.key_host()
    running, pid = start_held(lab, "host"), lab.status()["pid"]
    lab.settings.write_text("a" + ".a" * 100_000 + " = 1\n")
    assert_one_line(lab.broker("reload"), "line 1", "dots", status=1)
    before = peak_resident_kib(pid)
    for filler in "\n", "a ":
        lab.known_hosts.write_text(filler * (8_000_000 // len(filler)) + "\n" + server.known_hosts_line())
        output(lab.ssh("host", "true"))
    assert peak_resident_kib(pid) - before < 80_000
    assert_survives(running)
    assert server.logins() == 1
