"""Copies that go straight from host to host, on a site in network namespaces."""
import os
import signal
import time

import pytest
from copies import assert_clean, between, copied, openrsync, processes_on, synchronize, tools
from helpers import ended, finish, on_terminal, output
from lab import PASSWORD, wait_until
from lab.ansible import PROGRAMS, inventory_entry, run_play, start_play
from lab.processes import send_signal
from lab.site import PORT, Site
from lab.tools import PATH, PYTHON

pytestmark = pytest.mark.root

SIZE = 4_000_000
FIREWALL = f"tcp dport != {PORT} tcp flags syn / syn,ack"
NOTE = "now cross the controller"


def set_up(lab, source=None, target=None):
    site = Site(lab)
    hosts = site.host("source", **source or {}), site.host("target", **target or {})
    (hosts[0].home / "artifact").write_bytes(os.urandom(SIZE))
    lab.login("source", "target")
    return site, *hosts


def inventory(*servers):
    return {server.name: inventory_entry(server, ansible_password=PASSWORD) for server in servers}


def crosses_controller(site, copy):
    before = site.controllers_bytes()
    result = copy()
    assert result.returncode == 0, result.stdout + result.stderr
    return site.controllers_bytes() - before > SIZE, result.stderr


def push(lab, *options, **named):
    return between(lab, "-I", "-W", *options, "source:artifact", "target:copy", **named)


def wait_for_bytes(lab):
    return wait_until(lambda: [one for one in lab.status()["transfers"] if one["bytes"]], "the copy")[0]


def assert_nothing_left(*servers):
    for server in servers:
        assert_clean(server)
        assert server.machine.listening_ports() == [PORT] and not list(server.home.glob(".copy.*"))


@pytest.mark.ansible
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_tasks_bytes_stay_between_the_hosts_unless_it_says_carry(lab, program):
    site, source, target = set_up(lab)
    pull = synchronize(source, mode="pull", src="copy", dest=f"{source.home}/back")
    carried = {**synchronize(source, dest="carried"), "vars": {"broker_delegate": "carry"}}

    def play(*tasks):
        return lambda: run_play(lab, inventory(source, target), list(tasks), on="target", program=program)

    assert crosses_controller(site, play(synchronize(source), pull)) == (False, "")
    assert crosses_controller(site, play(carried)) == (True, "")
    assert copied(source, target) and copied(source, target, "carried")
    assert (source.home / "back").read_bytes() == (source.home / "artifact").read_bytes()
    assert (source.logins(), target.logins()) == (1, 1)
    assert_nothing_left(source, target)


@pytest.mark.parametrize("blocked", ["source", "target", "ipv4"])
def test_one_way_between_them_is_enough(lab, blocked):
    site, source, target = set_up(lab)
    for server in source, target:
        if blocked in (server.name, "ipv4"):
            server.machine.block(f"meta nfproto ipv4 {FIREWALL}" if blocked == "ipv4" else FIREWALL)
    assert crosses_controller(site, lambda: push(lab)) == (False, "") and copied(source, target)
    assert_nothing_left(source, target)


@pytest.mark.parametrize("mac", ["source", "target"])
def test_a_mac_at_either_end(lab, mac):
    site, source, target = set_up(lab, **{mac: {"variables": {"PATH": f"{openrsync(lab)}:{PATH}"}}})
    assert crosses_controller(site, lambda: between(lab, "source:artifact", "target:copy")) == (False, "")
    assert copied(source, target)


@pytest.mark.parametrize("obstacle", ["firewall", "source", "target"])
def test_without_a_link_the_copy_is_carried_and_that_is_said_once(lab, obstacle):
    without_python = {} if obstacle == "firewall" else {obstacle: {"variables": tools(lab, obstacle, "rsync")}}
    site, source, target = set_up(lab, **without_python)
    for server in (source, target) if obstacle == "firewall" else ():
        server.machine.block(FIREWALL)
    is_carried, said = crosses_controller(site, lambda: push(lab))
    assert is_carried and NOTE in said and ("firewall" if obstacle == "firewall" else "Python") in said
    assert crosses_controller(site, lambda: push(lab)) == (True, "") and copied(source, target)
    assert_nothing_left(source, target)


@pytest.mark.parametrize(
    "options, settings", [(["--carry"], ""), ([], '[[host]]\nmatch = "target"\ndelegate = "Carry"')]
)
def test_carry_opens_no_port(lab, options, settings):
    lab.settings.write_text(settings)
    site, source, target = set_up(lab)
    target.machine.run("nft add table inet count; nft add chain inet count in '{ type filter hook input priority 0; }'")
    target.machine.run(f"nft add rule inet count in {FIREWALL} counter")
    assert crosses_controller(site, lambda: push(lab, *options)) == (True, "")
    assert "packets 0 " in target.machine.run("nft list table inet count")


STRANGER = """
import socket, ssl, subprocess, sys
while True:
    lines = subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()
    for port in {int(line.split()[3].rpartition(":")[2]) for line in lines} - {%d}:
        idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(300)]
        idle[-1].sendall(b"GET / HTTP/1.0\\r\\n\\r\\n" * 50)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        try:
            print(context.wrap_socket(idle[-2]).recv(1), flush=True)
        except OSError:
            print("refused", flush=True)
        sys.stdin.read()
        sys.exit()
""" % PORT


def test_strangers_at_the_listener_neither_get_in_nor_stop_the_peer(lab):
    site, source, target = set_up(lab)
    source.machine.block(FIREWALL)
    target.machine.block(f"iifname eth0 {FIREWALL}")
    stranger = lab.start(*target.machine.launcher, PYTHON, "-c", STRANGER)
    before, copy = site.controllers_bytes(), push(lab, start=True)
    assert stranger.stdout.readline() in ("refused\n", "b''\n")
    target.machine.run("nft flush ruleset")  # in time for the source's second SYN
    assert finish([copy]) == [(0, "", "")] and site.controllers_bytes() - before < SIZE and copied(source, target)


