"""Clean Debian systems in folders. They take root, and share only the network with this machine."""
import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Union

PROJECT = Path(__file__).resolve().parents[2]
ROOTS, RELEASE = PROJECT / "build/roots", PROJECT / "build/release"
SUITES = {11: "bullseye", 12: "bookworm", 13: "trixie", "unstable": "unstable"}
# Every process started inside ends with this script, and every mount goes.
ENTER = """
    root=$1; shift
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /dev "$root/dev"
    exec chroot "$root" /bin/sh -ec "$1"
"""


@functools.cache
def mirror() -> str:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return os.environ.get("BROKER_DEBIAN_MIRROR") or subprocess.check_output(query, text=True).split()[0]


def pristine(version: Union[int, str]) -> Path:
    folder = ROOTS / SUITES[version]
    if not folder.exists():
        draft = folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        ROOTS.mkdir(parents=True, exist_ok=True)
        command = ["debootstrap", "--variant=minbase", SUITES[version], str(draft), mirror()]
        subprocess.run(["unshare", "--mount", *command], check=True)
        draft.rename(folder)
    return folder


class Root:
    def __init__(self, version: Union[int, str], folder: Path) -> None:
        assert os.getuid() == 0, "this test needs root"
        self.folder = folder
        subprocess.run(["cp", "-a", pristine(version), folder], check=True)
        for name in "/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt":
            self.add(Path(name), name)
        # As in a container, no package starts its service.
        (folder / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (folder / "usr/sbin/policy-rc.d").chmod(0o755)

    def add(self, source: Path, place: str) -> None:
        destination = self.folder / place.lstrip("/")
        destination.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-RLT", source, destination], check=True)

    def add_clone(self) -> None:
        subprocess.run(["git", "clone", "--quiet", f"file://{PROJECT}", self.folder / "ssh-broker"], check=True)

    def add_micromamba(self) -> None:
        self.add(Path(shutil.which("micromamba") or "micromamba"), "/usr/local/bin/micromamba")

    def run(self, script: str, offline: bool = False, status: int = 0) -> str:
        isolation = ["unshare", "--mount", "--pid", "--fork", "--kill-child", *(["--net"] if offline else [])]
        variables = {
            "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/root",
            "LANG": "C.UTF-8",
            "DEBIAN_FRONTEND": "noninteractive",
            "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
            "MAMBA_SSL_VERIFY": "/etc/ssl/certs/ca-certificates.crt",
        }
        # The `exit` keeps the shell as the first process, which collects orphans.
        words = [*isolation, "sh", "-ec", ENTER, "sh", str(self.folder), f"{script}\nexit"]
        result = subprocess.run(
            words, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            text=True, errors="replace", timeout=3600,
        )
        assert result.returncode == status, result.stdout[-20000:]
        return result.stdout

    def install(self, packages: str) -> None:
        self.run(f"apt-get -qq update; apt-get -qq install --yes --no-install-recommends {packages}")

    def remove_apt(self) -> None:
        self.run("rm -f /usr/bin/apt /usr/bin/apt-* /usr/bin/dpkg*")


def released(pattern: str) -> Path:
    [found] = RELEASE.glob(pattern)
    return found
