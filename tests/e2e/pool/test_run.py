"""`broker run` on held hosts."""
import json
import signal

import pytest
from helpers import assert_one_line, output
from lab import wait_until


@pytest.fixture
def fleet(lab):
    servers = {name: lab.host(name, variables={"NAME": name}) for name in ("db", "web1", "web2")}
    lab.login(*servers)
    return servers


def run(lab, *words, **options):
    return lab.broker("run", *words, **options)


@pytest.mark.parametrize(
    "pattern, names",
    [("all", "db web1 web2"), ("web*", "web1 web2"), ("DB,web2,db", "db web2"), ("*,!web1", "db web2")],
)
def test_a_pattern_selects_held_hosts(lab, fleet, pattern, names):
    result = run(lab, pattern, "--", "printf", "$NAME;", "cat;", "echo oops >&2", input="not for the hosts")
    assert sorted(output(result).splitlines()) == [f"{name}: {name}" for name in names.split()]
    *errors, summary = result.stderr.splitlines()
    assert sorted(errors) == [f"{name}: oops" for name in names.split()]
    assert summary == f"{len(errors)} hosts: {len(errors)} ok" and all(one.logins() == 1 for one in fleet.values())


@pytest.mark.concurrent
def test_lines_are_never_torn(lab, fleet):
    lines = output(run(lab, "all", "--", "yes $NAME$NAME | head -n 400000 | dd bs=4099 2>/dev/null")).splitlines()
    assert len(lines) == 1_200_000 and set(lines) == {f"{name}: {name}{name}" for name in fleet}


def test_equal_output_is_grouped(lab, fleet):
    result = run(lab, "--group", "all", "--", 'echo same; [ $NAME != db ] || { echo full >&2; exit 3; }')
    assert result.stdout == "== web1, web2 (2)\n   same\n== db (1): exit 3\n   same\n ! full\n"
    assert (result.returncode, result.stderr) == (1, "3 hosts: 2 ok, 1 failed: db\n")


def test_json_has_every_host_whatever_became_of_it(lab, fleet):
    fleet["db"].stop()
    result = run(lab, "--json", "--timeout", "3s", "all", "--", r"printf 'a\377'; [ $NAME = web1 ] || sleep 100")
    hosts = {one["host"]: one for one in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == 1 and "Connection refused" in hosts["db"]["error"]
    assert [(one["status"], one["error"], one["stdout"]) for one in (hosts["web1"], hosts["web2"])] == [
        (0, None, "a\ufffd"), (None, "timed out after 3s", "a\ufffd")
    ]


def test_no_more_than_the_limit_run_at_once_and_a_signal_ends_it(lab, fleet):
    running = lab.start("broker", "run", "--parallel", "2", "all", "--", "echo; sleep 100")
    assert {running.stdout.readline(), running.stdout.readline()} == {"db: \n", "web1: \n"}
    assert len(lab.channels()) == 2
    running.send_signal(signal.SIGINT)
    result = lab.finish(running)
    assert result.returncode == 1 and "web1: interrupted" in result.stderr and "web2: not started" in result.stderr


def test_a_slow_reader_does_not_count_against_the_timeout(lab, fleet):
    script = f"{lab.bin}/broker run --timeout 3s all -- seq 100000 | (sleep 4; wc -l)"
    assert output(lab.run("sh", "-c", script)) == "300000\n"


def test_ssh_configs_variables_are_sent(lab, fleet):
    lab.configure("Host db\n  SetEnv LAB_ROLE=primary")
    assert output(run(lab, "db", "--", "echo $LAB_ROLE")) == "db: primary\n"


def test_a_lost_connection_is_made_again_with_the_remembered_password(lab, fleet):
    fleet["db"].restart()
    wait_until(lambda: lab.status("db")["remembered"], "the connection to close")
    assert output(run(lab, "db", "--", "echo back")) == "db: back\n"


@pytest.mark.parametrize("pattern", ["db", "all", "d*"])
def test_an_ambiguous_name_is_refused(lab, fleet, pattern):
    other = lab.host("other")
    lab.add_host("db", other.address, other.port)
    lab.login("db")
    assert_one_line(run(lab, pattern, "--", "touch ran"), "db could mean", other.address, status=1)
    assert not list(lab.folder.glob("*/home/ran"))
    assert output(run(lab, f"db:{other.port}", "--", "echo one")) == f"db:{other.port}: one\n"


@pytest.mark.parametrize(
    "words, said, status",
    [
        ("mail* -- true", "no held host matches mail*", 1), ("web1,web9 -- true", "web9 is not held", 1),
        ("all uptime", "PATTERN -- COMMAND", 2), ("all --", "PATTERN -- COMMAND", 2),
        ("--parallel 0 all -- true", "--parallel", 1), ("--timeout soon all -- true", "--timeout", 1),
        ("-i hosts.yml all -- true", "--inventory", 1), ("--json db -- head -c 20000000 /dev/zero", "", 1),
    ],
)
def test_bad_input(lab, fleet, words, said, status):
    result = run(lab, *words.split())
    if said:
        assert_one_line(result, said, status=status)
    else:
        assert result.returncode == status and "over the limit" in json.loads(result.stdout)["error"]
