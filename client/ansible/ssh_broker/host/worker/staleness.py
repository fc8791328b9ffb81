"""What a new session, sudo and Python would have found out afresh, and a worker has found out only once."""
import contextlib
import glob
import os
import pwd
import site
import subprocess
import sys
from typing import Dict, Iterable, List, Tuple

# What sshd, sudo and the C library read. Whatever a shell or Python reads is found by asking them.
FILES = """/etc/passwd /etc/group /etc/shadow /etc/nsswitch.conf /etc/sudoers /etc/sudoers.d /etc/pam.d /etc/login.defs
    /etc/security/limits.conf /etc/security/limits.d /etc/security/pam_env.conf /etc/environment /etc/default/locale
    /etc/locale.conf /usr/lib/locale/locale-archive /etc/localtime /etc/ld.so.cache /etc/selinux/config
    /etc/os-release /etc/ssh/sshd_config /usr/local/etc/sudoers /usr/local/etc/sudoers.d ~/.pam_environment
    ~/.ssh/authorized_keys ~/.ssh/environment ~/.ssh/rc""".split()
EDITED_IN_PLACE = "/etc/sudoers.d/*", "/etc/pam.d/sudo*", "/etc/pam.d/common-*", "/etc/security/limits.d/*"
SHELLS_WITHOUT_A_PROFILE = "sh", "dash", "ash"


def stamp(path: str) -> Tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def python_paths() -> List[str]:
    """Site folders that do not exist yet count too."""
    sites = [*site.getsitepackages(), site.getusersitepackages()] if hasattr(site, "getsitepackages") else []
    additions = [path for folder in sites for path in glob.glob(f"{glob.escape(folder)}/*.pth")]
    return [sys.executable, *sys.path, *sites, *additions]


def imported_folders() -> List[str]:
    """A package manager replaces a file by renaming, which shows in its folder."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [os.path.dirname(file) for file in files if isinstance(file, str)]


def accounts() -> List[object]:
    """Wherever they are kept: this process's own, and that of whoever ran sudo."""
    found: List[object] = []
    for uid in sorted({os.getuid(), int(os.environ.get("SUDO_UID", os.getuid()))}):
        with contextlib.suppress(KeyError, OSError):
            entry = pwd.getpwuid(uid)
            found += [entry, os.getgrouplist(entry.pw_name, entry.pw_gid)]
    return found


def shell_settings() -> bytes:
    """What the login shell leaves to a command. Its profile may ask anything, such as whether ~/bin exists."""
    shell = os.environ.get("SHELL", "sh")
    if os.path.basename(shell) in SHELLS_WITHOUT_A_PROFILE:
        return b""
    # bash reads ~/.bashrc only as the first shell under sshd.
    variables = {name: value for name, value in os.environ.items() if name != "SHLVL"}
    words = [shell, "-c", "exec /bin/sh -c 'umask; ulimit -a; export -p'"]
    try:
        return subprocess.run(words, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout
    except OSError:
        return b""


def working_folder() -> Tuple[object, ...]:
    """Without looking into it, which a become user may not."""
    try:
        return os.getcwd(), stamp(os.getcwd())[:1]
    except OSError:
        return ()


def is_script(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(2) == b"#!"
    return False


class Surroundings:
    def __init__(self, under_sudo: bool) -> None:
        self.under_sudo = under_sudo
        self.stamps: Dict[str, Tuple[int, ...]] = {}
        self.watch(os.path.expanduser(path) for path in FILES)
        self.watch(path for pattern in EDITED_IN_PLACE for path in glob.glob(pattern))
        self.watch(python_paths())
        self.answers = self.ask()

    def watch(self, paths: Iterable[str]) -> None:
        self.stamps.update({path: stamp(path) for path in set(paths) - set(self.stamps)})

    def ask(self) -> List[object]:
        # sudo passes on next to nothing of the login shell's.
        return [os.uname(), accounts(), working_folder(), b"" if self.under_sudo else shell_settings()]

    def have_changed(self) -> bool:
        return any(stamp(path) != before for path, before in self.stamps.items()) or self.ask() != self.answers


def forget_what_was_cached() -> None:
    """For a new task. Modules that were imported ahead may have asked these."""
    platform = sys.modules.get("platform")
    if platform:
        vars(platform).update(_uname_cache=None, _platform_cache={}, _os_release_cache=None)
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"]).update(tempdir=None)
