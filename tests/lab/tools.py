"""Where the lab finds other people's programs: under BROKER_LAB_PREFIX if that has them, and else the system's."""
import os
import shutil

PREFIX = os.environ.get("BROKER_LAB_PREFIX", "")
PATH = f"{PREFIX}/bin:/usr/bin:/bin" if PREFIX else "/usr/bin:/bin"
# For daemons and helpers, which Debian, Fedora and Arch each keep elsewhere.
OFF_PATH = [f"{PREFIX or '/usr'}/{folder}" for folder in "sbin libexec lib/openssh libexec/openssh lib/ssh".split()]


def tool(name: str) -> str:
    """A missing one fails where it is run."""
    return shutil.which(name, path=":".join([PATH, *OFF_PATH])) or f"/usr/bin/{name}"


ANSIBLE, PYTHON, RSYNC, SSH = tool("ansible-playbook"), tool("python3"), tool("rsync"), tool("ssh")
# tests/run.sh sets BROKER_RSYNCS to older ones, oldest first. They lack the defences of 3.5.
RSYNCS = [*filter(None, os.environ.get("BROKER_RSYNCS", "").split(":")), RSYNC]
SFTP_SERVER = tool("sftp-server")
NSS_WRAPPER = f"{PREFIX}/lib/libnss_wrapper.so" if PREFIX else "libnss_wrapper.so"
