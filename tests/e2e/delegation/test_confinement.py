"""Whatever a source's rsync sends, the target's stays inside the copy's path. Each row of the docs' table is here."""
import os
import shlex
from pathlib import Path

import pytest
from copies import between, hostile_rsync, synchronize, tools
from helpers import output
from lab.accounts import ACCOUNTS, AccountHost
from lab.tools import PATH, PYTHON, RSYNC, RSYNCS
from plays import SOURCE_PASSWORD, TARGET_PASSWORD, fleet, play, succeeded

pytestmark = pytest.mark.variations

HELPER = Path(__file__).parents[3] / "broker/delegation/transport/target_helper"
OLDEST, SECRET = RSYNCS[0], "only-the-target-knows-this"
# The user's options, the words that the source adds, and what it sends in place of the user's files.
ATTACKS = {
    "an option of its own": ("-a --delete", "--ignore-existing", "tree/"),
    "a planted link": ("-a --delete --ignore-existing", "", "tree/"),
    "an old protocol": ("-aR --delete", "--no-implied-dirs --protocol=29", "tree/./link/sub"),
    "a filter file by a link": ("-a --delete", "--filter=': rules'", "other/"),
    "a filter file by its path": ("-a --delete", "--filter=': {above}/secret'", "other/"),
    "a filter file aloud": ("-a --delete", "--filter=':- {above}/secret' -M--debug=FILTER3", "other/"),
    "a backup folder that is a link": ("-ab --backup-dir=link --delete", "", "other/"),
}


def state_of(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.is_file() and path.read_text(), *path.stat()[:2], path.stat().st_mtime) for path in paths}


def names_and_contents(state):
    return {path: facts[0] for path, facts in state.items()}


def path_with(lab, rsync, has_python=True):
    """A PATH on which rsync is a link to that one."""
    folder = lab.folder / "rsync-bin"
    folder.mkdir()
    (folder / "rsync").symlink_to(rsync)
    return f"{folder}:{PATH if has_python else tools(lab, 'target')['PATH']}"


class Scene:
    """An earlier push has left `dest/link`, which leads to a folder beside `dest`."""

    def __init__(self, lab, target, home=None):
        self.lab, self.target = lab, target
        self.source = lab.host("source", variables={"PATH": f"{lab.folder}/source-bin:{PATH}"})
        self.dest, self.outside = (home or target.home) / "dest", (home or target.home) / "outside"
        for folder in self.dest, self.outside / "sub", self.source.home / "tree/link/sub", self.source.home / "other":
            folder.mkdir(parents=True)
        for file in self.outside / "secret", self.outside / "sub/precious", self.dest / "old", self.dest / "../secret":
            file.write_text(SECRET + "\n")
        for name in "tree/link/planted", "tree/link/sub/planted", "other/file":
            (self.source.home / name).touch()
        (self.source.home / "tree/link/sub").chmod(0o777)
        (self.dest / "link").symlink_to(self.outside)
        (self.dest / "rules").symlink_to(self.outside / "secret")
        os.utime(self.outside / "sub", (0, 0))
        lab.login("source")

    def misbehave(self, added, files):
        """The source's rsync takes the broker's options, and then goes its own way."""
        last_words = f"{added.format(above=self.dest.parent)} {files} target.invalid:."
        keep_options = 'n=$#; for word; do [ "$word" = -- ] && break; set -- "$@" "$word"; done; shift $n'
        self.lab.script("source-bin/rsync", f'{keep_options}\nexec {RSYNC} "$@" {last_words}')

    def attack(self, name, *more, dest=None):
        """Gives the folder outside as it was and as it is, and all that the source was told."""
        options, added, files = ATTACKS[name]
        self.misbehave(added, files)
        before = state_of(self.outside)
        result = between(self.lab, *shlex.split(options), *more, "source:tree/", f"target:{dest or self.dest}/")
        return before, state_of(self.outside), result.stdout + result.stderr


def scene_on(lab, path):
    target = lab.host("target", variables={"PATH": path})
    lab.login("target")
    return Scene(lab, target)


def scene_with_accounts(lab, rsync, sudoers="deploy ALL=(ALL) NOPASSWD: ALL"):
    target = AccountHost(lab, "target", TARGET_PASSWORD, sudoers, path_with(lab, rsync).partition(":")[0])
    lab.login("target", password=TARGET_PASSWORD)
    scene = Scene(lab, target, target.home_of("deploy"))
    for path in target.home_of("deploy").rglob("*"):
        os.chown(path, ACCOUNTS["deploy"], ACCOUNTS["deploy"], follow_symlinks=False)
    return scene


