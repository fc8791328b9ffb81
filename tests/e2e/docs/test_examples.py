"""The `console` blocks of the README and the guides work, in order, and print what they show.

The pages name the hosts 192.0.2.N and the user `deploy`. Those, and all numbers, may differ in the output.
"""
import os
import re
import shutil
from pathlib import Path

import pexpect
import pytest
from lab import PASSWORD, USER
from lab.ansible import PROGRAMS, encrypt, write_inventory
from lab.odd_server import CODE_ROUND, PASSWORD_ROUND, OddServer
from lab.tools import NSS_WRAPPER

pytestmark = pytest.mark.ansible

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
ADDRESSES = {"build": "192.0.2.5", "web1": "192.0.2.11", "web2": "192.0.2.12"}
VARIABLE_PARTS = [
    (r"\x1b\[[\d;]*m", ""), (r"\w+@[\w.]+(:\d+)?", "ACCOUNT"), (r"\b[0-9a-f]{12}\b", "RUN"), (r"\*+", "*"),
    (r"key exchange.*", ""), (r"[\d.]*\d( ?(ms|s|B|KiB|MiB)\b)?", "N"), (r"\btimes\b", "time"), (r"\[N/N\]", ""),
    (r"\b(sessions)\b", "session"), (r"(ansible-playboo|broker|bash|sh) N", "CALLER"), (r"\s+", " "),
]


def blocks(page, kind):
    return re.findall(rf"(?ms)^```{kind}\n(.*?)^```", page.read_text())


def shape(line):
    for pattern, replacement in VARIABLE_PARTS:
        line = re.sub(pattern, replacement, line)
    return line.strip()


class Reader:
    """Someone at a shell, with the project of the first guide."""

    def __init__(self, lab, knows_hosts, has_vault):
        self.lab = lab
        for name, address in ADDRESSES.items():
            server = lab.host(name, known=knows_hosts)
            lab.add_host(address, server.address, server.port)
        self.coded = OddServer(lab, "db1.example.org", [PASSWORD_ROUND, CODE_ROUND])
        (lab.folder / "srv/build").mkdir(parents=True)
        (lab.folder / "srv/build/app.tar").write_bytes(os.urandom(1 << 20))
        for text in blocks(ROOT / "docs/guides/send-a-build.md", "yaml"):
            (lab.folder / text.split()[1]).write_text(self.localised(text))
        if has_vault:
            encrypt(lab, "group_vars/all.yml", {"vault_password": PASSWORD})
            shutil.copy(lab.folder / "vault-password", lab.folder / ".vault-password")
        self.shell = pexpect.spawn(
            "bash", ["--norc", "--noediting"], env=self.environment(), cwd=lab.folder, encoding="utf-8", timeout=120,
            dimensions=(50, 200), echo=False,
        )
        self.shell.expect("<0>")

    def environment(self):
        """ssh finds ~/.ssh/config by the password database."""
        lab = self.lab
        (lab.folder / ".ssh").mkdir()
        shutil.copy(lab.config, lab.folder / ".ssh/config")
        (lab.folder / "passwd").write_text(f"{USER}:x:{os.getuid()}:{os.getgid()}::{lab.folder}:/bin/sh\n")
        (lab.folder / "group").write_text(f"{USER}:x:{os.getgid()}:\n")
        accounts = {f"NSS_WRAPPER_{name.upper()}": str(lab.folder / name) for name in ("passwd", "group")}
        path = f"{lab.bin}:{Path(PROGRAMS[-1]).parent}:{lab.env['PATH']}"
        own = {"LD_PRELOAD": NSS_WRAPPER, "PATH": path, "PS1": "<$?>", "TERM": "dumb", "TMPDIR": str(lab.folder)}
        return {**lab.env, **write_inventory(lab, {}), **accounts, **own}

    def localised(self, text):
        return text.replace("/srv/", f"{self.lab.folder}/srv/").replace("ansible_user: deploy", f"ansible_user: {USER}")

    def type(self, command):
        """Gives its status, and all that it showed."""
        answers = {
            "Vault password: ": lambda: "open sesame", r"[Pp]assword: ?$": lambda: PASSWORD,
            "Verification code: ": self.coded.code, r"continue connecting \(yes/no.*\? ": lambda: "yes",
        }
        self.shell.sendline(self.localised(command))
        shown = ""
        while (found := self.shell.expect([*answers, r"<(\d+)>$"])) < len(answers):
            shown += self.shell.before + self.shell.after + "\n"
            self.shell.sendline(list(answers.values())[found]())
        return int(self.shell.match.group(1)), shown + self.shell.before


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(lab, page):
    reader = Reader(lab, knows_hosts=page.stem != "send-a-build", has_vault=page.stem != "one-time-codes")
    examples = [example for block in blocks(page, "console") for example in re.split(r"(?m)^\$ ", block)[1:]]
    assert len(examples) >= 2
    try:
        for command, *expected in map(str.splitlines, examples):
            status, shown = reader.type(command)
            shapes = list(map(shape, shown.splitlines()))
            missing = [line for line in expected if line != "..." and shape(line) not in shapes]
            assert (status, missing) == (0, []), f"$ {command}\n{shown}"
    finally:
        reader.shell.close(force=True)


def test_the_guides_settings_are_valid(lab):
    examples = [text for page in ROOT.glob("docs/**/*.md") for text in blocks(page, "toml")]
    assert len(examples) >= 3
    for text in examples:
        lab.settings.write_text(text)
        assert lab.run("brokerd", "--check").returncode == 0, text
