"""Ansible's work with files around a module: its temporary folder, and the files put there."""
import contextlib
import os
import shutil
import stat
from typing import Iterator, List, Sequence

OWNER_MODES = {"u+x": stat.S_IXUSR, "u+rwx": stat.S_IRWXU}


@contextlib.contextmanager
def as_login_user(under_sudo: bool) -> Iterator[None]:
    """Ansible does these without become, and root must not follow links that the login user controls."""
    uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
    if not under_sudo or int(os.environ["SUDO_UID"]) == uid:
        yield
        return
    os.setgroups([])
    try:
        os.setegid(int(os.environ["SUDO_GID"]))
        os.seteuid(int(os.environ["SUDO_UID"]))
        yield
    finally:
        os.seteuid(uid)
        os.setegid(gid)
        os.setgroups(groups)


def perform(verb: str, paths: Sequence[str], content: bytes) -> None:
    for path in paths:
        if verb == "mkdir":
            os.mkdir(path, 0o700)
        elif verb == "put":
            mode, content = int(content[:4], 8), content[4:]
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
                file.write(content)
        elif verb in OWNER_MODES:
            os.chmod(path, os.stat(path).st_mode | OWNER_MODES[verb])
        elif os.path.lexists(path):
            shutil.rmtree(path)


def perform_all(steps: List[List[str]], contents: Sequence[bytes], under_sudo: bool) -> int:
    """Gives the number that succeeded. The controller does the rest the ordinary way, for Ansible's own error."""
    done = 0
    with contextlib.suppress(OSError, KeyError), as_login_user(under_sudo and bool(steps)):
        for (verb, *paths), content in zip(steps, contents):
            perform(verb, paths, content)
            done += 1
    return done
