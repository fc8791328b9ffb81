"""Tells whether the source's own ssh logged in to the target. A copy that has begun must not be run a second time."""
import re
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..compat import Result
from .rsync_opts import own_remote_shell

UNATTENDED = "-o BatchMode=yes -o ConnectTimeout=30"
# ssh runs its LocalCommand once it is logged in. This one does not exist, so the shell names it on stderr. That needs
# no spaces or quotes, which each rsync splits in its own way.
MARK = "/ssh-broker/logged-in"
MARKS_LOGIN = f"-o PermitLocalCommand=yes -o LocalCommand={MARK}"
# What rsync or openrsync can end with when the remote shell, or an rsync daemon, does not let it in.
STATUSES_WITHOUT_A_SERVER = 1, 5, 12, 14, 255


def asks_to_multiplex(arguments: dict[str, Any]) -> bool:
    """ssh runs no LocalCommand over a shared connection, so a missing mark then proves nothing."""
    shell = own_remote_shell(arguments)
    if shell is None:
        return bool(boolean(arguments.get("ssh_connection_multiplexing"), strict=False))
    return bool(re.search(r"(?i:control(path|master))| -S(?! ?none)", shell))


def options(arguments: dict[str, Any]) -> str:
    """The module turns multiplexing off for its own remote shell, and this does for the task's."""
    return f"{UNATTENDED} {MARKS_LOGIN}" + ("" if asks_to_multiplex(arguments) else " -o ControlPath=none")


def environment(is_password_withheld: bool) -> dict[str, str]:
    """ssh gives its LocalCommand to $SHELL, whose output would reach rsync. An rsync daemon must not prompt."""
    return {"SHELL": "/bin/sh", **({"RSYNC_PASSWORD": ""} if is_password_withheld else {})}


def never_logged_in(result: Result) -> bool:
    """When in doubt, it did. A host key that the source distrusts is no reason to go round it either."""
    message = str(result.get("msg"))
    if not result.get("failed") or MARK in message or "IDENTIFICATION HAS CHANGED" in message:
        return False
    if "cmd" in result:
        return result.get("rc") in STATUSES_WITHOUT_A_SERVER
    return "rc" not in result  # the module did not start rsync, as when the source has no ssh


def without_mark(result: Result) -> Result:
    if not result.get("failed") or "msg" not in result:
        return result
    return {**result, "msg": re.sub(rf"(?m)^.*{MARK}.*\n?", "", result["msg"])}
