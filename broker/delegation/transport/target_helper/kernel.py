"""Two ways in which Linux can hold this process, and what it runs, to some files. Each raises OSError if it cannot."""
import contextlib
import ctypes
import os
import struct
from typing import Any, Iterable, Optional, Set, Tuple

from reach import Reach, holder_of

LIBC = ctypes.CDLL(None, use_errno=True)
# These system calls have the same numbers on every processor but Alpha and MIPS.
OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR = 428, 429, 442
LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446

# Landlock's rights. Before its version 2, it forbids every move between folders, which rsync makes by default.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
RIGHTS_OF_VERSION_2, TRUNCATE = (1 << 14) - 1, 1 << 14
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
ASK_VERSION, PATH_BENEATH, PR_SET_NO_NEW_PRIVS = 1, 1, 38

CLONE_NEWNS, MS_RDONLY, MS_BIND, MS_REC, MS_SLAVE = 0x20000, 1, 0x1000, 0x4000, 0x80000
AT_FDCWD, AT_RECURSIVE, OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH, MOUNT_ATTR_RDONLY = -100, 0x8000, 1, 4, 1
# Where a program finds devices, itself and the sockets of name services.
ALWAYS_VISIBLE = {"/dev", "/proc", "/run", "/sys", "/var/lib/sss", "/var/run"}
MAX_COVERED_ENTRIES = 2000


def call(function: Any, *arguments: Any) -> int:
    encoded = [os.fsencode(one) if isinstance(one, str) else one for one in arguments]
    result = int(function(*(ctypes.c_long(one) if isinstance(one, int) else one for one in encoded)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def restrict_by_landlock(reach: Reach, program_files: Set[str]) -> None:
    """Any user can. It does not cover a file's mode, owner and times, or whether the file is there."""
    version = call(LIBC.syscall, LANDLOCK_CREATE_RULESET, None, 0, ASK_VERSION)
    if version < 2:
        raise OSError("Landlock is too old")
    every_right = RIGHTS_OF_VERSION_2 | (TRUNCATE if version > 2 else 0)
    ruleset = call(LIBC.syscall, LANDLOCK_CREATE_RULESET, struct.pack("=Q", every_right), 8, 0)

    def allow(paths: Iterable[str], rights: int) -> None:
        for path in filter(os.path.exists, paths):
            descriptor = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights if os.path.isdir(path) else rights & FILE_RIGHTS, descriptor)
            call(LIBC.syscall, LANDLOCK_ADD_RULE, ruleset, PATH_BENEATH, rule, 0)
            os.close(descriptor)

    allow(program_files, EXECUTE | READ_FILE | READ_DIR)
    allow(reach.read, READ_FILE | READ_DIR)
    allow(map(holder_of, reach.written), every_right)  # a hard link may not gain a right, even to execute
    call(LIBC.prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call(LIBC.syscall, LANDLOCK_RESTRICT_SELF, ruleset, 0)


def make_read_only(path: str) -> None:
    attributes = struct.pack("=4Q", MOUNT_ATTR_RDONLY, 0, 0, 0)
    call(LIBC.syscall, MOUNT_SETATTR, AT_FDCWD, path, AT_RECURSIVE, attributes, len(attributes))


def folders_above(paths: Iterable[str]) -> Set[str]:
    found = set()
    for path in paths:
        while path != "/":
            path = os.path.dirname(path)
            found.add(path)
    return found


def cover_others(top: str, written: Set[str], read: Set[str], passed: str) -> None:
    """Below a writable folder, leaves the written paths and the way to `passed`, makes those that are read read-only,
    and hides the rest."""
    holds_written = folders_above(written)
    on_the_way = holds_written | folders_above([passed]) | {passed}
    holds_read = (folders_above(read) | read) - holds_written
    files = [os.path.split(path) for path in written if not os.path.isdir(path)]

    def cover_in(folder: str) -> None:
        # Beside a file that it writes, rsync keeps a backup, a temporary file and delayed updates.
        stems = tuple(name.lstrip(".") for holder, name in files if holder == folder)
        for name in os.listdir(folder)[:MAX_COVERED_ENTRIES]:
            path = os.path.join(folder, name)
            is_rsyncs = path in written or (stems and name.lstrip(".").startswith((*stems, "~tmp~")))
            if not is_rsyncs and not os.path.islink(path):
                with contextlib.suppress(FileNotFoundError):
                    cover(path)

    def cover(path: str) -> None:
        if path in holds_read or (path not in holds_written and folders_above([path]) & read):
            call(LIBC.mount, path, path, None, MS_BIND | MS_REC, None)
            make_read_only(path)
        elif path in on_the_way:
            cover_in(path)
        elif os.path.isdir(path):
            call(LIBC.mount, "none", path, "tmpfs", MS_RDONLY, None)
        else:
            call(LIBC.mount, os.devnull, path, None, MS_BIND, None)
            make_read_only(path)

    cover_in(top)


def nearest_file(path: str) -> Optional[Tuple[int, int]]:
    """Where a path leads, or the longest start of it that leads anywhere."""
    while path.strip("/") and not os.path.exists(path):
        path = os.path.dirname(path)
    return (os.stat(path).st_dev, os.stat(path).st_ino) if path else None


def restrict_by_mounts(reach: Reach, program_files: Set[str]) -> None:
    """Only root can. In a mount namespace of its own, everything but the written paths becomes read-only.

    They stay on one mount, since a file can be neither moved nor linked from one mount to another.
    """
    working_folder, ends = os.getcwd(), [nearest_file(path) for path in reach.as_named]
    call(LIBC.unshare, CLONE_NEWNS)
    call(LIBC.mount, None, "/", None, MS_REC | MS_SLAVE, None)
    writable = os.path.commonpath([holder_of(path) for path in reach.written]) if reach.written else None
    if writable is None:
        make_read_only("/")
    elif writable != "/":
        as_it_was = call(LIBC.syscall, OPEN_TREE, AT_FDCWD, writable, OPEN_TREE_CLONE | AT_RECURSIVE | os.O_CLOEXEC)
        make_read_only("/")
        call(LIBC.syscall, MOVE_MOUNT, as_it_was, "", AT_FDCWD, writable, MOVE_MOUNT_F_EMPTY_PATH)
    if writable and writable not in reach.written:
        needed = ALWAYS_VISIBLE | program_files | {os.path.realpath(path) for path in program_files}
        cover_others(writable, reach.written, reach.read | {os.path.abspath(path) for path in needed}, working_folder)
    os.chdir(working_folder)
    if [nearest_file(path) for path in reach.as_named] != ends:
        raise OSError("something on the way to one of the copy's paths has been hidden")
