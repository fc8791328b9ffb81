"""broker-sftp's own `put` and `get`, beside OpenSSH's sftp."""
import shlex

import pytest

from lab import wait_until
from transfers import BIG, ODD_NAMES


def run_batch(site, batch, host="host", **options):
    return site.ours("sftp", "-b", "-", host, input=batch, **options)


@pytest.mark.parametrize("verb", ["put", "get"])
@pytest.mark.parametrize(
    "lines, status",
    [
        (["VERB a.txt", "VERB big new", "VERB zero big", "VERB b.txt half", "VERB tool box", "VERB read-only box/"], 0),
        (["VERB -p tool new", "VERB -Pf b.txt half", "VERB -p read-only box"], 0),
        (["VERB *.txt box", "VERB tr*/s*/[a-c].tx? new", "VERB .h*", "VERB tree/l?nk box"], 0),
        (["VERB -r tree new", "VERB -R tree box", "VERB -r tree/sub/", "VERB -r a.txt file"], 0),
        (["VERB -rp tree new"], 0),
        ([f"VERB {shlex.quote(name)} {shlex.quote('box/' + name + '2')}" for name in ODD_NAMES], 0),
        ([r"VERB with\ space box", r'VERB "say \"hi\"" box', r"VERB st\*r n\*w # comment"], 0),
        (["", "# comment", "  @VERB a.txt new", "-@VERB none", "MVERB b.txt new2", "bye", "VERB big never"], 0),
        (["reVERB big half", "-reVERB big half", "-VERB -a a.txt big", "-reVERB big new"], 0),
        (["-VERB none*", "-VERB no/*", "-VERB tree new", "-VERB a.txt no/where", "-VERB *.txt big"], 0),
        (["VERB none", "VERB a.txt never"], 1),
    ],
    ids=[
        "files",
        "preserve",
        "globs",
        "trees",
        "preserve-tree",
        "quotes",
        "escapes",
        "prefixes",
        "resume",
        "errors",
        "abort",
    ],
)
def test_matches_openssh(site, verb, lines, status):
    assert site.compare("sftp", "-b", "-", "host", batch="\n".join(lines).replace("VERB", verb)) == status


def test_flags_apply_to_every_command(site):
    assert site.compare("sftp", "-qrp", "-b", "-", "host", batch="put tree new\nget tree new\n") == 0


def test_takes_what_ansible_passes(site):
    words = ["-b", "-", "-C", "-o", "KbdInteractiveAuthentication=no", "-o", "ConnectTimeout=10", "[host]"]
    assert site.compare("sftp", *words, batch=f"put {site.here}/big {site.there}/new\n") == 0


@pytest.mark.parametrize("source", ["stdin", "file"])
def test_batch_goes_to_openssh_from_its_first_other_command(site, source):
    batch = "put a.txt new\ncd box\nput b.txt\n" + "# padding\n" * 8000 + "rename b.txt c\nrm none\nput big\n"
    (site.lab.folder / "batch").write_text(batch)
    path = "-" if source == "stdin" else site.lab.folder / "batch"
    assert site.compare("sftp", "-b", path, "host", batch=batch, engine=False) == 1
    result = site.ours("sftp", "-b", path, "host", input=batch)
    assert (result.returncode, result.stdout) == (99, "sftp> put a.txt new\n")


@pytest.mark.parametrize(
    "words, batch",
    [
        (["host"], "put a.txt"),
        (["-b", "-", "host:box"], "put a.txt"),
        (["-b", "-", "-l", "9", "host"], "put a.txt"),
        (["-b", "none", "host"], ""),
        (["-b", "-", "host"], "put 'open"),
        (["-b", "-", "host"], "put -x a.txt"),
    ],
)
def test_leaves_the_rest_to_openssh(site, words, batch):
    assert site.ours("sftp", *words, input=batch).returncode == 99


def test_runs_each_line_as_it_comes(site):
    process = site.lab.start("broker-sftp", "-F", site.lab.config, "-b", "-", "host", cwd=site.here)
    process.stdin.write("put a.txt new\n")
    process.stdin.flush()
    wait_until((site.there / "new").exists, "the upload")
    process.stdin.write("rm none\n")
    process.stdin.flush()
    assert process.wait(60) == 1
    assert process.stdout.read() == "sftp> put a.txt new\nsftp> rm none\n"


def test_small_put_takes_two_round_trips(site):
    # INIT, REALPATH, STAT and OPEN; then the limits, four WRITEs and CLOSE. Waiting for any would hang.
    site.misbehave("batches 4 6")
    assert run_batch(site, "put tree/sub/deep/three new", "odd").returncode == 0
    assert (site.there / "new").read_bytes() == BIG[:100_000]


def test_replacing_a_file_takes_two_round_trips_too(site):
    site.misbehave("batches 4 7")
    assert run_batch(site, "put tree/sub/deep/three big", "odd").returncode == 0
    assert (site.there / "big").read_bytes() == BIG[:100_000]


@pytest.mark.parametrize("fault", ["truncate", "blind"])
def test_put_replaces_a_file_where_sizes_cannot_be_changed(site, fault):
    site.misbehave(fault)
    result = run_batch(site, "put a.txt big", "odd")
    assert (result.returncode, result.stderr) == (0, "")
    assert (site.there / "big").read_bytes() == b"here"


def test_put_takes_an_unmatched_pattern_as_a_name(site):
    assert site.compare("sftp", "-b", "-", "host", batch="put [x] box\n") == 0


def test_short_reads_are_asked_for_again(site):
    site.misbehave("short-reads")
    assert run_batch(site, "get big new", "odd").returncode == 0
    assert (site.here / "new").read_bytes() == BIG


def test_file_with_an_untrue_size_is_read_to_its_end(site):
    assert run_batch(site, "get /proc/version new\nput /proc/version new").returncode == 0
    with open("/proc/version") as file:
        assert (site.here / "new").read_text() == (site.there / "new").read_text() == file.read()


@pytest.mark.parametrize("fault, verb, message", [("write", "put", "write remote"), ("read", "get", "read remote")])
def test_failed_transfer_can_be_resumed(site, fault, verb, message):
    site.misbehave(fault)
    result = run_batch(site, f"{verb} big new", "odd")
    assert result.returncode == 1 and message in result.stderr
    assert run_batch(site, f"re{verb} big new").returncode == 0
    assert ((site.there if verb == "put" else site.here) / "new").read_bytes() == BIG


@pytest.mark.parametrize(
    "fault, line, status, message",
    [
        ("close", "put a.txt new", 1, "close remote: Failure"),
        ("exit", "-put a.txt new", 255, "Connection closed"),
        ("exit", "get big new", 255, "Connection closed"),
        ("wrong-id", "get big new", 255, "which is not open"),
        ("reads-of 5000", "get a.txt new", 255, "when asked for"),
        ("reads-of 0", "get a.txt new", 255, "when asked for"),
    ],
)
def test_success_needs_every_answer(site, fault, line, status, message):
    site.misbehave(fault)
    result = run_batch(site, line, "odd")
    assert result.returncode == status and message in result.stderr


def test_talkative_shell_costs_no_file(site):
    site.misbehave("chatter")
    result = run_batch(site, "put a.txt big", "odd")
    assert result.returncode == 255 and "remote shell" in result.stderr
    assert (site.there / "big").read_bytes() == BIG


def test_unreachable_host(site):
    server = site.lab.key_host("gone")
    server.stop()
    result = run_batch(site, "put a.txt", "gone")
    assert (result.returncode, result.stdout) == (255, "")
