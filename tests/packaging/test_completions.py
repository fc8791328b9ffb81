"""Completions, in each real shell."""
import shlex

import pexpect
import pytest

# What is typed before Tab, and the last word afterwards.
CASES = [
    ("broker logi", "login"),
    ("broker login --same", "--same-password"),
    ("broker login alp", "alpha"),
    ("broker-ssh -p 22 bet", "beta.example.org"),
    ("broker ssh deploy@alp", "deploy@alpha"),
    ("broker-sftp incl", "included"),
    ("broker-ssh -F other elsew", "elsewhere"),
    ("broker-ssh -F othe", "other"),
    ("broker-scp file alp", "alpha:"),
    ("broker rsync -a othe", "other"),
    ("broker run hel", "held"),
    ("broker audit --since yes", "yesterday"),
    ("broker help logi", "login"),
    ("broker logout hel", "held"),
    ("broker status 127.0.0", "127.0.0.2"),
    ("broker with broker-rsy", "broker-rsync"),
    ("broker-ssh wil", "wil"),
    ("broker-ssh alpha bet", "bet"),
]


@pytest.fixture
def environment(lab):
    (lab.folder / ".ssh/more configs").mkdir(parents=True)
    (lab.folder / ".ssh/config").write_text('Include "more configs/*"\nHost alpha "beta.example.org" wild* !wilt\n')
    (lab.folder / ".ssh/more configs/one").write_text("  host=included # wilder\n")
    (lab.folder / "other").write_text("Host elsewhere\n")
    lab.host("held")
    lab.login("held")
    return {**lab.env, "PATH": f"{lab.bin}:{lab.env['PATH']}", "TERM": "dumb", "PS1": "ready> "}


def press_tab(lab, environment, shell, setup):
    """Completes each case, then puts a printf in front of the line instead of running it."""
    terminal = pexpect.spawn(
        shell[0], shell[1:], env=environment, cwd=lab.folder, encoding="utf-8", timeout=60, dimensions=(24, 400)
    )
    terminal.delaybeforesend = None
    try:
        terminal.expect("ready> ")
        terminal.sendline(setup)
        results = []
        for typed, _ in CASES:
            terminal.expect("ready> ")
            terminal.send(f"{typed}\t\x01printf '<%s>' \x05; echo DO''NE\n")
            terminal.expect(r"<([^<>]*)>DONE")
            results.append((typed, terminal.match.group(1)))
        return results
    finally:
        terminal.close(force=True)


def test_bash(lab, prefix, environment):
    script = shlex.quote(str(prefix / "share/bash-completion/completions/broker-ssh"))
    assert press_tab(lab, environment, ["bash", "--norc", "--noprofile"], f". {script}") == CASES


def test_zsh(lab, prefix, environment):
    folder = shlex.quote(str(prefix / "share/zsh/site-functions"))
    setup = f"bindkey -e; fpath=({folder} $fpath); autoload compinit; compinit -u -D"
    assert press_tab(lab, environment, ["zsh", "-f"], setup) == CASES


def test_fish(lab, prefix, environment):
    for typed, expected in CASES:
        result = lab.run(
            "fish",
            "--no-config",
            "-c",
            "set fish_complete_path $argv[1]; set -a fish_function_path $__fish_data_dir/functions;"
            "complete -C $argv[2]",
            prefix / "share/fish/vendor_completions.d",
            typed,
            env=environment,
        )
        offered = {line.split("\t")[0] for line in result.stdout.splitlines()}
        assert (offered, result.stderr) == ({expected} - {typed.split()[-1]}, ""), typed
