"""Servers that sshd cannot be made into without PAM: second factors, and appliances. Built on asyncssh."""
import asyncio
import hashlib
import os
import threading
import warnings
from pathlib import Path
from typing import Any, Sequence

from .lab import Lab
from .processes import free_port, kill_tree
from .sshd import PASSWORD, make_key
from .tools import PATH

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import asyncssh.connection
    import asyncssh.misc
    import asyncssh.server

Round = list[tuple[str, bool, str]]  # each prompt, whether it is echoed, and its answer
CODE = "<next code>"
PASSWORD_ROUND: Round = [("Password:", False, PASSWORD)]
CODE_ROUND: Round = [("Verification code: ", False, CODE)]


class OddServer:
    """Runs commands with sh after a keyboard-interactive dialogue, or a `password`. A code is its login's number,
    used once. `options` go to asyncssh."""

    def __init__(
        self, lab: Lab, name: str, rounds: list[Round], one_session: bool = False, password: str = "", **options: Any
    ) -> None:
        self.address, self.rounds, self.one_session = lab.next_address(), rounds, one_session
        self.password, self.password_has_expired, self.options = password, False, options
        self.home = self.tmp = lab.folder / name
        self.home.mkdir()
        self.environment = {
            "PATH": PATH,
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "SHELL": "/bin/sh",
            "BROKER_LAB": str(lab.folder),
        }
        self.accepted = self.rejected = 0
        self.connections: list[Any] = []
        self.children: list[asyncio.subprocess.Process] = []
        key = make_key(lab.folder / f"{name}_host_key")
        self.port = free_port(self.address)
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.server = asyncio.run_coroutine_threadsafe(self._listen(str(key)), self.loop).result()
        lab.parts.append(self)
        lab.add_host(
            name,
            self.address,
            self.port,
            f"[{self.address}]:{self.port} {Path(f'{key}.pub').read_text().strip()}\n",
        )

    def logins(self) -> int:
        return self.accepted

    def code(self) -> str:
        return hashlib.sha256(b"%d" % self.accepted).hexdigest()[:6]

    def cut(self) -> None:
        for connection in self.connections:
            self.loop.call_soon_threadsafe(connection.abort)

    def stop(self) -> None:
        self.cut()
        asyncio.run_coroutine_threadsafe(self._close(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()

    async def _close(self) -> None:
        self.server.close()
        for child in self.children:
            if child.returncode is None:
                kill_tree(child.pid)
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(tasks, timeout=5)

    async def _listen(self, key: str) -> Any:
        return await asyncssh.connection.listen(
            self.address,
            self.port,
            server_factory=lambda: _Dialogue(self),
            server_host_keys=[key],
            process_factory=self._run,
            sftp_factory=True,
            encoding=None,
            line_editor=False,
            gss_host=None,
            **self.options,
        )

    async def _run(self, session: Any) -> None:
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_shell(
            session.command, stdin=pipe, stdout=pipe, stderr=pipe, env=self.environment, cwd=self.home
        )
        self.children.append(child)
        feeding = asyncio.ensure_future(_copy(session.stdin, child.stdin, close=True))
        await asyncio.gather(_copy(child.stdout, session.stdout), _copy(child.stderr, session.stderr))
        session.exit(await child.wait())
        feeding.cancel()
        if self.one_session:
            session.channel.get_connection().close()


async def _copy(source: Any, sink: Any, close: bool = False) -> None:
    try:
        while data := await source.read(os.sysconf("SC_PAGESIZE") * 16):
            sink.write(data)
            await sink.drain()
    except (OSError, asyncssh.misc.Error):
        pass
    if close:
        sink.close()


class _Dialogue(asyncssh.server.SSHServer):
    def __init__(self, server: OddServer) -> None:
        self.server = server
        self.round = 0
        self.correct = True

    def connection_made(self, connection: Any) -> None:
        self.server.connections.append(connection)

    def password_auth_supported(self) -> bool:
        return bool(self.server.password)

    def validate_password(self, username: str, password: str) -> bool:
        is_right = password == (self.server.code() if self.server.password == CODE else self.server.password)
        if is_right and self.server.password_has_expired:
            raise asyncssh.misc.PasswordChangeRequired("Your password has expired.")
        self.server.accepted += is_right
        self.server.rejected += not is_right
        return is_right

    def change_password(self, username: str, old_password: str, new_password: str) -> bool:
        self.server.password_has_expired = False
        is_right = self.validate_password(username, old_password)
        self.server.password = new_password if is_right else self.server.password
        return is_right

    def kbdint_auth_supported(self) -> bool:
        return bool(self.server.rounds)

    def _challenge(self) -> tuple[str, str, str, list[tuple[str, bool]]]:
        return "", "", "", [(prompt, echo) for prompt, echo, _ in self.server.rounds[self.round]]

    def get_kbdint_challenge(self, username: str, lang: str, submethods: str) -> Any:
        self.round, self.correct = 0, True
        return self._challenge()

    def validate_kbdint_response(self, username: str, responses: Sequence[str]) -> Any:
        expected = [self.server.code() if answer == CODE else answer for _, _, answer in self.server.rounds[self.round]]
        self.correct = self.correct and list(responses) == expected
        self.round += 1
        if self.round < len(self.server.rounds):
            return self._challenge()
        self.server.accepted += self.correct
        self.server.rejected += not self.correct
        return self.correct
