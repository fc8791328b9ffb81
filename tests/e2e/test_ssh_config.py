"""ssh_config, beside `ssh -G`."""
import random
import re
import signal
from pathlib import Path

import pytest
from helpers import assert_one_line, output

ROOT = Path(__file__).resolve().parents[2]

VALUES = {
    "User": ["alice", "bob", '"carol"'],
    "HostName": ["%h.example.org", "db1.example.org", "WEB2", "192.0.2.7"],
    "Port": ["22", "2222", "022"],
    "BatchMode": ["yes", "No", "true"],
    "AddressFamily": ["inet", "inet6", "any"],
    "ConnectTimeout": ["5", "1m30s"],
    "ServerAliveCountMax": ["1", "9"],
    "Compression": ["yes", "no"],
    "StrictHostKeyChecking": ["yes", "off", "accept-new", "ask"],
    "RequestTTY": ["force", "no", "auto", "yes"],
    "IdentityFile": ["~/.ssh/a", '"/k/with space"', "/k/%h"],
    "CertificateFile": ["/c/1", "/c/2"],
    "UserKnownHostsFile": ["/a/%h /b/%p", "~/%r/${LAB_DIR}", "none"],
    "IdentityAgent": ["none", "/run/%i/%u"],
    "SendEnv": ["LANG LC_*", "-LC_*", "X"],
    "SetEnv": ["A=1 B=2", '"C=x y"'],
    "HostKeyAlias": ["Alias"],
    "ProxyCommand": ["nc %h %p # kept", "none"],
    "ProxyJump": ["u@hop:2200", "one,two", "none"],
    "RemoteCommand": ["echo %n %k %C %%"],
    "LocalCommand": ["echo %d"],
    "PermitLocalCommand": ["yes"],
    "LocalForward": ["8080 localhost:80", "[::1]:1 a:2", "/l/s [::1]:2"],
    "RemoteForward": ["0 a:1", "*:9 /run/%h", "1080"],
    "DynamicForward": ["1080", "localhost:1081"],
    "ControlPath": ["/c/%C-%L-%l", "~/%r@%h:%p", "none"],
    "ControlMaster": ["auto", "yes"],
    "ControlPersist": ["10m", "yes", "no"],
    "ForwardAgent": ["yes", "no"],
    "LogLevel": ["quiet", "ERROR", "Verbose"],
    "IdentitiesOnly": ["yes"],
    "EscapeChar": ["none", "%"],
    "ChallengeResponseAuthentication": ["no"],
    "PreferredAuthentications": ["password,publickey"],
    "Ciphers": ["aes256-ctr,aes128-ctr"],
    "MACs": ["hmac-sha2-512"],
    "Protocol": ["2"],
    "UseKeychain": ["yes"],
    "NumberOfPasswordPrompts": ["1"],
    "GatewayPorts": ["yes"],
    "PubkeyAuthentication": ["no"],
}
COMPARED = {name.lower() for name in VALUES} - {"ciphers", "macs"} | {"host", "kbdinteractiveauthentication"}
PATTERNS = ["*", "db*", "db1", "web?", "*.example.org", "!db1", "!*.org", "WEB2", "web2", "192.0.2.*"]
HOSTS = ["db1", "web2", "WEB2", "bob@db1.example.org", "ssh://carol@other:2200"]


def block_header(pick):
    if pick.random() < 0.5:
        return "Host " + " ".join(pick.sample(PATTERNS, pick.randint(1, 3)))
    criteria = [
        f"host {','.join(pick.sample(PATTERNS, 2))}",
        f"originalhost {pick.choice(PATTERNS)}",
        "user alice,bob",
        "localuser *",
        'exec "test %p = 22"',
        "exec false",
        "final",
        "canonical",
    ]
    chosen = [pick.choice(["", "", "!"]) + criterion for criterion in pick.sample(criteria, pick.randint(1, 2))]
    return "Match " + pick.choice([" ".join(chosen)] * 5 + ["all", "final all"])


def generate(pick, folder, depth=0):
    lines = []
    for _ in range(pick.randint(5, 25)):
        roll = pick.random()
        if roll < 0.25:
            lines.append(block_header(pick))
        elif roll < 0.3 and depth < 2:
            stem = folder / f"inc{pick.randrange(10 ** 9)}"
            for suffix in "ba":
                Path(f"{stem}.{suffix}").write_text(generate(pick, folder, depth + 1))
            lines.append(f"Include {stem}.*")
        else:
            name = pick.choice(list(VALUES))
            spelling = pick.choice([name, name.lower(), name.upper()])
            lines.append(
                pick.choice(["", "  ", "\t"])
                + spelling
                + pick.choice([" ", "=", " = ", "\t"])
                + pick.choice(VALUES[name])
            )
    return "\n".join(lines) + "\n"


def settings(result, names=COMPARED):
    found = {}
    for line in output(result).splitlines():
        name, _, value = line.partition(" ")
        if name in names:
            found.setdefault(name, []).append(value)
    return found


@pytest.mark.parametrize("seed", range(4))
def test_generated_files_resolve_as_in_openssh(lab, seed):
    pick = random.Random(seed)
    for _ in range(40):
        lab.config.write_text("IgnoreUnknown Use*chain\n" + generate(pick, lab.folder))
        words = ["-G", *pick.choice([[], ["-l", "alice"], ["-p2222"], ["-tt", "-oSendEnv=Y"]]), pick.choice(HOSTS)]
        ours, stock = (settings(call(*words, env={"LAB_DIR": "dir"})) for call in (lab.ssh, lab.stock_ssh))
        assert ours == stock, f"{words}\n{lab.config.read_text()}"
    assert lab.status()["pid"] is None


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
        return settings(lab.ssh("-G", f"-oCiphers={value}", "x"), {"ciphers"})["ciphers"][0].split(",")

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
    assert settings(lab.ssh("-G", "short")) == settings(lab.stock_ssh("-G", "short"))
    assert_one_line(lab.ssh("-G", "-oCanonicalizeFallbackLocal=no", "elsewhere"), "Could not resolve")


def test_limits_are_refused_quickly(lab):
    lab.config.write_text(f"Include {lab.config} {lab.config}\n")
    assert_one_line(lab.ssh("-G", "x"), "deeper than 16")
    assert_one_line(lab.run("broker-ssh", "-F", "/dev/zero", "-G", "x"), "over the limit")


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
