"""No check or confinement may change an honest copy. Stock rsync over OpenSSH is the measure."""
import os
import random
import re
import shlex
import shutil
import stat
import subprocess

import pytest
from copies import between, synchronize
from lab import PASSWORD, Lab
from lab.tools import PATH, RSYNC, RSYNCS
from plays import comparable, fleet, play

pytestmark = pytest.mark.variations

SEEDS = range(int(os.environ.get("BROKER_RSYNC_SEEDS", 2)))
SETS_PER_SEED = 12
# `@` stands for the target's folder.
VALUES = {
    "--backup-dir": ["bak", "../bak", "@/made/bak", "../previous"], "--suffix": [".old", "~", "."],
    "--partial-dir": [".p", "a/../.p", "@/parts", "../parts"], "--temp-dir": ["@/scratch", "../scratch", "."],
    "--compare-dest": ["../previous", "@/previous"], "--copy-dest": ["../previous", "@/missing"],
    "--link-dest": ["../previous", "@/linked", "../previous/"], "--chmod": ["go-rwx", "D755,F600"],
    "--checksum-choice": ["md5"], "--block-size": ["700"], "--max-delete": ["0", "1"], "--max-size": ["1k"],
    "--min-size": ["2"], "--max-alloc": ["2g"], "--usermap": ["*:0"], "--groupmap": ["*:0"], "--chown": [":0"],
    "--timeout": ["60"], "--modify-window": ["1", "-1"], "--compress-choice": ["zlib"], "--compress-level": ["3"],
    "--compress-threads": ["1"], "--skip-compress": ["gz/z[0-9]"], "--exclude": ["sub", "-s"], "--include": ["*"],
    "--filter": ["P stale", ": .rules", "dir-merge /.rules"], "--out-format": ["%o %n"], "--bwlimit": ["90m"],
    "--stop-after": ["9"], "--protocol": ["29", "30"], "--iconv": ["UTF-8,UTF-8"], "--checksum-seed": ["4"],
    "--remote-option": ["--fake-super", "--log-file=@/log", "-T@/scratch"], "--info": ["name1", "del"],
    "--outbuf": ["L"], "--stderr": ["a"], "--confine-root": ["/"], "--rsync-path": ["nice -n 1 rsync", "cd . && rsync"],
}
# Options that name a file here, or are for a daemon, and those whose output has a time or a count of bytes in it.
LEFT_OUT = """--rsh --exclude-from --include-from --files-from --log-file --log-file-format --write-batch --read-batch
    --only-write-batch --password-file --early-input --port --address --sockopts --contimeout --copy-as --stop-at
    --help -h --version -V --ipv6 -6 --no-OPTION --debug --stats --progress -P -e""".split()
INCIDENTAL = re.compile(r"bytes/sec|speedup|:\d\d:\d\d|opening connection")
DESTINATIONS = ["dest/", "dest", "new/", "new", "through-link/", "deep/er/new/", "dest/file", "dest/sub/.."]


def every_option():
    """Each spelling in rsync's own list, with a value where it takes one."""
    usage = subprocess.run([RSYNC, "--help"], capture_output=True, text=True).stdout
    choices = []
    for name, takes_value, short in re.findall(r"(?m)^(--?[\w@-]+)(=\S*?)?,?(?: (--?[\w@-]+))?\s", usage):
        spellings = [one for one in (name, short) if one and name not in LEFT_OUT]
        for spelling in spellings:
            values = VALUES[name] if takes_value else []
            choices += [[spelling, value] for value in values] + [[f"{name}={value}"] for value in values]
            choices += [] if takes_value else [[spelling]] * 2
    return choices


def populate(tree, there):
    for folder in tree, there:
        shutil.rmtree(folder, ignore_errors=True)
    for folder in tree / "sub/empty", there / "dest/sub", there / "previous/sub", there / "scratch", there / "hidden":
        folder.mkdir(parents=True)
    files = {tree / "file": "new", tree / "sub/same é": "same", tree / "big": "x" * 5000, there / "dest/file": "older"}
    files |= {there / "previous/sub/same é": "same", there / "dest/stale": "", there / "dest/file~": "backup"}
    files |= {there / "dest/kept": "", there / ".rules": "P kept\n", there / ".rsync-filter": "P kept\n"}
    for path, text in files.items():
        path.write_text(text)
    os.link(tree / "file", tree / "sub/twin")
    for link, target in {tree / "link": "sub", there / "through-link": "dest", there / "linked": "previous"}.items():
        link.symlink_to(target)
    (there / "hidden/current").symlink_to("../previous")
    for path in [tree, *tree.rglob("*"), *there.rglob("*")]:
        os.utime(path, (10**9, 10**9), follow_symlinks=False)


