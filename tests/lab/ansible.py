"""Runs real Ansible against the lab's hosts."""
import functools
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any, Optional

from .lab import Lab, Word
from .sshd import USER, Sshd
from .tools import ANSIBLE, PATH, PYTHON

# tests/run.sh sets BROKER_ANSIBLES to the folder that tests/ansibles.sh fills.
FOLDER = os.environ.get("BROKER_ANSIBLES")
# Each is an ansible-playbook: the system's and the newest, and then the releases between.
PROGRAMS = [ANSIBLE, *([f"{FOLDER}/newest/bin/ansible-playbook"] if FOLDER else [])]
BETWEEN = sorted(map(str, Path(FOLDER).glob("2.*/bin/ansible-playbook"))) if FOLDER else []


@functools.cache
def package_of(program: str) -> Path:
    """The folder of Ansible's own code."""
    prefix = Path(program).parents[1]
    return next(prefix.glob("lib/python3*/*-packages/ansible/release.py")).resolve().parent


def release_of(program: str) -> str:
    return str(re.findall(r"__version__ = ['\"](.*)['\"]", (package_of(program) / "release.py").read_text())[0])


def is_from_2_19(program: str) -> bool:
    return int(release_of(program).split(".")[1]) >= 19


def mitogen(program: str = ANSIBLE) -> dict[str, str]:
    """The variables that choose its strategy."""
    plugins = package_of(program).with_name("ansible_mitogen") / "plugins/strategy"
    assert plugins.is_dir(), "install ansible-mitogen"
    return {"ANSIBLE_STRATEGY_PLUGINS": str(plugins), "ANSIBLE_STRATEGY": "mitogen_linear"}


def inventory_entry(server: Sshd, **more: object) -> dict[str, object]:
    # Remote commands do not see nss_wrapper, so `~user` would be the real home.
    return {
        "ansible_host": server.address,
        "ansible_port": server.port,
        "ansible_user": USER,
        "ansible_python_interpreter": PYTHON,
        "ansible_remote_tmp": f"{server.tmp}/ansible",
        "ansible_async_dir": f"{server.tmp}/async",
        **more,
    }


def write_inventory(lab: Lab, hosts: dict[str, dict[str, object]]) -> dict[str, str]:
    """Writes inventory.json, and gives the variables that keep Ansible inside the lab."""
    (lab.folder / "inventory.json").write_text(json.dumps({"all": {"hosts": hosts}}))
    (lab.folder / "ansible.cfg").touch()
    return {
        "ANSIBLE_CONFIG": f"{lab.folder}/ansible.cfg",
        "ANSIBLE_HOME": f"{lab.folder}/ansible",
        "ANSIBLE_LOCAL_TEMP": f"{lab.folder}/ansible/tmp",
        "ANSIBLE_REMOTE_TEMP": f"{lab.folder}/ansible/tmp",
        "ANSIBLE_SSH_CONTROL_PATH_DIR": f"{lab.folder}/cp",
        "ANSIBLE_SSH_COMMON_ARGS": f"-F {lab.config}",
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_DEPRECATION_WARNINGS": "0",
        "ANSIBLE_BECOME_ALLOW_SAME_USER": "1",
    }


def start_play(
    lab: Lab,
    hosts: dict[str, dict[str, object]],
    tasks: list[dict[str, Any]],
    *flags: Word,
    on: str = "all",
    prefix: Optional[list[Word]] = None,
    env: Optional[dict[str, str]] = None,
    program: str = ANSIBLE,
) -> "subprocess.Popen[str]":
    """`prefix` is `broker with` unless given. JSON is YAML, so neither file needs quoting."""
    settings = {**write_inventory(lab, hosts), **(env or {})}
    (lab.folder / "play.yml").write_text(json.dumps([{"hosts": on, "gather_facts": False, "tasks": tasks}]))
    words: list[Word] = ["broker", "with"] if prefix is None else prefix
    return lab.start(*words, program, "-i", "inventory.json", "play.yml", *flags, env=settings)


def run_play(lab: Lab, *words: Any, timeout: float = 300, **named: Any) -> "subprocess.CompletedProcess[str]":
    """It takes what start_play() does."""
    return lab.finish(start_play(lab, *words, **named), timeout=timeout)


def encrypt(lab: Lab, path: str, variables: dict[str, str]) -> list[Word]:
    """Writes a vault, and gives the flags that open it."""
    (lab.folder / "vault-password").write_text("open sesame\n")
    (lab.folder / path).parent.mkdir(exist_ok=True)
    (lab.folder / path).write_text(json.dumps(variables))
    flags: list[Word] = ["--vault-password-file", "vault-password"]
    lab.run("ansible-vault", "encrypt", *flags, path).check_returncode()
    return flags


def spying_python(lab: Lab) -> dict[str, object]:
    """Inventory variables for a host that adds every module that it is sent, with its arguments, to `payloads`."""
    (lab.folder / "payloads").touch()
    (lab.folder / "payloads").chmod(0o666)
    script = lab.script(
        "spying-python",
        f"""
if [ $# = 0 ]; then
    /usr/bin/tee -a {lab.folder}/payloads | {PYTHON}
else
    cat "$1" >>{lab.folder}/payloads
    exec {PYTHON} "$@"
fi""",
    )
    return {"ansible_python_interpreter": str(script)}


def write_vars_plugin(folder: Path) -> None:
    """One of the user's own, which sets `mine`."""
    folder.mkdir(parents=True)
    (folder / "mine.py").write_text(
        "from ansible.plugins.vars import BaseVarsPlugin\n"
        "class VarsModule(BaseVarsPlugin):\n"
        "    def get_vars(self, *_, **__): return {'mine': 'loaded'}\n"
    )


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
exec env -i HOME="$HOME" BROKER_LAB="$BROKER_LAB" PATH={PATH} UNDER_SUDO=yes "$@"
""",
    )
    return {"PATH": f"{lab.folder}/sudo-bin:{PATH}"}
