"""What reaches the target's rsync, once its shell has expanded it, is what OpenSSH would have brought."""
import os
import shlex

import pytest
from copies import between, rule
from helpers import output
from lab import Lab
from lab.tools import PATH

pytestmark = pytest.mark.variations

OPTIONS = [
    pytest.param("-avvqbunlKmOJyyWHogDtUUpEAXXcCIRxxSz", marks=pytest.mark.debian),  # for an rsync with ACLs
    "-dLk --no-relative --specials --no-implied-dirs",
    "-r --devices --no-specials --list-only",
    "-ab --backup-dir=~/bak --suffix=~",
    "-ab --backup-dir='a b;$HOME*' --suffix='.$x'",
    "-a --temp-dir=~ --partial-dir=~/part --delay-updates",
    "-aT ~/tmp --partial",
    "-a --link-dest=~/one --link-dest=../two/",
    "-a --copy-dest=~root/x",
    "-a --compare-dest=./é",
    "-a --iconv=UTF-8,ISO-8859-1 --usermap=*:root --groupmap=1-9:0,*:root --numeric-ids",
    "-az --compress-level=3 --compress-choice=zlib --skip-compress=gz/z[0-9] --checksum-choice=md5",
    "-aii -B 700 --timeout=9 --bwlimit=9m --modify-window=-1 --checksum-seed=4 --max-alloc=2g --stop-after=9",
    "-a --delete-before --max-delete=0 --min-size=1024 --max-size=1572864 --force --ignore-errors --delete-excluded",
    "-a --delete-delay --delete-missing-args --super --size-only --stats --ignore-existing --existing --fsync",
    "-a --delete-after --copy-unsafe-links --safe-links --append-verify --remove-source-files --preallocate",
    "-a --del --inplace --sparse --mkpath --open-noatime --msgs2stderr --info=name2,stats --debug=del",
    "-a --old-args --backup-dir=$HOME/bak -M--munge-links --out-format=%o",
]
PATHS = ["~", "~/in", "fold*/", "fold\\*", "[^x]older/a b", "it's;$HOME`id`{a,b}#", "-dash", "back\\slash", ""]


@pytest.fixture(scope="module")
def hosts():
    """The target's rsync only records its arguments."""
    with Lab() as lab:
        lab.script("target-bin/rsync", 'printf "%s\\0" "$@" >"$HOME/arguments"; exit 1')
        source = lab.key_host("source")
        target = lab.key_host("target", shell="/bin/bash", variables={"PATH": f"{lab.folder}/target-bin:{PATH}"})
        rule(lab, "target", source="source")
        lab.login("source", "target")
        (source.home / "file").touch()
        (target.home / "folder").mkdir()
        yield lab, source, target


def received(target, result):
    record = target.home / "arguments"
    assert record.exists(), result.stderr
    # `./` keeps a wildcard from finding an option. --stop-at is a time of day.
    words = [word.removeprefix("./") for word in record.read_text().split("\0") if not word.startswith("--stop-at")]
    record.unlink()
    return words


def compare(hosts, options, operands, direct=True):
    lab, source, target = hosts
    words = [*shlex.split(options), "--", *operands]
    stock = lab.run("rsync", "-e", f"ssh -F {lab.config}", *words, cwd=source.home, stdin=None)
    expected = received(target, stock)
    ways = [lambda: lab.ssh("source", shlex.join(["rsync", *words]))]
    if direct:
        ways.append(lambda: between(lab, *["source:file" if word == "file" else word for word in words]))
    for way in ways:
        assert received(target, way()) == expected


@pytest.mark.parametrize("options", OPTIONS)
def test_each_option(hosts, options):
    compare(hosts, options, ["file", "target:in"])
    compare(hosts, options, ["target:out", "."], direct=False)


@pytest.mark.parametrize("path", PATHS)
def test_each_kind_of_path(hosts, path):
    compare(hosts, "-a", ["file", f"target:{path}"])
    compare(hosts, "-a", [f"target:{path}", "."], direct=False)


@pytest.mark.parametrize("path", ["in/$HOME", "'a b'/\"c d\"", "x{a,b} y"])
def test_paths_written_for_the_shell(hosts, path):
    compare(hosts, "-a --old-args", ["file", f"target:{path}"])


def test_backups_go_to_the_home_folder(lab):
    source, target = lab.key_host("source"), lab.key_host("target")
    (source.home / "file").write_text("newer")
    (target.home / "dst").mkdir()
    (target.home / "dst/file").write_text("old")
    output(between(lab, "-ab", "--backup-dir=~/bak", "source:file", "target:dst/"))
    assert (target.home / "bak/file").read_text() == "old" and os.listdir(target.home / "dst") == ["file"]


def test_a_long_list_of_odd_names_and_both_streams(lab):
    source, target = lab.key_host("source"), lab.key_host("target")
    names = [f"-{n} 100% 'é'\\\n" + "x" * 200 for n in range(6000)]
    for name in names[::1000]:
        (source.home / name).touch()
    result = between(lab, "-v0", "--files-from=-", "source:", "target:", input="\0".join(names))
    assert result.returncode == 23 and sorted(os.listdir(target.home)) == sorted(names[::1000])
    assert result.stderr.count("No such file") == 5994 and "total size is 0" in result.stdout
    assert "No such file" not in result.stdout