@pytest.mark.parametrize("rsync", RSYNCS)
@pytest.mark.parametrize("attack", ATTACKS)
def test_nothing_outside_is_made_written_deleted_or_read(lab, rsync, attack):
    before, after, said = scene_on(lab, path_with(lab, rsync)).attack(attack)
    assert names_and_contents(after) == names_and_contents(before) and SECRET not in said


@pytest.mark.root
@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("program", ["rsync", "sudo rsync"])
def test_an_ordinary_user_is_confined_and_root_keeps_modes_and_times_too(lab, attack, program):
    before, after, said = scene_with_accounts(lab, OLDEST).attack(attack, f"--rsync-path={program}")
    assert names_and_contents(after) == names_and_contents(before) and SECRET not in said
    assert after == before or program == "rsync"


@pytest.mark.root
@pytest.mark.parametrize("means, mode", [("landlock", 0o600), ("mounts", 0o644)])
def test_only_roots_means_keep_a_mode_outside(lab, means, mode):
    """No released rsync client sends what it takes, so this makes the system call that its server would."""
    (lab.folder / "dest").mkdir()
    (lab.folder / "outside").touch(0o644)
    script = f"""
import kernel, os, reach
kernel.restrict_by_{means}(reach.reach_of(["rsync", "--server", ".", "dest"], []), set())
os.chmod("outside", 0o600)"""
    lab.run(PYTHON, "-Bc", script, env={"PYTHONPATH": str(HELPER)})
    assert (lab.folder / "outside").stat().st_mode & 0o777 == mode


@pytest.mark.root
@pytest.mark.parametrize("program, is_read", [("rsync", True), ("sudo rsync", False)])
def test_beside_a_path_that_is_not_there_yet_only_root_is_kept_out(lab, program, is_read):
    scene = scene_with_accounts(lab, OLDEST)
    _, _, said = scene.attack("a filter file by its path", f"--rsync-path={program}", dest=scene.dest.with_name("new"))
    assert (SECRET in said) == is_read


@pytest.mark.root
def test_a_sudo_that_allows_only_rsync_leaves_only_the_check_of_options(lab):
    scene = scene_with_accounts(lab, OLDEST, f"deploy ALL=(ALL) NOPASSWD: {lab.folder}/rsync-bin/rsync")
    assert SECRET in scene.attack("a filter file by its path", "--rsync-path=sudo rsync")[2]
    assert "is not confined" in lab.log()


@pytest.mark.parametrize("attack", ["an option of its own", "a planted link"])
def test_without_python_only_the_check_of_options_is_left(lab, attack):
    before, after, _ = scene_on(lab, path_with(lab, OLDEST, has_python=False)).attack(attack)
    assert (after == before) == (attack == "an option of its own") != ("is not confined" in lab.log())


@pytest.mark.parametrize(
    "script, is_confined",
    [(f'# mine\nexport LAB_MARK="a"\nexec {OLDEST} "$@"', True), (f'echo ran >>~/log\nexec {OLDEST} "$@"', False)],
)
def test_a_wrapper_is_confined_unless_it_has_work_of_its_own(lab, script, is_confined):
    scene = scene_on(lab, f"{lab.script('odd place/rsync', script).parent}:{PATH}")
    before, after, _ = scene.attack("a planted link")
    assert (names_and_contents(after) == names_and_contents(before)) == is_confined
    assert (scene.dest / "old").exists() is False and (scene.target.home / "log").exists() != is_confined


def test_rsyncs_own_confinement_serves_where_the_kernel_has_none(lab):
    """The target's python3 is told that each of the kernel's means is missing."""
    patch = "import ctypes; ctypes.CDLL.syscall = ctypes.CDLL.unshare = staticmethod(lambda *_: -1)"
    own = lab.script("old-kernel/python3", f'code=$4; shift 4; exec {PYTHON} -c "{patch}; $code" "$@"')
    scene = scene_on(lab, f"{own.parent}:{path_with(lab, RSYNCS[-1])}")
    assert SECRET not in scene.attack("a filter file by its path")[2] and "kernel has no means" in lab.log()
    (lab.folder / "rsync-bin/rsync").unlink()
    (lab.folder / "rsync-bin/rsync").symlink_to(OLDEST)
    assert SECRET in scene.attack("a filter file by its path")[2]


