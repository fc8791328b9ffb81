"""A play of many modules and awkward tasks, for comparing `--fast` with the ordinary way. `work` is its own folder."""

MODULES = {
    "crash": "from ansible.module_utils.basic import AnsibleModule\nAnsibleModule({})\nraise KeyError('on purpose')\n",
    "probe": """from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils import kept
import importlib.resources, os, pkgutil, subprocess, sys
module = AnsibleModule({"package": {}}, supports_check_mode=True)
name = module.params["package"]
module.exit_json(
    found=name and importlib.import_module(name).WORD,
    source=len(pkgutil.get_data("ansible.module_utils", "basic.py")),
    resource=importlib.resources.files("ansible.module_utils").joinpath("kept.py").read_text(),
    is_from_zip=sys.modules["ansible.module_utils.basic"].__file__.startswith(sys.path[0]),
    ids=[os.getuid(), os.geteuid(), os.getgid(), sorted(os.getgroups())],
    umask=os.umask(0),
    folder=os.getcwd(),
    seen=os.environ.get("SEEN"),
    inherited_descriptors=subprocess.check_output(["ls", "/dev/fd"], close_fds=False).decode(),
)
""",
    "killed": "from ansible.module_utils.basic import AnsibleModule\nimport os\nos._exit(9)\n",
    "old_style": '#!/bin/sh\n# WANT_JSON\necho \'{"changed": false, "style": "old"}\'\n',
}
INSTALL = "d=$(/usr/bin/python3 -m site --user-site); mkdir -p $d; echo \"WORD = '{}'\" >$d/installed.py"


def write_sources(folder):
    (folder / "library").mkdir()
    for name, source in MODULES.items():
        (folder / "library" / (name if source.startswith("#!") else f"{name}.py")).write_text(source)
    (folder / "module_utils").mkdir()
    (folder / "module_utils/kept.py").write_text("import tempfile\nuntil_exit = tempfile.NamedTemporaryFile()\n")
    (folder / "page.j2").write_text("{{ 6 * 7 }} é\n")
    (folder / "script.sh").write_text('#!/bin/sh\necho "$1" >work/scripted\n')
    (folder / "large").write_bytes(bytes(range(256)) * 8000)
    (folder / "fix.diff").write_text("--- a\n+++ a\n@@ -1 +1 @@\n-before\n+after\n")


def files_and_text(work):
    text, parts = f"{work}/text", f"{work}/parts"
    return [
        {"file": {"path": parts, "state": "directory"}},
        {"copy": {"content": "one\ntwo\n", "dest": text}},
        {"copy": {"content": "", "dest": f"{parts}/empty"}},
        {"copy": {"src": "large", "dest": f"{work}/large", "mode": "0640"}},
        {"copy": {"content": "{{ item }}", "dest": f"{parts}/{{{{ item }}}}"}, "loop": ["a", "b", "a"]},
        {"copy": {"content": "before\n", "dest": f"{work}/patched", "validate": "grep before %s"}},
        {"template": {"src": "page.j2", "dest": f"{work}/page"}, "diff": True},
        {"lineinfile": {"path": text, "line": "three"}},
        {"lineinfile": {"path": text, "line": "never"}, "check_mode": True, "diff": True},
        {"blockinfile": {"path": text, "block": "four"}},
        {"replace": {"path": text, "regexp": "one", "replace": "1"}},
        {"assemble": {"src": parts, "dest": f"{work}/whole"}},
        {"stat": {"path": text}},
        {"slurp": {"src": text}},
        {"fetch": {"src": text, "dest": "fetched", "flat": True}},
        {"find": {"paths": parts, "patterns": "a"}},
        {"community.general.archive": {"path": f"{work}/page", "dest": f"{work}/page.bz2", "format": "bz2"}},
        {"command": f"tar -C {work} --mtime=@0 -cf {work}/parts.tar parts/a"},
        {"unarchive": {"src": f"{work}/parts.tar", "dest": parts, "remote_src": True}},
        {"get_url": {"url": f"file://{text}", "dest": f"{work}/got"}},
        {"ansible.posix.patch": {"src": "fix.diff", "dest": f"{work}/patched"}},
        {"community.general.ini_file": {"path": f"{work}/ini", "section": "s", "option": "o", "value": "v"}},
        {"copy": {"content": "a,b\n1,2\n", "dest": f"{work}/table"}},
        {"community.general.read_csv": {"path": f"{work}/table"}},
        {"community.general.filesize": {"path": f"{work}/sized", "size": "1KiB", "sparse": True}, "no_log": True},
        {"ansible.posix.acl": {"path": text, "entity": "app", "etype": "user", "permissions": "r", "state": "present"}},
        {"community.general.pam_limits": {"dest": f"{work}/limits", **LIMIT}},
        {"community.general.kernel_blacklist": {"name": "floppy", "blacklist_file": f"{work}/blacklist"}},
        {"ansible.posix.sysctl": {"name": "a.b", "value": "1", "sysctl_file": f"{work}/sysctl", "reload": False}},
        {"ansible.posix.mount": {"path": "/m", "state": "absent_from_fstab", "fstab": f"{work}/fstab"}},
        {"known_hosts": {"path": f"{work}/known", "name": "h.example.org", "key": f"h.example.org {KEY}"}},
        {"ansible.posix.authorized_key": {"user": "deploy", "key": KEY, "path": f"{work}/keys/authorized"}},
        {"community.general.git_config": {"name": "a.b", "value": "c", "scope": "file", "file": f"{work}/git"}},
        {"community.general.sudoers": {"name": "r", "user": "app", "commands": "ALL", "sudoers_path": parts}},
    ]


