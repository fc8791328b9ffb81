"""Each project in projects/ gives the same results and files as stock, under `broker with`, and under `--fast`.

A project's `host` takes a password. `hidden` is the same machine, under a name that only the bastion `gate` knows.
"""
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from lab import PASSWORD, Lab
from lab.accounts import AccountHost
from lab.ansible import PROGRAMS, inventory_entry, write_inventory
from lab.processes import free_port
from lab.tools import PATH
from results import comparable, files_in, results_in

pytestmark = [pytest.mark.ansible, pytest.mark.root]

PROJECTS = Path(os.environ.get("BROKER_PROJECTS", Path(__file__).with_name("projects")))
WAYS = {"stock": [], "broker": ["broker", "with"], "fast": ["broker", "with", "--fast"]}


def set_up(lab):
    server = AccountHost(lab, "host", PASSWORD, path="/usr/sbin", PubkeyAuthentication="yes")
    server.authorize(lab.key("gate_key"))
    lab.key()  # OpenSSH remarks on an IdentityFile that is missing.
    with (server.folder / "etc/hosts").open("a") as file:
        print(server.address, "hidden.invalid", file=file)
    with lab.known_hosts.open("a") as file:
        file.write(server.known_hosts_line(f"[hidden.invalid]:{server.port}"))
    lab.add_host("gate", server.address, server.port)
    lab.configure(f"Host gate\n  User deploy\n  IdentityFile {lab.folder}/gate_key")
    return server


def without_sshs_words(result):
    """Each ssh has its own for why a host is unreachable."""
    if result.get("unreachable"):
        return {"unreachable": True}
    closing = re.compile(r"(Shared c|C)onnection to \S+ closed.\r?\n?")
    errors = {key: closing.sub("", result[key]) for key in ("stderr", "module_stderr") if key in result}
    message = re.sub("(?s)(Timeout.*prompt).*", r"\1", str(result.get("msg")))
    return {**result, **errors, "stderr_lines": None, "msg": message}


def outcome(project, way):
    with Lab() as lab:
        server, folder = set_up(lab), shutil.copytree(project, lab.folder / "project")
        port = free_port("127.0.0.1")
        places = {
            "homes": str(server.home), "lab": str(lab.folder), "address": server.address, "ssh_port": server.port,
            "free_port": port, "free_uid": 100000 + port,
        }
        secrets = {"ansible_password": PASSWORD, "ansible_become_password": PASSWORD}
        host = inventory_entry(server, ansible_user="deploy", ansible_remote_tmp="~/.ansible/tmp", **secrets)
        env = write_inventory(lab, {"host": host, "hidden": {**host, "ansible_host": "hidden.invalid"}})
        (folder / "ansible.cfg").touch()
        env.update(
            ANSIBLE_CONFIG=f"{folder}/ansible.cfg", ANSIBLE_GATHERING="explicit", PATH=f"{folder}/bin:{PATH}",
            ANSIBLE_STDOUT_CALLBACK="ansible.posix.json", ANSIBLE_SSH_TRANSFER_METHOD="sftp",
        )
        words = [PROGRAMS[-1], "-i", lab.folder / "inventory.json", "-e", json.dumps(places), "site.yml"]
        run = lab.run(*WAYS[way], *words, env=env, cwd=folder, timeout=300)
        assert run.returncode == 0, (way, re.findall('"msg": .*', run.stdout), run.stderr)
        assert way == "stock" or "logged in to deploy@" in lab.log()
        results = [
            (name, {host: without_sshs_words(result) for host, result in hosts.items()})
            for name, hosts in results_in(run.stdout)
        ]

        def general(value):
            text = json.dumps(value, default=lambda content: content.decode("latin-1"))
            for name, place in sorted(places.items(), key=lambda entry: -len(str(entry[1]))):
                text = re.sub(rf"(?<![\w.]){re.escape(str(place))}\b", str(len(name)), text)
            return json.loads(text)

        return general(comparable(results)), general(files_in(server.home))


@pytest.mark.parametrize("project", sorted(PROJECTS.iterdir()), ids=lambda path: path.name)
def test_project(project):
    results, files = outcome(project, "stock")
    for way in "broker", "fast":
        our_results, our_files = outcome(project, way)
        for ours, stock in zip(our_results, results, strict=True):
            assert ours == stock, way
        assert our_files == files, way