@pytest.mark.root
@pytest.mark.parametrize(
    "sudoers, program",
    [("NOPASSWD: NOEXEC: ALL", "sudo rsync"), ("NOPASSWD: ALL", "sudo -i rsync"), ("NOPASSWD: ALL", "sudo -s rsync")],
)
def test_a_copy_works_whether_or_not_the_helper_can(lab, sudoers, program):
    scene = scene_with_accounts(lab, RSYNC, f"deploy ALL=(ALL) {sudoers}")
    result = between(lab, "-a", f"--rsync-path={program}", "source:other/", f"target:{scene.dest}/")
    assert (result.returncode, result.stderr) == (0, "") and (scene.dest / "file").exists()
    assert ("is not confined" in lab.log()) == ("NOEXEC" in sudoers)


@pytest.mark.ansible
@pytest.mark.root
def test_an_rsync_that_needs_no_sudo_password_needs_no_right_one(lab):
    sudoers = f"deploy ALL=(ALL) ALL\ndeploy ALL=(ALL) NOPASSWD: {RSYNC}"
    hosts = AccountHost(lab, "source", SOURCE_PASSWORD), AccountHost(lab, "target", TARGET_PASSWORD, sudoers)
    source, target, inventory = fleet(lab, *hosts)
    for entry in inventory.values():
        entry.update(ansible_user="deploy", ansible_become_password=SOURCE_PASSWORD)
    task = {**synchronize(source, src=f"{source.home}/artifact", dest=f"{target.home}/copy"), "become": True}
    succeeded(play(lab, inventory, [task, task])[1])
    assert (target.home / "copy").exists() and target.sudo_log().count("incorrect password") <= 1


def test_a_copy_that_asks_to_follow_links_does(lab):
    scene = scene_on(lab, path_with(lab, OLDEST))
    output(between(lab, "-aK", "source:tree/", "target:dest/"))
    assert (scene.outside / "planted").exists()


def test_a_forced_command_still_gets_rsyncs_own_words(lab):
    guard = lab.script("guard", 'case $SSH_ORIGINAL_COMMAND in "rsync --server "*) exec $SSH_ORIGINAL_COMMAND; esac')
    source, target = lab.key_host("source"), lab.key_host("target", ForceCommand=guard)
    (source.home / "file").write_text("sent")
    output(between(lab, "source:file", "target:"))
    assert (target.home / "file").read_text() == "sent"


@pytest.mark.ansible
@pytest.mark.root
@pytest.mark.sanitized
def test_a_task_is_confined_under_become_with_a_password(lab):
    path = path_with(lab, OLDEST).partition(":")[0]
    hosts = AccountHost(lab, "source", SOURCE_PASSWORD), AccountHost(lab, "target", TARGET_PASSWORD, path=path)
    source, target, inventory = fleet(lab, *hosts)
    for entry in inventory.values():
        entry.update(ansible_user="deploy", ansible_become_password=entry["ansible_password"])
    dest, other = target.home / "dest", target.home / "other/current"
    for folder in dest, other, source.home / "tree/link":
        folder.mkdir(parents=True)
    (source.home / "tree/link/planted").touch()
    (other / "secret").write_text(SECRET + "\n")
    (dest / "link").symlink_to(other)
    (dest / "rules").symlink_to(other / "secret")
    before = state_of(other)

    def forging(name, edit):
        """An rsync that changes the words which its remote shell is given."""
        shell = lab.script(f"{name}-shell", f'set -f; $RSH $(echo "$@" | sed \'{edit}\')')
        rewrite = f'for word; do shift; case $word in --rsh=*) word=--rsh={shell};; esac; set -- "$@" "$word"; done'
        return hostile_rsync(lab, name, f'export RSH\n{rewrite}\nexec {RSYNC} "$@"')

    push = {"src": f"{source.home}/tree/", "dest": f"{dest}/"}
    pull = {"mode": "pull", "src": f"{dest}/", "dest": f"{source.home}/loot"}
    forged_link_dest = forging("forger", f"s|--link-dest [^ ]*|--link-dest /{{x,{str(other.parent)[1:]}}}/current|")
    reader = lab.script("reader", f'exec {RSYNC} -f ": rules" "$@"')
    tasks = [
        synchronize(source, **push, delete=True, rsync_opts=["--ignore-existing"]),
        {**synchronize(source, **pull), "vars": {"ansible_rsync_path": str(reader)}},
        {**synchronize(source, **push, link_dest=["../current"]), **forged_link_dest},
    ]
    results = play(lab, inventory, [{**task, "become": True} for task in tasks])[1]
    assert state_of(other) == before and SECRET not in str(results)
    assert not results[2].get("failed") and (dest / "link/planted").is_file() and not (dest / "link").is_symlink()
