"""What a task allows on its target."""
from types import SimpleNamespace

import pytest
from ssh_broker.hosts import Unavailable
from ssh_broker.synchronize.permit import SourceValues, options_from_switches, permit
from ssh_broker.synchronize.rsync_opts import Option


def source(word):
    return {"$APP": "shop", "${APP}": "shop", "~": "/home/me"}.get(word, word), "/build/here"


def no_source(word):
    raise AssertionError(f"asked about {word}")


def test_a_plain_task_asks_the_source_nothing():
    task = SimpleNamespace(args={"dest": "~/app"}, check_mode=True)
    allowed = permit(task, {"dest": "web:~/app", "link_dest": ["/srv//old/"]}, no_source)
    assert allowed["path"] == "~/app" and allowed["options"][-2:] == ["--link-dest=/srv/old", "--dry-run"]


def test_the_switches_become_options():
    assert {"--archive", "--no-owner", "--group"} < set(options_from_switches({"owner": "no"}))
    assert {"--no-links", "--times", "--delete-after"} < set(options_from_switches(dict(archive=0, times=1, delete=1)))
    assert "--delete-after" not in options_from_switches({})


@pytest.mark.parametrize(
    "option, word",
    [
        (Option("--compare-dest", "~/prev", True, True), "--compare-dest=/home/me/prev"),
        (Option("--compare-dest", "~/${APP}", True, False), "--compare-dest=~/shop"),
        (Option("--remote-option", "--log-file=$APP.log"), "--remote-option=--log-file=shop.log"),
        (Option("--remote-option", "$APP"), "--remote-option=$APP"),
    ],
)
def test_the_source_expands_values_and_never_names(option, word):
    assert SourceValues(source).option(option) == word


def test_a_link_dest_starts_from_the_modules_folder():
    assert SourceValues(source).absolute("../$APP") == "/build/shop"


@pytest.mark.parametrize("answer", ["x;touch ran", "x y", "`id`", "-M--daemon", "*"])
def test_the_source_cannot_write_for_the_targets_shell(answer):
    with pytest.raises(Unavailable):
        SourceValues(lambda _: (answer, "/"), is_for_shell=True).expand("$APP/new")
    assert SourceValues(source, is_for_shell=True).expand("'$APP' $UNSET") == "'shop' $UNSET"