def contents_of(*folders):
    def facts(path):
        status = path.lstat()
        content = path.name != "log" and stat.S_ISREG(status.st_mode) and path.read_text()
        # Whether a temporary file comes after a folder's time is set is a race.
        has_time = stat.S_ISDIR(status.st_mode) or status.st_mtime == 10**9
        return status.st_mode, status.st_nlink, status.st_gid, has_time, content

    return {path: facts(path) for folder in folders for path in folder.rglob("*")}


def target_with(lab, rsync, make):
    (lab.folder / "rsync-bin").mkdir()
    (lab.folder / "rsync-bin/rsync").symlink_to(rsync)
    return make("target", variables={"PATH": f"{lab.folder}/rsync-bin:{PATH}"})


@pytest.fixture(scope="module", params=RSYNCS)
def hosts(request):
    with Lab() as lab:
        lab.configure(f"Host target\n  ControlMaster auto\n  ControlPath {lab.folder}/master\n  ControlPersist 60")
        source, target = lab.key_host("source"), target_with(lab, request.param, lab.key_host)
        lab.stock_ssh("-fN", "target", stdout=None, stderr=None)
        yield lab, source, target


def compare(hosts, options, files, destination):
    lab, source, target = hosts
    tree, there = source.home / "tree", target.home / "there"
    words = [word.replace("@/", f"{there}/") for word in options]

    def outcome(copy):
        populate(tree, there)
        result = copy([*words, "--"], f"target:there/{destination}")
        lines = [line for line in result.stdout.splitlines() if not INCIDENTAL.search(line)]
        # When a copy fails, which end says so first is a race.
        return (lines, contents_of(tree, there)) if result.returncode == 0 else "failed", result.stderr

    shell = f"--rsh=ssh -F {lab.config}"
    stock, _ = outcome(lambda first, to: lab.run("rsync", shell, *first, files, to, cwd=source.home, env={"LANG": "C"}))
    ours, errors = outcome(lambda first, to: between(lab, *first, f"source:{files}", to))
    assert ours == stock, f"{shlex.join(words)} {files} {destination}: {errors}"
    return stock != "failed"


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_options(hosts, seed):
    release = RSYNCS.index(os.readlink(hosts[0].folder / "rsync-bin/rsync"))
    generator, choices = random.Random(seed * len(RSYNCS) + release), every_option()
    successes = 0
    for _ in range(SETS_PER_SEED):
        options = generator.choice([["-ai"], ["-ai", "--delete"], ["-r"], ["-aibF", "--delay-updates"]])
        options = options + [word for words in generator.sample(choices, 3) for word in words]
        files = generator.choice(["tree/", "tree/", "tree/file"])
        successes += compare(hosts, options, files, generator.choice(DESTINATIONS))
    assert successes > 2


@pytest.mark.parametrize(
    "options, files, destination",
    [
        ("-aib --delay-updates", "tree/file", "dest/file"),
        ("-aiF --delete", "tree/", "dest/"),
        ("-ai --link-dest=../linked", "tree/", "new/"),
        ("-aiH --link-dest=@/previous -T @/scratch -b --backup-dir=@/made/bak --delete", "tree/", "through-link"),
        ("-ai -M-T@/scratch", "tree/", "dest/"),
        ("-ai --link-dest=@/hidden/current", "tree/", "new/"),
        ("-ai", "tree/", "previous/sub/../../new/"),
        ("-ai --mkpath", "tree/", "deep/er/new/"),
        ("-aiR --no-i-d --partial-dir=a/../.p --confine-root /", "tree/sub", "dest"),
    ],
)
def test_options_that_reach_beyond_the_destination(hosts, options, files, destination):
    assert compare(hosts, shlex.split(options), files, destination)


@pytest.mark.ansible
@pytest.mark.parametrize("rsync", [RSYNCS[0], RSYNCS[-1]])
def test_pulls(lab, rsync):
    source, target, inventory = fleet(lab, target=target_with(lab, rsync, lab.host))
    inventory["target"]["ansible_password"] = PASSWORD
    tree, there, back = target.home / "tree", target.home / "there", source.home / "back"
    pulls = [
        {"src": "tree/"}, {"src": "tree/link"}, {"src": "there/through-link/"}, {"src": "tree/link/s*"},
        {"src": f"{tree}/./sub", "rsync_opts": ["-R"]}, {"src": "tree/big", "rsync_opts": ["--remove-source-files"]},
        {"src": "there/linked", "rsync_opts": ["--remove-source-files"]},
    ]
    tasks = [synchronize(source, mode="pull", dest=f"{back}/{number}/", **pull) for number, pull in enumerate(pulls)]

    def outcome(**options):
        populate(tree, there)
        shutil.rmtree(back, ignore_errors=True)
        back.mkdir()
        results = play(lab, inventory, tasks, **options)[1]
        assert not [result for result in results if result.get("failed")]
        return list(map(comparable, results)), contents_of(tree, back)

    assert outcome() == outcome(prefix=[]) and lab.log().count("granted") == len(pulls)
