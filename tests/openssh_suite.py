"""Runs OpenSSH's own regression tests, as Debian's openssh-tests installs them, with us as the client."""
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from lab import USER, Lab
from lab.processes import free_port

SUITE = Path("/usr/lib/openssh/regress")
POOLED = [
    "connect",
    "connect-uri",
    "proxy-connect",
    "exit-status",
    "exit-status-signal",
    "stderr-data",
    "stderr-after-eof",
    "transfer",
    "yes-head",
    "cfginclude",
    "portnum",
    "localcommand",
    "host-expand",
    "sftp-uri",
    "scp3",
    "dynamic-forward",
    "connection-timeout",
]
# These edit keys and server settings between calls, so each call needs a connection of its own.
PRIVATE = ["envpass", "banner", "cert-file", "agent", "percent"]
PRIVATE += ["agent-restrict", "cert-hostkey", "knownhosts-command", "hostkey-rotate", "multipubkey"]


def confined(lab: Lab, program: str) -> str:
    """The suite also calls its client from inside an sshd session, where the lab's variables are gone."""
    variables = [f"{name}={value}" for name, value in lab.env.items() if name.startswith("BROKER_")]
    command = shlex.join(["env", *variables, str(lab.bin / program)])
    return str(lab.script(f"confined/{program}", f'exec {command} "$@"'))


def passes(name: str) -> bool:
    with Lab() as lab:
        work = lab.folder / "work"
        work.mkdir()
        for helper in "netcat", "mkdtemp":
            shutil.copy(SUITE / helper, work)
        # Without this the suite would also give its servers FIDO host keys, which we do not take.
        features = (SUITE / "config.h").read_text().splitlines(keepends=True)
        (work / "config.h").write_text("".join(line for line in features if "ENABLE_SK" not in line))
        lab.env["BROKER_REUSE"] = "no" if name in PRIVATE else "yes"
        env = {
            "TEST_SSH_SSH": confined(lab, "broker-ssh"),
            "TEST_SSH_SFTP": confined(lab, "broker-sftp"),
            "TEST_SSH_SCP": confined(lab, "broker-scp"),
            "TEST_SSH_SSHD": "/usr/sbin/sshd",
            "TEST_SSH_SFTPSERVER": "/usr/lib/openssh/sftp-server",
            "TEST_SSH_PORT": str(free_port()),
            "TEST_SHELL": "/bin/sh",
            "TEST_SSH_UNSAFE_PERMISSIONS": "1",
            "BUILDDIR": str(work),
            "TEST_SSH_SSHKEYGEN": "/usr/bin/ssh-keygen",
            "TEST_SSH_SSHAGENT": "/usr/bin/ssh-agent",
            "TEST_SSH_SSHADD": "/usr/bin/ssh-add",
            "LOGNAME": USER,
            "HOME": os.path.expanduser(f"~{USER}"),
        }
        with (lab.folder / "report").open("w+") as report:
            result = lab.run(
                "sh",
                SUITE / "test-exec.sh",
                work,
                SUITE / f"{name}.sh",
                env=env,
                cwd=work,
                timeout=600,
                stdout=report,
                stderr=subprocess.STDOUT,
            )
            report.seek(0)
            text = report.read()
        passed = result.returncode == 0 and "SKIPPED" not in text
        print(f"{'ok    ' if passed else 'FAILED'} {name}" + ("" if passed else f"\n{text[-3000:]}"), flush=True)
        return passed


def main() -> int:
    if not SUITE.exists():
        sys.exit(f"{SUITE} is missing: run packaging/setup.sh tests")
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    results = [passes(name) for name in sys.argv[1:] or POOLED + PRIVATE]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
