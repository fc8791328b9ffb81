"""What a new session, sudo and Python would have read afresh, and a worker has read only once."""
import glob
import os
import site
import sys
from typing import List, Tuple

FILES = """/etc/passwd /etc/group /etc/shadow /etc/nsswitch.conf /etc/sudoers /etc/sudoers.d /etc/pam.d /etc/login.defs
    /etc/security/limits.conf /etc/security/limits.d /etc/security/pam_env.conf /etc/environment /etc/default/locale
    /etc/locale.conf /usr/lib/locale/locale-archive /etc/localtime /etc/ld.so.cache /etc/bash.bashrc /etc/bashrc
    /etc/selinux/config /usr/local/etc/sudoers /usr/local/etc/sudoers.d ~/.bashrc ~/.zshenv ~/.cshrc ~/.pam_environment
    ~/.ssh/environment ~/.ssh/rc /etc/profile /etc/profile.d ~/.profile ~/.bash_profile ~/.bash_login ~/.zprofile
    ~/.login""".split()


def watched_paths() -> List[str]:
    """Site folders that do not exist yet count too."""
    sites = [*site.getsitepackages(), site.getusersitepackages()] if hasattr(site, "getsitepackages") else []
    paths = [sys.executable, *sys.path, *sites, *(os.path.expanduser(path) for path in FILES)]
    edited_in_place = [f"{glob.escape(folder)}/*.pth" for folder in sites] + ["/etc/sudoers.d/*", "/etc/profile.d/*"]
    return sorted({*paths, *(path for pattern in edited_in_place for path in glob.glob(pattern))})


def stamp(path: str) -> Tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


class Surroundings:
    def __init__(self) -> None:
        self.stamps = {path: stamp(path) for path in watched_paths()}
        self.folder = os.getcwd()

    def have_changed(self, interpreter: List[str]) -> bool:
        """`interpreter` is as the inventory gives it, which may be a script that starts Python."""
        for word in interpreter:
            self.stamps.setdefault(word, stamp(word))
        has_lost_folder = stamp(self.folder)[:1] != stamp(".")[:1]
        return has_lost_folder or any(stamp(path) != before for path, before in self.stamps.items())
