"""rsync, git, ssh-copy-id, and stock programs at a ControlPath."""
import os
import re
import socket

import pytest
from helpers import output
from lab import USER, wait_until
from lab.tools import SSH, tool


def master(lab, persist="60"):
    return ["-oControlMaster=auto", f"-oControlPersist={persist}", f"-oControlPath={lab.folder}/master"]


def test_rsync_pushes_and_pulls_on_one_login(lab):
    server = lab.host()
    lab.login("host")
    data = os.urandom(3_000_000)
    (lab.folder / "a file").write_bytes(data)
    output(lab.run("rsync", "-e", f"{lab.bin}/broker-ssh -F {lab.config}", "a file", "host:"))
    output(lab.run("broker-rsync", "-ave", f"/no/such/ssh -F '{lab.config}'", "host:a file", "one"))
    output(lab.broker("rsync", f"--rsh=ssh -F {lab.config}", "host:a file", "two"))
    output(lab.broker("with", "rsync", "host:a file", "three", env={"RSYNC_RSH": f"ssh -F {lab.config}"}))
    assert [(lab.folder / name).read_bytes() for name in ("one", "two", "three")] == [data] * 3
    assert server.connections() == 1


def test_stock_sftp_and_scp_over_broker_ssh(lab):
    server = lab.host()
    lab.login("host")
    (lab.folder / "file").write_text("data")
    through = ["-S", lab.bin / "broker-ssh", "-F", lab.config]
    output(lab.run(tool("sftp"), *through, "-b", "-", "host", input="put file one\n"))
    output(lab.run(tool("scp"), *through, "file", "host:two"))
    output(lab.run(tool("scp"), "-O", *through, "file", "host:three"))
    assert [(server.home / name).read_text() for name in ("one", "two", "three")] == ["data"] * 3
    assert server.connections() == 1


def test_git_clones_and_pushes(lab):
    server = lab.host()
    lab.login("host")
    script = f"""set -e
        git init -q --bare {server.home}/repo
        git clone -q ssh://host/~/repo work 2>/dev/null
        git -C work -c user.name=lab -c user.email=lab@example.org commit -q --allow-empty -m first
        git -C work push -q origin HEAD
        git clone -q host:repo again
        git -C again log --format=%s"""
    assert output(lab.broker("with", "sh", "-c", script, env={"GIT_SSH_COMMAND": f"ssh -F {lab.config}"})) == "first\n"
    assert server.connections() == 1


@pytest.mark.debian
def test_ssh_copy_id_is_not_fooled_by_a_password_connection(lab):
    server = lab.host(PubkeyAuthentication="yes", AuthorizedKeysFile=".ssh/authorized_keys")
    lab.login("host")
    (lab.folder / ".ssh").mkdir()
    command = ["with", "ssh-copy-id", "-F", lab.config, "-i", lab.key("new"), "host"]
    assert "Number of key(s) added: 1" in output(lab.broker(*command))
    assert "All keys were skipped" in lab.broker(*command).stderr
    assert (server.count("^Accepted password"), server.count("^Accepted publickey")) == (1, 1)


def test_the_helper_serves_stock_ssh_until_control_persist_is_over(lab):
    server = lab.host()
    lab.login("host")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(lab.folder / "master"))
    output(lab.ssh(*master(lab), "host", "true"))
    result = lab.stock_ssh(*master(lab), "host", "cat; echo err >&2; exit 6", input="in")
    assert (result.returncode, result.stdout, result.stderr) == (6, "in", "err\n")
    output(lab.ssh(*master(lab, "1"), "host", "true"))
    wait_until(lambda: not (lab.folder / "master").exists())
    assert server.connections() == 1


def test_the_helper_refuses_a_path_that_two_routes_claim(lab):
    one, two = lab.key_host("one"), lab.key_host("two")
    for name in "one", "two":
        output(lab.ssh(*master(lab), name, "true"))
    result = lab.stock_ssh("-S", lab.folder / "master", "one", "echo $HOME")
    assert result.stdout == f"{one.home}\n" and "two routes" in result.stderr
    assert (one.logins(), two.logins()) == (2, 1)
    output(lab.broker("stop"))
    wait_until(lambda: not (lab.folder / "master").exists())


def test_a_live_master_or_an_impossible_path_is_left_alone(lab):
    lab.key_host()
    stock = lab.start(SSH, "-F", lab.config, "-MNS", lab.folder / "master", "host")
    wait_until((lab.folder / "master").exists)
    output(lab.ssh(*master(lab), "host", "true"))
    assert f"pid={stock.pid}" in lab.stock_ssh("-S", lab.folder / "master", "-O", "check", "host").stderr
    for path in "/no/such/folder/%r", "x" * 200:
        result = lab.ssh("-oControlMaster=auto", f"-oControlPath={path}", f"{USER}@host", "true")
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "flags, env", [(["-oKbdInteractiveDevices=pam"], {"BROKER_FALLBACK": "auto"}), ([], {"BROKER_REUSE": "no"})]
)
def test_a_call_outside_the_pool_contests_the_path_too(lab, flags, env):
    lab.key_host("one")
    two = lab.key_host("two")
    output(lab.ssh(*master(lab), "one", "true"))
    output(lab.ssh(*master(lab), *flags, "two", "true", env=env))
    assert lab.stock_ssh("-S", lab.folder / "master", "two", "echo $HOME").stdout == f"{two.home}\n"


@pytest.mark.debian
def test_mosh_works_every_time_over_a_held_login(lab):
    server = lab.host()
    lab.login("host")
    answering = lab.script("server", "echo MOSH CONNECT 60001 " + "k" * 22)
    showing = lab.script("client", 'case $1 in -c) echo 8;; *) echo "to $2 $3";; esac')
    words = "with", "mosh", f"--ssh=ssh -F {lab.config}", f"--server={answering}", f"--client={showing}", "host"
    for _ in range(2):
        assert f"to {server.address} 60001" in output(lab.broker(*words))
    assert server.connections() == 1


@pytest.mark.debian
def test_a_call_that_declines_sharing_still_hears_from_its_proxy_command(lab):
    server = lab.key_host()
    proxy = lab.script("proxy", 'echo "reached $1" >&2; exec busybox nc "$@"')
    for _ in range(2):
        result = lab.ssh("-Snone", f"-oProxyCommand={proxy} %h %p", "host", "true")
        assert (result.returncode, result.stderr) == (0, f"reached {server.address}\n")
    assert server.logins() == 1


def test_the_version_and_the_usage(lab):
    assert re.match(r"OpenSSH_10\.\d+p\d ssh-broker_", lab.run("broker-ssh", "-V").stderr)
    for name in "ssh", "scp", "sftp":
        assert output(lab.run(f"broker-{name}", "--help")).startswith(f"usage: broker-{name}")