def test_a_linked_copy_goes_on_while_the_controller_is_cut_off(lab):
    site, source, target = set_up(lab)
    copy = push(lab, "--bwlimit=1000", start=True)
    shown = wait_for_bytes(lab)
    assert (shown["way"], shown["from_name"], shown["to_name"], shown["path"]) == ("linked", "source", "target", "copy")
    with site.outage():
        wait_until((target.home / "copy").exists, "the copy to end")
    assert finish([copy]) == [(0, "", "")] and copied(source, target)


@pytest.mark.parametrize("options", [[], ["--carry"]])
@pytest.mark.parametrize("lost", ["source", "target"])
def test_a_lost_copy_says_how_far_it_came(lab, lost, options):
    _, source, target = set_up(lab)
    copy = push(lab, "--bwlimit=100", *options, start=True)
    wait_for_bytes(lab)
    output(lab.broker("logout", lost))
    [(status, _, errors)] = finish([copy])
    assert status == 255 and "the copy source -> target:copy was lost after" in errors and lost in errors
    assert_nothing_left(source, target)


@pytest.mark.parametrize("resetter", [0, 1])
def test_a_link_that_only_one_end_sees_reset_fails_the_copy(lab, resetter):
    _, *hosts = set_up(lab)
    copy = push(lab, "--bwlimit=500", start=True)
    wait_for_bytes(lab)
    hosts[resetter].machine.block("ip saddr != 10.9.0.1 ip protocol tcp", "reject with tcp reset")
    hosts[resetter].machine.block("ip6 nexthdr tcp", "reject with tcp reset")
    [(status, _, errors)] = finish([copy])
    assert status != 0 and ("link between the hosts broke" in errors or "on the target" in errors), errors
    assert_nothing_left(*hosts)


def test_rsyncs_own_timeout_ends_a_copy_whose_link_is_silent(lab):
    _, source, target = set_up(lab)
    copy = push(lab, "--bwlimit=500", "--timeout=2", start=True)
    wait_for_bytes(lab)
    for server in source, target:
        server.machine.block(f"tcp dport != {PORT}")
    [(status, _, errors)] = finish([copy])
    assert status != 0 and "timeout" in errors
    assert_nothing_left(source, target)


@pytest.mark.variations
@pytest.mark.parametrize("stage, words, seconds", [("link", 5, 17), ("confinement", 6, 32)])
def test_an_outage_while_python_starts_is_not_taken_for_want_of_python(lab, stage, words, seconds):
    """Each outage is longer than the time that Python is given."""
    pause = f"if [ $# -ge {words} ] && mkdir ~/starting 2>/dev/null; then sleep 1; fi"
    python = lab.script("slow/python3", f'{pause}; exec {PYTHON} "$@"')
    site, source, target = set_up(lab, target={"variables": {"PATH": f"{python.parent}:{PATH}"}})
    copy = push(lab, start=True)
    wait_until((target.home / "starting").exists, f"the Python for the {stage}")
    with site.outage():
        time.sleep(seconds)
    assert finish([copy])[0][0] == 0 and copied(source, target) and "not confined" not in lab.log()
    assert crosses_controller(site, lambda: push(lab)) == (False, "")


def test_the_targets_shell_starts_as_it_does_for_ssh(lab):
    _, _, target = set_up(lab, target={"shell": "/bin/bash"})
    (target.home / ".bashrc").write_text("echo read >>~/starts")
    output(push(lab, "--rsync-path=echo ${LC_CTYPE-unset} >locale; rsync"))
    assert [(target.home / name).read_text() for name in ("starts", "locale")] == ["read\n", "unset\n"]


@pytest.mark.ansible
@pytest.mark.parametrize("fault", ["interrupt", "source lost", "daemon killed"])
def test_a_copy_ends_with_its_play(lab, fault):
    _, source, target = set_up(lab)
    play = start_play(lab, inventory(source, target), [synchronize(source, rsync_opts=["--bwlimit=50"])], on="target")
    wait_for_bytes(lab)
    assert not [line for line in processes_on(source).values() if "PRIVATE KEY" in line]
    if fault == "interrupt":
        os.killpg(play.pid, signal.SIGINT)
    elif fault == "source lost":
        output(lab.broker("logout", "source"))
        assert "was lost after" in lab.finish(play).stdout
    else:
        send_signal([lab.status()["pid"]])
    assert_nothing_left(source, target)
    assert not (target.home / "copy").exists()


@pytest.mark.ansible
@pytest.mark.parametrize("program", PROGRAMS)
def test_progress_shows_on_the_terminal_and_not_in_the_plays_output(lab, program):
    source, target = lab.host("source"), lab.host("target")
    (source.home / "artifact").write_bytes(os.urandom(SIZE))
    prefix = ["sh", "-c", 'env >variables; echo "$@" >command', "sh"]
    task = synchronize(source, rsync_opts=["--bwlimit=800"])
    run_play(lab, inventory(source, target), [task], on="target", prefix=prefix, program=program)
    script = f'cd {lab.folder}; export $(grep ^ANSIBLE_[A-Z_]*=/ variables) ANSIBLE_SSH_COMMON_ARGS="-F {lab.config}"'
    terminal = on_terminal(lab, "sh", "-c", f"{script}; {lab.bin}/broker with $(cat command) >log 2>&1")
    terminal.expect(r"source -> target:copy  host to host  [\d.]+ MiB of up to 3.8 MiB  \d+ KiB/s  at most \ds left")
    assert ended(terminal) == 0 and "host to host" not in (lab.folder / "log").read_text()
