"""What the tests of copies between two hosts share."""
import filecmp
import os
import shutil
from pathlib import Path

from lab import wait_until
from lab.processes import command_line, marked
from lab.tools import PYTHON, tool

SYNC_SSH = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -F /dev/null -o IdentityFile=none"


def tools(lab, name, *programs, busybox=False):
    """Variables for a host whose PATH has only the basic utilities and these programs."""
    folder = lab.folder / f"{name}-bin"
    folder.mkdir()
    for basic in "sh cat chmod dd id ls mkdir mkfifo mv rm rmdir sleep".split():
        (folder / basic).symlink_to("/bin/busybox" if busybox else f"/bin/{basic}")
    for program in programs:
        (folder / program).symlink_to(tool(program))
    return {"PATH": str(folder)}


def openrsync(lab):
    """A folder whose rsync behaves like a Mac's. BROKER_LAB_OPENRSYNC may name the real one instead."""
    stand_in = shutil.copy(Path(__file__).parents[1] / "lab/openrsync.py", lab.folder)
    program = os.environ.get("BROKER_LAB_OPENRSYNC", f"{PYTHON} -I {stand_in}")
    return lab.script("mac-bin/rsync", f'exec {program} "$@"').parent


def rule(lab, *targets, source="*", more=""):
    listed = ", ".join(f'"{target}"' for target in targets)
    lab.settings.write_text(f'[[delegate]]\nfrom = "{source}"\nto = [{listed}]\n{more}\n')


def pair(lab, **source_settings):
    """A ruled source with an artifact, and a target, both logged in."""
    source = lab.host("source", AllowTcpForwarding="no", AllowAgentForwarding="no", **source_settings)
    target = lab.host("target")
    rule(lab, target.address, source=source.address)
    lab.login("source", "target")
    (source.home / "artifact").write_bytes(os.urandom(3_000_000))
    return source, target


def push(target, path="copy", options=""):
    return f"rsync {options} -e '{SYNC_SSH} -p {target.port}' artifact {target.address}:{path}"


def copied(source, target, path="copy"):
    return filecmp.cmp(source.home / "artifact", target.home / path, shallow=False)


def between(lab, *words, start=False, **options):
    return (lab.start if start else lab.run)("broker", "rsync", "-e", f"ssh -F {lab.config}", *words, **options)


def processes_on(server):
    # An SFTP server is kept ready after Ansible's uploads.
    running = {pid: command_line(pid) for pid in marked(f"TMPDIR={server.tmp}")}
    return {pid: line for pid, line in running.items() if line and "sftp-server" not in line}


def assert_clean(source):
    wait_until(lambda: not processes_on(source), "the source's processes to end")
    wait_until(lambda: not list(source.tmp.glob(".ssh-broker-*")), "the source's folder to go")


def hostile_rsync(lab, name, body):
    """A task's variables that run a script in place of the source's rsync. It has the grant's remote shell as $RSH."""
    script = lab.script(name, f"set -f\nfor word; do case $word in --rsh=*) RSH=${{word#*=}};; esac; done\n{body}")
    return {"vars": {"ansible_rsync_path": str(script)}}


def synchronize(source, module="synchronize", **arguments):
    return {module: {"src": f"{source.home}/artifact", "dest": "copy", **arguments}, "delegate_to": "source"}
