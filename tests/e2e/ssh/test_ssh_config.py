"""Particular things in ssh_config. test_differential_config.py has the generated ones."""
import os
import re
import signal
from pathlib import Path

import pytest
from configurations import settings
from helpers import assert_one_line, output

ROOT = Path(__file__).resolve().parents[3]


def test_untidy_files_read_as_clean_ones(lab):
    clean = "Host db\n  HostName db.example.org\n  Port 2222\n  IdentityFile /a/b\n"
    results = []
    for text in clean, "\ufeff" + clean.replace("\n", "\r\n"), clean.replace("  ", "\t").replace("t 2", "t=2").lower():
        lab.config.write_bytes(text.encode())
        results.append(output(lab.ssh("-G", "db")))
    assert "port 2222\n" in results[0] and results == [results[0]] * 3
    lab.config.write_bytes(clean.encode("utf-16"))
    assert_one_line(lab.ssh("-G", "db"), "UTF-16")


def test_algorithm_lists(lab):
    def ciphers(value):
        return settings(lab.ssh("-G", f"-oCiphers={value}", "x"))["ciphers"][0].split(",")

    default = ciphers("-none-such")
    assert default[0] == "aes128-gcm@openssh.com" and not [name for name in default if "cbc" in name]
    assert ciphers("+3des-cbc") == [*default, "3des-cbc"]
    assert ciphers("^aes256-ctr") == ["aes256-ctr", *default[:-1]]
    assert ciphers("-aes*") == ["chacha20-poly1305@openssh.com"]
    assert set(default) < set(output(lab.ssh("-Q", "cipher")).split())


def test_canonical_names_and_the_second_pass(lab):
    lab.config.write_text(
        "CanonicalizeHostname yes\nMatch canonical host 127.0.0.9\n  Port 7\nHost short\n  HostName 127.0.0.9\n"
    )
    assert settings(lab.ssh("-G", "short"))["port"] == settings(lab.stock_ssh("-G", "short"))["port"] == ["7"]
    assert_one_line(lab.ssh("-G", "-oCanonicalizeFallbackLocal=no", "elsewhere"), "Could not resolve")


@pytest.mark.parametrize(
    "config, words",
    [
        ("Include {own} {own}", "deeper than 16"),
        ("Include /dev/zero", "over the limit"),
        ("Host x\n  ProxyJump x", "jumphost loop"),
        ("Host x\n  ProxyJump " + ",".join(["y"] * 100_000), "limit of 16 jump hosts"),
    ],
    ids=["includes", "size", "jump loop", "jump list"],
)
def test_limits_are_refused_quickly(lab, config, words):
    """The caps are far above what a refusal takes, and far below what working through the input would."""
    lab.config.write_text(config.format(own=lab.config) + "\n")
    lab.config.chmod(0o600)
    call = lab.start("sh", "-c", f"ulimit -t 10; exec {lab.bin}/broker-ssh -F {lab.config} x true")
    errors = call.stderr.read()
    _, status, usage = os.wait4(call.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 255 and words in errors and len(errors.splitlines()) == 1
    assert usage.ru_maxrss < 500_000


def test_remote_and_local_commands_the_banner_and_the_log_file(lab):
    (lab.folder / "banner").write_text("Welcome\n")
    lab.key_host(Banner=lab.folder / "banner")
    lab.configure("Host host\n  RemoteCommand echo remote %n\n  PermitLocalCommand yes\n  LocalCommand echo local %n")
    result = lab.ssh("-v", "-E", "log", "host")
    assert (output(result), result.stderr) == ("local host\nremote host\n", "Welcome\n")
    assert "debug1: Exit status 0" in (lab.folder / "log").read_text()
    assert_one_line(lab.ssh("host", "true"), "Cannot execute command-line and remote command")


def test_the_docs_list_every_keyword_under_its_support():
    source = (ROOT / "client/config/keywords.cpp").read_text()
    table = re.findall(r'\{"(\w+)",\s+\w+,\s+(honoured|harmless|falls_back)', source)
    page = (ROOT / "docs/differences.md").read_text().replace("| left to OpenSSH |", "| falls_back |")
    rows = re.findall(r"(?m)^\| (honoured|harmless|falls_back) \|(.*)\|$", page)
    assert len(table) > 100
    assert sorted(table) == sorted((name, support) for support, names in rows for name in re.findall(r"\w+", names))


def test_match_exec_under_a_caller_that_ignores_sigchld(lab):
    lab.config.write_text("Match exec false\n  Port 7\n")
    assert "port 22\n" in output(lab.ssh("-G", "x", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)))


@pytest.mark.parametrize(
    "first", ["ProxyJump none", "ProxyJump NONE", "ProxyJump a", "ProxyCommand none", "ProxyCommand a"]
)
@pytest.mark.parametrize("second", ["ProxyJump none", "ProxyJump b", "ProxyCommand none", "ProxyCommand b"])
def test_which_proxy_wins(lab, first, second):
    lab.configure(f"Host h\n  {first}\nHost *\n  {second}\n  ProxyCommand last")
    ours, stock = (
        re.findall("proxy(?:jump|command) .*", output(ssh("-G", "h"))) for ssh in (lab.ssh, lab.stock_ssh)
    )
    assert ours == stock


@pytest.mark.parametrize(
    "text",
    ['ProxyJump "a"', "ProxyJump 'u@a':22,\"b\"", 'ProxyJump a"b', "Match host h all\nPort 7", "Match !all\nPort 7",
     "Match host web all\nPort 7", "Match host h user me all\nPort 7", "Match all host h\nPort 7"],
)
def test_odd_lines_read_as_in_openssh(lab, text):
    lab.config.write_text(text + "\n")
    ours, stock = (
        (result.returncode, re.findall("(?m)^(?:proxyjump|port) .*", result.stdout))
        for result in (lab.ssh("-G", "h"), lab.stock_ssh("-G", "h"))
    )
    assert ours == stock


def test_a_quoted_jump_host_is_used(lab):
    bastion, _ = lab.key_host("bastion"), lab.key_host()
    lab.configure('Host host\n  ProxyJump "bastion"')
    output(lab.ssh("host", "true"))
    assert bastion.logins() == 1


def test_an_algorithm_that_we_lack_is_skipped(lab):
    lab.key_host()
    lab.configure("Host other\n  Ciphers from-the-future\nHost host\n  KexAlgorithms from-the-future,curve25519-sha256")
    output(lab.ssh("host", "true"))
    assert_one_line(lab.ssh("-oKexAlgorithms=from-the-future", "host", "true"), "leaves no algorithm", "OpenSSH's ssh")


def test_tokens_reach_the_variables_and_a_stray_percent_stays(lab):
    lab.key_host()
    lab.configure("SetEnv LAB_A=%n-${LANG} LAB_B=100% LAB_A=later")
    assert output(lab.ssh("host", "echo $LAB_A $LAB_B")) == "host-C.UTF-8 100%\n"


def test_refuse_connection(lab):
    lab.config.write_text('Host old\n  RefuseConnection "use new"\n')
    assert_one_line(lab.ssh("old", "true"), "line 2: RefuseConnection: use new")
    output(lab.ssh("-G", "new"))
