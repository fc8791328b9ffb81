"""What an rsync program needs in order to start, wherever it is installed."""
import os
import stat
from typing import Callable, Dict, List, Optional, Set, Tuple

# Libraries that are loaded late, and what the C library reads to turn names into ids and back.
SYSTEM_FILES = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/share/locale /usr/share/zoneinfo /etc/ld.so.cache /etc/ld.so.preload
    /etc/localtime /etc/popt /etc/popt.d /etc/ssl/openssl.cnf /etc/pki/tls/openssl.cnf /etc/crypto-policies
    /usr/share/crypto-policies /proc/sys/crypto /dev/null /dev/urandom /etc/passwd /etc/group /etc/nsswitch.conf
    /etc/hosts /etc/resolv.conf /etc/host.conf /etc/gai.conf /etc/ldap.conf /etc/libnss-ldap.conf /etc/ldap
    /etc/openldap /etc/ssl/certs /etc/samba/smb.conf /etc/userdb /run/userdb /run/systemd/userdb /var/lib/sss/mc
    /var/lib/extrausers /var/lib/misc /var/db/nscd /var/cache/nscd /var/yp/binding ~/.popt ~/.cvsignore
""".split()
MAX_WRAPPERS = 4
MAX_WRAPPER_BYTES = 8192


def capture(words: List[str], variables: Dict[str, str], prepare: Callable[[], None] = lambda: None) -> Optional[str]:
    """A program's output. Nothing if it fails, or `prepare` does, which runs in its process first."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            nothing = os.open(os.devnull, os.O_RDWR)
            for source, standard in (nothing, 0), (writer, 1), (nothing, 2):
                os.dup2(source, standard)
            prepare()
            os.execve(words[0], words, variables)
        finally:
            os._exit(1)
    os.close(writer)
    with open(reader, "rb") as pipe:
        output = os.fsdecode(pipe.read())
    return output if os.waitpid(pid, 0)[1] == 0 else None


def find(name: str, variables: Dict[str, str]) -> Optional[str]:
    places = [name] if "/" in name else [os.path.join(folder, name) for folder in os.get_exec_path(variables)]
    return next((path for path in places if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def gains_privileges(path: str) -> bool:
    try:
        has_capabilities = bool(os.getxattr(path, "security.capability"))
    except OSError:
        has_capabilities = False
    return has_capabilities or bool(os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID))


def is_assignment(word: str) -> bool:
    return "=" in word and word.partition("=")[0].isidentifier()


def read_wrapper(text: str) -> Optional[Tuple[List[str], str, Dict[str, str]]]:
    """The shell, program and variables of a script that only sets variables and runs one program. Else nothing."""
    first, *rest = text.replace('"', "").replace("'", "").splitlines() or [""]
    lines = [line.split() for line in rest if line.strip() and not line.strip().startswith("#")]
    if not first.startswith("#!") or not lines or any(sign in "".join(map("".join, lines)) for sign in "`(;&|<>"):
        return None
    words = [word for line in lines for word in line if word not in ("export", "exec")]
    variables = dict(word.split("=", 1) for word in words if is_assignment(word))
    command = [word for word in words if not is_assignment(word)]
    is_plain = len(command) == 2 and os.path.isabs(command[0]) and command[1] == "$@"
    return (first[2:].split(), command[0], variables) if is_plain else None


def libraries_of(path: str, variables: Dict[str, str]) -> Set[str]:
    """A static program takes no notice of the variable, and prints its version."""
    listing = capture([path, "--version"], {**variables, "LD_TRACE_LOADED_OBJECTS": "1"}) or ""
    found = {word for word in listing.split() if word.startswith("/") and os.path.isfile(word)}
    # The C library loads more from its own folder, as it needs them.
    return found | {os.path.dirname(one) for one in found if os.path.basename(one).startswith("libc.so")}


def files_to_run(path: str, variables: Dict[str, str]) -> Optional[Set[str]]:
    """Nothing for a program that may need anything: a script with work of its own, or one that changes its user."""
    files = {os.path.expanduser(name) for name in SYSTEM_FILES}
    for _ in range(MAX_WRAPPERS):
        with open(path, "rb") as file:
            start = file.read(MAX_WRAPPER_BYTES)
        files.add(path)
        if start.startswith(b"\x7fELF"):
            return None if gains_privileges(path) else files | libraries_of(path, variables)
        wrapper = read_wrapper(os.fsdecode(start))
        if not wrapper:
            return None
        shell_words, path, assigned = wrapper
        # There are two after `#!/usr/bin/env bash`.
        for shell in filter(None, (find(word, variables) for word in shell_words)):
            files |= {shell, *libraries_of(shell, variables)}
        variables = {**variables, **assigned}
    return None
