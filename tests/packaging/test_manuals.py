"""The man pages and the example settings keep up with the programs."""
import re
from pathlib import Path

import pytest

SETTINGS_SOURCE = Path(__file__).resolve().parents[2] / "broker/settings/settings.cpp"
EXAMPLE = "share/doc/ssh-broker/examples/broker.toml"


def manual(lab, name):
    result = lab.run("man", "--warnings=w", "-M", lab.bin.parent / "share/man", name, env={"MANWIDTH": "80"})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def long_flags(text):
    return set(re.findall(r"--[a-z][a-z-]+", text))


def settings_keys():
    keys = set(re.findall(r'\{"(\w+)",\s+\[&\]', SETTINGS_SOURCE.read_text()))
    assert {"idle_timeout", "host", "sudo"} <= keys
    return ["[[host]]", "[[delegate]]", *(f"{key} = " for key in keys - {"host"})]


def test_every_program_has_a_page_that_renders_cleanly(lab):
    for name in [program.name for program in lab.bin.iterdir()] + ["broker.toml"]:
        page = manual(lab, name)
        assert name in page.partition("SYNOPSIS")[0]
        assert "PROJECT_VERSION" not in page


def test_every_command_and_flag_is_described_and_completed(lab, prefix):
    def completed(*words):
        return set(lab.run(prefix / "share/ssh-broker/candidates", *words).stdout.split())

    page = manual(lab, "broker")
    commands = re.findall(r"^  (\w+) ", lab.broker("--help").stdout, re.MULTILINE)
    assert "status" in commands and set(commands) <= completed("broker", "")
    for command in commands:
        assert f"broker {command}" in page
        said = lab.broker("help", command)
        assert said.returncode == 0 and command in said.stdout and said.stdout == lab.broker(command, "--help").stdout
        flags = long_flags(re.sub(r"(?m)^  broker rsync .*", "", said.stdout)) - {"--help"}  # less rsync's own
        if command not in ("ssh", "sftp", "scp"):
            described = manual(lab, "broker-ssh") if command == "rsync" else page
            assert flags <= long_flags(described) & completed("broker", command, "--"), command
        if command not in ("ssh", "sftp", "scp", "rsync"):
            assert completed("broker", command, "--") - {"words", "--help"} <= flags, command
    flags = long_flags(lab.run("brokerd", "--help").stdout)
    assert flags and flags <= long_flags(manual(lab, "brokerd")) & completed("brokerd", "--")


@pytest.mark.parametrize("where", ["page", "example"])
def test_every_key_is_described(lab, prefix, where):
    text = manual(lab, "broker.toml").partition("EXAMPLES")[0] if where == "page" else (prefix / EXAMPLE).read_text()
    assert [key for key in settings_keys() if not re.search(f"^ *{re.escape(key)}", text, re.MULTILINE)] == []


def test_the_examples_are_valid_settings(lab, prefix):
    in_page = re.split(r"EXAMPLES|An\s+annotated", manual(lab, "broker.toml"))[1]
    for text, status in ((prefix / EXAMPLE).read_text(), 0), (in_page, 0), ("idle_timeuot = 1\n", 1):
        lab.settings.write_text(text)
        result = lab.run("brokerd", "--check")
        assert result.returncode == status, result.stderr
