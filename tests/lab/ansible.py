"""Runs real Ansible against the lab's hosts."""
import json
import subprocess
from typing import Any, Optional

from .lab import Lab, Word
from .sshd import USER, Sshd


def inventory_entry(server: Sshd, **more: object) -> dict[str, object]:
    # Remote commands do not see nss_wrapper, so `~user` would be the real home.
    return {
        "ansible_host": server.address,
        "ansible_port": server.port,
        "ansible_user": USER,
        "ansible_python_interpreter": "/usr/bin/python3",
        "ansible_remote_tmp": f"{server.tmp}/ansible",
        "ansible_async_dir": f"{server.tmp}/async",
        **more,
    }


def run_play(
    lab: Lab,
    hosts: dict[str, dict[str, object]],
    tasks: list[dict[str, Any]],
    *flags: Word,
    on: str = "all",
    prefix: Optional[list[Word]] = None,
    env: Optional[dict[str, str]] = None,
    program: str = "/usr/bin/ansible-playbook",
    timeout: float = 300,
) -> "subprocess.CompletedProcess[str]":
    """`prefix` is `broker with` unless given. JSON is YAML, so neither file needs quoting."""
    (lab.folder / "inventory.json").write_text(json.dumps({"all": {"hosts": hosts}}))
    (lab.folder / "play.yml").write_text(json.dumps([{"hosts": on, "gather_facts": False, "tasks": tasks}]))
    (lab.folder / "ansible.cfg").touch()
    settings = {
        "ANSIBLE_CONFIG": f"{lab.folder}/ansible.cfg",
        "ANSIBLE_HOME": f"{lab.folder}/ansible",
        "ANSIBLE_LOCAL_TEMP": f"{lab.folder}/ansible/tmp",
        "ANSIBLE_REMOTE_TEMP": f"{lab.folder}/ansible/tmp",
        "ANSIBLE_SSH_CONTROL_PATH_DIR": f"{lab.folder}/cp",
        "ANSIBLE_SSH_COMMON_ARGS": f"-F {lab.config}",
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_BECOME_ALLOW_SAME_USER": "1",
        **(env or {}),
    }
    words: list[Word] = ["broker", "with"] if prefix is None else prefix
    return lab.run(*words, program, "-i", "inventory.json", "play.yml", *flags, env=settings, timeout=timeout)


def fake_sudo(lab: Lab, password: str = "") -> dict[str, str]:
    """Variables for a host whose sudo changes no user, but asks as sudo does and resets the environment."""
    lab.script(
        "sudo-bin/sudo",
        f"""
while getopts HSnp:u: flag; do [ "$flag" != p ] || prompt=$OPTARG; done
shift $((OPTIND - 1))
if [ -n "{password}" ]; then
    stty -echo 2>/dev/null
    printf %s "$prompt" >&2
    read -r typed
    stty echo 2>/dev/null
    echo >&2
    [ "$typed" = "{password}" ] || {{ echo "Sorry, try again." >&2; exit 1; }}
fi
echo "$1" >>"$HOME/sudo.log"
exec env -i HOME="$HOME" BROKER_LAB="$BROKER_LAB" PATH=/usr/bin:/bin UNDER_SUDO=yes "$@"
""",
    )
    return {"PATH": f"{lab.folder}/sudo-bin:/usr/bin:/bin"}
