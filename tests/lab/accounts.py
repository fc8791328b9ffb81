"""A host with real accounts and the real sudo. Its /etc and name are in namespaces of its own, which takes root."""
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .lab import Lab
from .sshd import Sshd, hash_password

ACCOUNTS = {"deploy": 61001, "app": 61002, "stranger": 61003}
SUDO_WITH_PASSWORD = "deploy ALL=(ALL) ALL"


class AccountHost(Sshd):
    """Log in as `deploy`. Its password is sudo's too."""

    def __init__(
        self, lab: Lab, name: str, password: str, sudoers: str = SUDO_WITH_PASSWORD, path: str = "", **settings: Any
    ) -> None:
        assert os.getuid() == 0, "this test needs root"
        self.sudoers, self.password = sudoers, password
        self.path = f"{path}:/usr/bin:/bin".lstrip(":")
        lab.folder.chmod(0o755)
        variables = {"PATH": self.path}
        super().__init__(lab.folder / name, lab.next_address(), lab.mark, password, variables=variables, **settings)
        lab.parts.append(self)
        lab.add_host(name, self.address, self.port, self.known_hosts_line())
        lab.configure(f"Host {name}\n  User deploy")

    def home_of(self, user: str) -> Path:
        return self.home / user

    def set_password(self, password: str) -> None:
        self.tmp.chmod(0o1777)
        users = {"root": 0, **ACCOUNTS}
        for user, number in users.items():
            self.home_of(user).mkdir()
            shutil.chown(self.home_of(user), number, number)
        files = {
            "passwd": [f"{user}:x:{number}:{number}::{self.home_of(user)}:/bin/sh" for user, number in users.items()]
            + ["sshd:*:65534:65534::/run/sshd:/usr/sbin/nologin"],
            "shadow": [f"{user}:{hash_password(password) if user == 'deploy' else '*'}:19000::::::" for user in users],
            "group": [f"{user}:x:{number}:" for user, number in users.items()],
            "sudoers": [
                f'Defaults !fqdn, !syslog, use_pty, env_keep += BROKER_LAB, secure_path="{self.path}"',
                f"Defaults logfile={self.folder}/sudo.log, loglinelen=0",
                self.sudoers,
            ],
        }
        etc = self.folder / "etc"
        subprocess.run(["cp", "-a", "/etc", etc], check=True)
        for name in "gshadow", "subuid", "subgid":
            (etc / name).unlink(missing_ok=True)
        for name, lines in files.items():
            (etc / name).write_text("".join(line + "\n" for line in lines))

    def environment(self) -> dict[str, str]:
        return {"PATH": "/usr/bin:/bin"}

    def launcher(self) -> list[str]:
        script = f"""
            mount -n --bind {self.folder}/etc /etc
            for place in /run /var/lib/sudo /var/log /var/mail; do mount -n -t tmpfs -o mode=755 lab $place; done
            mkdir /run/sshd
            exec "$@"
        """
        return ["unshare", "--mount", "--uts", "--propagation=private", "sh", "-ec", script, "sh"]

    def sudo_log(self) -> str:
        return (self.folder / "sudo.log").read_text()
