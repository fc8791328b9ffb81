"""A throw-away sshd. nss_wrapper gives it a password database of its own, so any user can run it."""
import functools
import os
import pwd
import re
import signal
import subprocess
from pathlib import Path
from typing import Optional

from .processes import children, free_port, kill_tree, wait_until
from .tools import NSS_WRAPPER, PATH, SFTP_SERVER, tool

USER = pwd.getpwuid(os.getuid()).pw_name
PASSWORD = "correct horse 7"
# Set BROKER_NEW_SSHD to conda-forge's sshd, as tests/run.sh does where there is micromamba.
NEW_SSHD = os.environ.get("BROKER_NEW_SSHD", "")


def make_key(path: Path, kind: str = "ed25519", passphrase: str = "", *more: str) -> Path:
    size = ["-b2048"] if kind == "rsa" else []  # the default takes several times as long to make
    subprocess.run(["ssh-keygen", "-q", "-t", kind, *size, "-N", passphrase, "-C", "", "-f", path, *more], check=True)
    return path


@functools.cache
def hash_password(password: str) -> str:
    command = ["openssl", "passwd", "-6", "-salt", "rounds=1000$lab", "-stdin"]
    return subprocess.run(command, check=True, input=password, capture_output=True, text=True).stdout.strip()


@functools.cache
def version_of(sshd: str) -> tuple[int, ...]:
    usage = subprocess.run([sshd, "-?"], capture_output=True, text=True).stderr
    return tuple(map(int, re.findall(r"OpenSSH_(\d+)\.(\d+)", usage)[0]))


class Sshd:
    """`settings` are sshd_config keywords, and win over the defaults, which allow passwords only."""

    def __init__(
        self,
        folder: Path,
        address: str,
        mark: str,
        password: str = PASSWORD,
        shell: str = "/bin/sh",
        variables: Optional[dict[str, str]] = None,
        program: str = "",
        own_variables: Optional[dict[str, str]] = None,
        port: int = 0,
        **settings: object,
    ) -> None:
        self.folder, self.address, self.port = folder, address, port or free_port(address)
        self.name = folder.name
        self.home, self.tmp = folder / "home", folder / "tmp"
        self.log_file, self.authorized_keys = folder / "log", folder / "authorized_keys"
        self.program = program or os.environ.get("BROKER_LAB_SSHD", tool("sshd"))
        self.shell, self.own_variables = shell, own_variables or {}
        self.process: Optional[subprocess.Popen[bytes]] = None
        for path in self.home, self.tmp:
            path.mkdir(parents=True)
        self.host_key = make_key(folder / "host_key")
        self.set_password(password)
        remote = {"TMPDIR": str(self.tmp), **dict([mark.split("=", 1)]), **(variables or {})}
        self.settings = {
            "ListenAddress": address,
            "Port": self.port,
            "HostKey": self.host_key,
            "PidFile": "none",
            "UsePAM": "no",
            "StrictModes": "no",
            "PermitRootLogin": "yes",
            "PasswordAuthentication": "yes",
            "KbdInteractiveAuthentication": "no",
            "PubkeyAuthentication": "no",
            "LogLevel": "VERBOSE",
            "AuthorizedKeysFile": self.authorized_keys,
            "AcceptEnv": "LANG LC_* LAB_*",
            "PrintMotd": "no",
            "PrintLastLog": "no",
            "Subsystem": f"sftp {SFTP_SERVER}",
            "SetEnv": " ".join(f'"{name}={value}"' for name, value in remote.items()),
            # Every test comes from one address, and many fail to log in on purpose.
            **({"PerSourcePenalties": "no"} if version_of(self.program) >= (9, 8) else {}),
            **settings,
        }
        self.start()

    def set_password(self, password: str) -> None:
        hashed = hash_password(password)
        (self.folder / "passwd").write_text(
            f"{USER}:{hashed}:{os.getuid()}:{os.getgid()}::{self.home}:{self.shell}\n"
            "sshd:*:65534:65534::/run/sshd:/usr/sbin/nologin\n"
        )
        (self.folder / "shadow").write_text(f"{USER}:{hashed}:19000:0:99999:7:::\n")
        (self.folder / "group").write_text(f"{USER}:x:{os.getgid()}:\nnogroup:x:65534:\n")

    def environment(self) -> dict[str, str]:
        files = {f"NSS_WRAPPER_{name.upper()}": str(self.folder / name) for name in ("passwd", "shadow", "group")}
        return {"LD_PRELOAD": NSS_WRAPPER, "PATH": PATH, **files, **self.own_variables}

    def launcher(self) -> list[str]:
        return []

    def start(self) -> None:
        if os.getuid() == 0:
            # sshd confines itself to an empty folder, which is fixed when it is built.
            os.makedirs("/run/sshd" if self.program == "/usr/sbin/sshd" else "/var/empty", exist_ok=True)
        config = self.folder / "sshd_config"
        config.write_text("".join(f"{name} {value}\n" for name, value in self.settings.items()))
        started = self.log().count("Server listening")
        process = self.process = subprocess.Popen(
            [*self.launcher(), self.program, "-D", "-f", config, "-E", self.log_file],
            env=self.environment(),
            stdin=subprocess.DEVNULL,
        )
        wait_until(lambda: self.log().count("Server listening") > started or process.poll() is not None, "sshd")
        assert process.poll() is None, self.log()

    def stop(self) -> None:
        """Like a power cut: the listener and every connection go at once."""
        if self.process:
            kill_tree(self.process.pid)
            self.process.wait()
            self.process = None

    def restart(self, **settings: object) -> None:
        self.stop()
        self.settings.update(settings)
        self.start()

    def reload(self) -> None:
        """Has it read its keys again. Connections stay."""
        assert self.process
        started = self.count("Server listening")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.count("Server listening") > started, "sshd")

    def connection_pids(self) -> list[int]:
        """The process that serves each connection, oldest first."""
        assert self.process
        return children(self.process.pid)

    def authorize(self, key: Path) -> None:
        with self.authorized_keys.open("a") as file:
            file.write(Path(f"{key}.pub").read_text())

    def known_hosts_line(self, name: str = "") -> str:
        return f"{name or f'[{self.address}]:{self.port}'} {Path(f'{self.host_key}.pub').read_text().strip()}\n"

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def count(self, pattern: str) -> int:
        return len(re.findall(pattern, self.log(), re.MULTILINE))

    def logins(self) -> int:
        return self.count(r"^Accepted \S+ for ")

    def connections(self) -> int:
        return self.count(r"^Connection from ")

    def failed_passwords(self) -> int:
        return self.count(r"^Failed password ")
