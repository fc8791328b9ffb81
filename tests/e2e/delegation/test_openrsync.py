"""A Mac as the source or the target."""
import os

import pytest
from copies import assert_clean, between, copied, openrsync, push, rule, synchronize
from helpers import output
from plays import SOURCE_PASSWORD, TARGET_PASSWORD, fleet, play, source_saw_password, succeeded
from lab.tools import PATH

pytestmark = pytest.mark.variations

each_mac = pytest.mark.parametrize("macs", [["source"], ["target"], ["source", "target"]], ids="+".join)


def hosts_with(lab, macs, **passwords):
    mac = {"variables": {"PATH": f"{openrsync(lab)}:{PATH}"}}
    return [
        lab.host(name, **(mac if name in macs else {}), **({"password": passwords[name]} if passwords else {}))
        for name in ("source", "target")
    ]


def plant_tree(source):
    (source.home / "tree/sub").mkdir(parents=True)
    (source.home / "tree/sub/big").write_bytes(os.urandom(5_000_000))


def same_tree(source, other, path):
    return (other.home / path / "sub/big").read_bytes() == (source.home / "tree/sub/big").read_bytes()


@pytest.mark.ansible
@each_mac
def test_a_play(lab, macs):
    source, target, hosts = fleet(lab, *hosts_with(lab, macs, source=SOURCE_PASSWORD, target=TARGET_PASSWORD))
    plant_tree(source)
    tasks = [
        synchronize(source),
        synchronize(source, src=f"{source.home}/tree/", dest="tree", delete=True),
        synchronize(source, mode="pull", src="~/tree/", dest=f"{source.home}/back"),
    ]
    succeeded(play(lab, hosts, tasks)[1])
    assert copied(source, target) and same_tree(source, target, "tree") and same_tree(source, source, "back")
    assert not source_saw_password(lab)
    assert_clean(source)


@each_mac
def test_a_rule_and_broker_rsync(lab, macs):
    source, target = hosts_with(lab, macs)
    rule(lab, target.address, source=source.address)
    lab.login("source", "target")
    (source.home / "artifact").write_bytes(os.urandom(3_000_000))
    plant_tree(source)
    output(lab.ssh("source", push(target)))
    output(lab.ssh("source", push(target, options="-ab --existing --executability")))
    output(between(lab, "-aRm", "source:tree", "target:out/"))
    output(lab.ssh("source", f"rsync -a -e 'ssh -p {target.port}' {target.address}:out/tree/ back"))
    assert copied(source, target) and same_tree(source, target, "out/tree") and same_tree(source, source, "back")
    assert between(lab, "source:artifact", "target:/dev/null/folder/").returncode != 0
    assert target.connections() == 1
    assert_clean(source)