LIMIT = {"domain": "app", "limit_type": "soft", "limit_item": "nofile", "value": "9"}
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIL5es68L31Mxx+K0KMq1UG/DgVG9Untg+rmvwbV4z4m+"


def commands_and_facts(work):
    return [
        {"ping": {"data": "é \"'\\"}},
        {"shell": "echo out; echo error >&2; exit 3"},
        {"command": {"cmd": "cat", "stdin": "given"}},
        {"script": "script.sh word"},
        {"raw": "echo raw >work/raw"},
        {"shell": 'echo "$SEEN $TZ $(date -d @0 +%H)"', "environment": {"SEEN": "a  'b' $c", "TZ": "JST-9"}},
        {"probe": {}, "environment": {"SEEN": "yes", "LC_ALL": "C"}},
        {"probe": {}},
        {"old_style": {}},
        {"setup": {"gather_subset": ["!all", "!min", "platform", "user", "distribution"]}},
        {"getent": {"database": "passwd", "key": "app"}},
        {"wait_for": {"path": f"{work}/text", "timeout": 5}},
        {"tempfile": {"path": f"{work}/missing"}},
        {"user": {"name": "app"}, "check_mode": True},
        {"group": {"name": "newcomers"}, "check_mode": True},
        {"debconf": {"name": "no-such-package"}},
        {"community.general.python_requirements_info": {}},
        {"wait_for_connection": {"timeout": 30}},
    ]


def awkward(work):
    root, app = {"become": True}, {"become": True, "become_user": "app"}
    return [
        {"crash": {}},
        {"killed": {}},
        {"copy": {"content": "x", "dest": "/etc/not-allowed"}},
        {"stat": {"wrong": "option"}},
        {"command": "sleep 60", "timeout": 2},
        {"shell": f"sleep 1; echo later >{work}/async", "async": 60, "poll": 1},
        {"probe": {"package": "installed"}},
        {"shell": INSTALL.format("first")},
        {"probe": {"package": "installed"}},
        {"probe": {}, **root},
        {"copy": {"content": "root's", "dest": f"{work}/by root"}, **root},
        {"lineinfile": {"path": f"{work}/by root", "line": "more"}, **root},
        {"probe": {}, **app},
        {"copy": {"content": "app's", "dest": "~app/by app"}, **app},
        {"command": "id -un", **root, "vars": {"ansible_become_password": "wrong"}},
    ]


def tasks(work):
    return [*files_and_text(work), *commands_and_facts(work), *awkward(work)]
