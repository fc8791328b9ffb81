"""One broker of its own, its hosts, and ways to call it."""
import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional, Protocol, Union

from .processes import is_running, kill_tree, marked, masters_under, send_signal, wait_until
from .relay import Relay
from .sshd import PASSWORD, USER, Sshd, make_key
from .tools import PATH, SSH

__all__ = ["PASSWORD", "USER", "Lab", "wait_until"]

BIN = Path(os.environ.get("BROKER_BIN", Path(__file__).resolve().parents[2] / "build/bin")).resolve()
Word = Union[str, Path, int]


class Stoppable(Protocol):
    def stop(self) -> None:
        ...


class Lab:
    """Use it in a `with`. Hosts are named in `config`, an ssh_config that every call is given with -F."""

    def __init__(self, bin_folder: Path = BIN) -> None:
        self.bin = bin_folder
        self.folder = Path(tempfile.mkdtemp(prefix="lab-"))
        self.socket = self.folder / "run/broker.sock"
        self.settings, self.config = self.folder / "broker.toml", self.folder / "ssh_config"
        self.known_hosts, self.prompts = self.folder / "known_hosts", self.folder / "prompts"
        self.mark = f"BROKER_LAB={self.folder}"
        self.parts: list[Stoppable] = []
        self.started: list[subprocess.Popen[Any]] = []
        self.blocks: list[str] = []
        self.launcher: list[str] = []  # goes before every program that it starts
        self.known_hosts.touch()
        self.configure("")
        reports = f"log_path={self.folder}/sanitizer"
        self.env = {
            "PATH": PATH,
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            "BROKER_SOCKET": str(self.socket),
            "BROKER_CONFIG": str(self.settings),
            "BROKER_FALLBACK": "never",
            "BROKER_LAB": str(self.folder),
            "ASAN_OPTIONS": f"{reports} detect_stack_use_after_return=1 handle_sigill=1",  # SIGILL is UBSan's
            "TSAN_OPTIONS": f"{reports} report_thread_leaks=0 atexit_sleep_ms=0",
        }

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if pid := self.status()["pid"]:
                self.broker("stop", "--force")
                wait_until(lambda: not is_running(pid), "the daemon to exit")
        finally:
            for process in self.started:
                if process.poll() is None:
                    kill_tree(process.pid)
                process.wait()
            for part in self.parts:
                part.stop()
            send_signal(marked(self.mark) + masters_under(self.folder))
            reports = [report.read_text() for report in self.folder.glob("sanitizer.*")]
            subprocess.run(["chmod", "-R", "u+rwX", self.folder], stderr=subprocess.DEVNULL)
            shutil.rmtree(self.folder, ignore_errors=True)
        assert not reports, "\n".join(reports)

    def configure(self, block: str) -> None:
        """Adds to ssh_config. The first value wins, and later blocks go first."""
        self.blocks.insert(0, block)
        self.config.write_text(
            "\n".join(self.blocks) + f"\nHost *\n  UserKnownHostsFile {self.known_hosts}\n"
            f"  GlobalKnownHostsFile /dev/null\n  IdentityFile {self.folder}/id\n"
        )

    def add_host(self, name: str, address: str, port: int, known_line: str = "") -> None:
        self.configure(f"Host {name}\n  HostName {address}\n  Port {port}\n  User {USER}")
        with self.known_hosts.open("a") as file:
            file.write(known_line)

    def next_address(self) -> str:
        count = len(self.parts)
        return f"127.0.{count // 250}.{count % 250 + 2}"

    def host(self, name: str = "host", known: bool = True, address: str = "", **settings: Any) -> Sshd:
        """An sshd that takes only PASSWORD. `settings` go to Sshd."""
        server = Sshd(self.folder / name, address or self.next_address(), self.mark, **settings)
        self.parts.append(server)
        self.add_host(name, server.address, server.port, server.known_hosts_line() if known else "")
        return server

    def key_host(self, name: str = "host", **settings: Any) -> Sshd:
        """An sshd that takes only the lab's own key, which stock ssh finds through `config` too."""
        settings = {"PubkeyAuthentication": "yes", "PasswordAuthentication": "no", **settings}
        server = self.host(name, **settings)
        server.authorize(self.key())
        return server

    def key(self, name: str = "id", kind: str = "ed25519", passphrase: str = "", *more: str) -> Path:
        path = self.folder / name
        return path if path.exists() else make_key(path, kind, passphrase, *more)

    def relay(self, server: Sshd, name: str, round_trip: float = 0) -> Relay:
        """Makes `name` reach the server through a relay."""
        relay = Relay(server.address, server.port, round_trip)
        self.parts.append(relay)
        self.add_host(name, relay.address, relay.port, server.known_hosts_line(f"[{relay.address}]:{relay.port}"))
        return relay

    def script(self, name: str, body: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def askpass(self, answer: str = PASSWORD, body: str = "") -> dict[str, str]:
        """Variables that answer every prompt, and record it for asked(). `body` replaces the answering."""
        script = self.script(
            f"askpass-{len(list(self.folder.glob('askpass-*')))}",
            f'printf "%s\\0" "$1" >>{self.prompts}\n' + (body or f"echo {shlex.quote(answer)}"),
        )
        return {"SSH_ASKPASS": str(script), "SSH_ASKPASS_REQUIRE": "force"}

    def asked(self) -> list[str]:
        return self.prompts.read_text().split("\0")[:-1] if self.prompts.exists() else []

    def start(self, *words: Word, env: Optional[dict[str, str]] = None, **options: Any) -> "subprocess.Popen[Any]":
        """Starts a program with no terminal. `broker...` is ours; pipes are the default, and text."""
        program = self.bin / str(words[0]) if str(words[0]).startswith("broker") else words[0]
        options = {
            "text": True,
            "cwd": self.folder,
            "start_new_session": True,
            "env": {**self.env, **(env or {})},
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            **options,
        }
        process: subprocess.Popen[Any] = subprocess.Popen(
            [*self.launcher, str(program), *map(str, words[1:])], **options
        )
        self.started.append(process)
        return process

    def run(
        self, *words: Word, input: Union[str, bytes, None] = None, timeout: float = 120, **options: Any
    ) -> "subprocess.CompletedProcess[Any]":
        options.setdefault("text", not isinstance(input, bytes))
        return self.finish(self.start(*words, **options), input, timeout)

    def finish(
        self, process: "subprocess.Popen[Any]", input: Union[str, bytes, None] = None, timeout: float = 120
    ) -> "subprocess.CompletedProcess[Any]":
        stdout, stderr = process.communicate(input, timeout)
        self.started.remove(process)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def broker(self, *words: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
        return self.run("broker", *words, **options)

    def ssh(self, *words: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
        return self.run("broker-ssh", "-F", self.config, *words, **options)

    def start_ssh(self, *words: Word, **options: Any) -> "subprocess.Popen[Any]":
        return self.start("broker-ssh", "-F", self.config, *words, **options)

    def stock_ssh(self, *words: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
        return self.run(SSH, "-F", self.config, *words, **options)

    def login(self, *hosts: str, password: str = PASSWORD) -> None:
        result = self.broker("login", "-F", self.config, "--password-stdin", *hosts, input=password + "\n")
        assert result.returncode == 0, result.stderr

    def start_daemon(self, limits: str) -> int:
        """Starts the daemon under these `ulimit` commands, and gives its pid."""
        self.start("sh", "-c", f"{limits}; exec {self.bin}/brokerd", stdout=subprocess.DEVNULL)
        return wait_until(lambda: int(self.status()["pid"] or 0), "the daemon")

    def status(self, *words: Word) -> dict[str, Any]:
        result = self.broker("status", "--json", *words)
        with contextlib.suppress(json.JSONDecodeError):
            return dict(json.loads(result.stdout))
        raise AssertionError(result.stderr)

    def channels(self) -> list[dict[str, Any]]:
        return [channel for connection in self.status()["connections"] for channel in connection["channels"]]

    def audit(self, *words: Word) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.broker("audit", "--json", *words).stdout.splitlines()]

    def log(self) -> str:
        return Path(f"{self.socket}.log").read_text()
