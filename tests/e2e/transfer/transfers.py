"""What the tests of sftp and scp share: two folders, and running ours and OpenSSH's on the same files."""
import os
import random
import shutil
import stat
import sys
from pathlib import Path
from lab.tools import PATH, SFTP_SERVER

OLD = 1_000_000_000
BIG = random.Random(1).randbytes(3_000_001)
ODD_NAMES = ["with space", "it's", 'say "hi"', "st*r", "[x]", "é#;$"]


def populate(folder):
    # The folder itself stays, as a server that the daemon has started ahead is already in it.
    for path in folder.glob("*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name in "tree/sub/deep", "tree/empty", "tree/locked", "box":
        (folder / name).mkdir(parents=True)
    side = folder.name.encode()
    files = {
        "a.txt": (side, 0o644),
        "b.txt": (b"b" + side, 0o666),
        ".hidden.txt": (b"h", 0o600),
        "zero": (b"", 0o640),
        "tool": (b"#!" + side, 0o4755),
        "read-only": (b"r", 0o444),
        "big": (BIG, 0o644),
        "half": (BIG[:1_000_000], 0o600),
        "tree/one": (side, 0o660),
        "tree/sub/a.txt": (b"2", 0o755),
        "tree/sub/deep/three": (BIG[:100_000], 0o600),
        "tree/locked/four": (b"4", 0o644),
        **{name: (name.encode() + side, 0o644) for name in ODD_NAMES},
    }
    for name, (content, mode) in files.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(mode)
    (folder / "tree/link").symlink_to("../a.txt")
    os.mkfifo(folder / "tree/fifo")
    (folder / "tree/sub").chmod(0o775)
    (folder / "tree/locked").chmod(0o555)
    for path in folder.rglob("*"):
        os.utime(path, (OLD, OLD))


def snapshot(folder):
    """Each file's mode and content, and whether it has the old time."""
    found = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        content = hash(path.read_bytes()) if stat.S_ISREG(status.st_mode) else None
        found[str(path.relative_to(folder))] = (oct(status.st_mode), content, status.st_mtime == OLD)
    return found


class Site:
    """Hosts `host` and `other`, which start in `there` and `beyond`. Programs run in `here`."""

    def __init__(self, lab):
        self.lab = lab
        self.here, self.there, self.beyond = (lab.folder / name for name in ("here", "there", "beyond"))
        for name, folder in ("host", self.there), ("other", self.beyond):
            lab.key_host(name, Subsystem=f"sftp {SFTP_SERVER} -d {folder}")
        self.script = lab.folder / "script"
        server = Path(__file__).with_name("scripted_sftp_server.py")
        lab.key_host("odd", Subsystem=f"sftp {sys.executable} -IS {server} {self.script} {self.there} {SFTP_SERVER}")
        # These stand first on PATH, so a call that is passed on to OpenSSH fails.
        for program in "sftp", "scp":
            lab.script(f"traps/{program}", "echo passed on >&2; exit 99")
        self.engine_only = {"PATH": f"{lab.folder}/traps:{PATH}"}
        self.reset()

    def reset(self):
        for folder in self.here, self.there, self.beyond:
            for locked in folder.rglob("locked"):
                locked.chmod(0o755)
            populate(folder)

    def misbehave(self, fault):
        """Chooses what host `odd` does. Logging out drops a server that the daemon has started ahead."""
        self.script.write_text(fault)
        self.lab.broker("logout", "--all")

    def ours(self, program, *words, engine=True, **options):
        return self.lab.run(
            f"broker-{program}",
            "-F",
            self.lab.config,
            *words,
            cwd=self.here,
            env=self.engine_only if engine else {},
            **options,
        )

    def stock(self, program, *words, **options):
        master = ["-oControlMaster=auto", "-oControlPersist=60", f"-oControlPath={self.lab.folder}/master-%n"]
        return self.lab.run(program, "-F", self.lab.config, *master, *words, cwd=self.here, **options)

    def outcome(self, result):
        """Lines are sorted, as files that are in flight together may finish in any order."""
        return {
            "status": result.returncode,
            "stdout": sorted(result.stdout.splitlines(keepends=True)),
            "stderr": sorted(result.stderr.splitlines(keepends=True)),
            **{
                f"{folder.name}/{name}": facts
                for folder in (self.here, self.there, self.beyond)
                for name, facts in snapshot(folder).items()
            },
        }

    def compare(self, program, *words, batch="", engine=True):
        expected = self.outcome(self.stock(program, *words, input=batch.encode()))
        self.reset()
        actual = self.outcome(self.ours(program, *words, input=batch.encode(), engine=engine))
        differences = [
            f"{key}: {actual.get(key)}, but OpenSSH has {expected.get(key)}"
            for key in sorted({*actual, *expected})
            if actual.get(key) != expected.get(key)
        ]
        assert not differences, "\n".join(differences)
        return expected["status"]
