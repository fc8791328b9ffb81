"""How the source's rsync reaches its end of the copy.

Its remote shell is one line of Python, which hands its arguments and streams over a Unix socket, and waits for a
status. Each side asks the kernel who the other is, so neither that line nor the socket's name is a secret.
"""
import array
import contextlib
import os
import pwd
import socket
import struct
import sys
from typing import List, NamedTuple, Optional

IS_LINUX = sys.platform == "linux"
SOL_LOCAL, LOCAL_PEERCRED, XUCRED_BYTES = 0, 1, 76
MAX_ARGUMENT_BYTES = 200 << 10
CALL_SECONDS = 5

# rsync and openrsync split a remote shell's words in different ways, so this has neither spaces nor quotes. A failing
# rsync sends SIGUSR1, and the target's own account of the failure is a moment behind.
REMOTE_SHELL = """
    sys,os,socket,signal,array=map(__import__,dict(sys=0,os=0,_socket=0,_signal=0,array=0));
    signal.signal(signal.SIGUSR1,signal.SIG_IGN);
    helper=socket.socket(socket.AF_UNIX);
    (helper.connect_ex({address})or({owner})!={uid})and(sys.exit(255));
    streams=socket.SOL_SOCKET,socket.SCM_RIGHTS,array.array(chr(105),[0,1,2]);
    helper.sendmsg([os.fsencode(chr(0).join(sys.argv[2:]))],[streams]);
    helper.shutdown(1);os.close(0);os.close(1);
    os._exit(*helper.recv(1)or[255])
"""
LINUX_OWNER = "array.array(chr(73),helper.getsockopt(socket.SOL_SOCKET,socket.SO_PEERCRED,12))[1]"


class Call(NamedTuple):
    connection: socket.socket
    arguments: bytes
    streams: List[int]  # the remote shell's stdin, stdout and stderr


def uid_of(user: str) -> Optional[int]:
    with contextlib.suppress(KeyError):
        return int(user.lstrip("#")) if user.lstrip("#").isdigit() else pwd.getpwnam(user).pw_uid
    return None


def uid_at(connection: socket.socket) -> int:
    if IS_LINUX:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = connection.getsockopt(SOL_LOCAL, LOCAL_PEERCRED, XUCRED_BYTES)
    return int(struct.unpack_from("2I", credentials)[1])


class Entrance:
    """It lets in root, this user, and `other_user`."""

    def __init__(self, other_user: str) -> None:
        self.allowed = {0, os.getuid(), uid_of(other_user)}
        self.name = ("" if IS_LINUX else "/tmp/.") + "ssh-broker-" + os.urandom(12).hex()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind("\0" + self.name if IS_LINUX else self.name)
        if not IS_LINUX:
            os.chmod(self.name, 0o777)
        self.listener.listen()

    def remote_shell(self) -> bytes:
        address, owner = ("chr(0)+sys.argv[1]", LINUX_OWNER) if IS_LINUX else ("sys.argv[1]", "os.stat(sys.argv[1])[4]")
        line = "".join(REMOTE_SHELL.split()).format(address=address, owner=owner, uid=os.getuid())
        python = f"'{sys.executable}'" if " " in sys.executable else sys.executable
        return os.fsencode(f"{python} -ISc {line} {self.name}")

    def admit(self) -> Optional[Call]:
        """For when the listener is readable. Nothing for a stranger."""
        connection, arguments, streams = self.listener.accept()[0], b"", array.array("i")
        with contextlib.suppress(OSError):
            if uid_at(connection) in self.allowed:
                connection.settimeout(CALL_SECONDS)
                arguments, passed, _, _ = connection.recvmsg(MAX_ARGUMENT_BYTES, socket.CMSG_LEN(3 * streams.itemsize))
                streams.frombytes(b"".join(data for _, _, data in passed))
                with connection.makefile("rb") as rest:
                    arguments += rest.read(MAX_ARGUMENT_BYTES - len(arguments))
        if len(streams) == 3:
            return Call(connection, arguments, list(streams))
        connection.close()
        return None

    def close(self) -> None:
        self.listener.close()
        if not IS_LINUX:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.name)
