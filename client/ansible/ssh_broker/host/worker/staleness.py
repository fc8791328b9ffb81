"""What a new session, sudo and Python would have found out afresh, and a worker has found out only once."""
import contextlib
import glob
import os
import pwd
import re
import site
import subprocess
import sys
from typing import Any, Dict, Iterable, List, Tuple

# What sshd, sudo and the C library read. Whatever a shell or Python reads is found by asking them.
FILES = """/etc/passwd /etc/group /etc/shadow /etc/nsswitch.conf /etc/sudoers.d /etc/pam.d /etc/login.defs
    /etc/security/limits.conf /etc/security/limits.d /etc/security/pam_env.conf /etc/environment /etc/default/locale
    /etc/locale.conf /usr/lib/locale/locale-archive /etc/localtime /etc/ld.so.cache /etc/selinux/config
    /etc/os-release /etc/ssh/sshd_config ~/.pam_environment
    ~/.ssh/authorized_keys ~/.ssh/environment ~/.ssh/rc /etc/nologin /run/nologin /run/sshd.pid""".split()
EDITED_IN_PLACE = "/etc/pam.d/sudo*", "/etc/pam.d/common-*", "/etc/security/limits.d/*"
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


def sudoers_files(path: str, depth: int = 8) -> List[str]:
    """With all that it includes. Only root can tell."""
    found = [path]
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        for is_folder, name in re.findall(r'(?m)^\s*[@#]include(dir)?\s+"?([^"\n]+)', file.read()) if depth else []:
            place = os.path.join(os.path.dirname(path), name.strip().replace("%h", os.uname()[1].partition(".")[0]))
            members = glob.glob(f"{glob.escape(place)}/*") if is_folder else [place]
            found += [place, *(one for member in members for one in sudoers_files(member, depth - 1))]
    return found


def shell_settings(under_sudo: bool) -> bytes:
    """What the login shell leaves to a command, and to sudo. Its profile may ask anything, as whether ~/bin exists.

    The worker of another become user cannot ask. It need not, since it ends before anyone else's task.
    """

    def start_afresh() -> None:
        os.umask(0o022)
        if login.pw_uid != os.getuid():
            os.initgroups(login.pw_name, login.pw_gid)
            os.setgid(login.pw_gid)
            os.setuid(login.pw_uid)

    try:
        login = pwd.getpwuid(int(os.environ["SUDO_UID"]) if under_sudo else os.getuid())
        shell, home = (login.pw_shell, login.pw_dir) if under_sudo else (os.environ["SHELL"], os.environ["HOME"])
        if os.path.basename(shell) in SHELLS_WITHOUT_A_PROFILE or os.getuid() not in (0, login.pw_uid):
            return b""
        # bash reads ~/.bashrc only under sshd.
        variables = {"HOME": home, "USER": login.pw_name, "SHELL": shell, "PATH": "/usr/bin:/bin", "SSH_CLIENT": "-"}
        words = [shell, "-c", "exec /bin/sh -c 'umask; ulimit -a; export -p'"]
        streams: Dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return bytes(subprocess.run(words, env=variables, cwd=home, preexec_fn=start_afresh, **streams).stdout)
    except (KeyError, OSError, subprocess.SubprocessError):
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
        self.watch([*python_paths(), *sudoers_files("/etc/sudoers"), *sudoers_files("/usr/local/etc/sudoers")])
        self.answers = self.ask()

    def watch(self, paths: Iterable[str]) -> None:
        self.stamps.update({path: stamp(path) for path in set(paths) - set(self.stamps)})

    def ask(self) -> List[object]:
        return [os.uname(), accounts(), working_folder(), shell_settings(self.under_sudo)]

    def have_changed(self) -> bool:
        return any(stamp(path) != before for path, before in self.stamps.items()) or self.ask() != self.answers


def forget_what_was_cached() -> None:
    """For a new task. Modules that were imported ahead may have asked these."""
    platform = sys.modules.get("platform")
    if platform:
        vars(platform).update(_uname_cache=None, _platform_cache={}, _os_release_cache=None)
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"]).update(tempdir=None)
