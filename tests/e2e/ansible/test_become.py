"""synchronize under become, with real accounts and the real sudo."""
import pytest
from copies import assert_clean, openrsync, synchronize
from lab.accounts import ACCOUNTS, AccountHost
from lab.ansible import PROGRAMS
from lab.tools import RSYNC
from plays import SOURCE_PASSWORD, TARGET_PASSWORD, fleet, play, source_saw_password, succeeded

pytestmark = [pytest.mark.ansible, pytest.mark.root]


def with_accounts(lab, source_path="", **target_settings):
    source, target, hosts = fleet(
        lab,
        AccountHost(lab, "source", SOURCE_PASSWORD, path=source_path),
        AccountHost(lab, "target", TARGET_PASSWORD, **target_settings),
    )
    for entry in hosts.values():
        entry.update(ansible_user="deploy", ansible_become_password=entry["ansible_password"])
        entry["ansible_remote_tmp"] = "~/.ansible/tmp"
    return source, target, hosts


def owner(path):
    return {0: "root", **{number: user for user, number in ACCOUNTS.items()}}[path.stat().st_uid]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("pipelining", ["True", "False"])
def test_sudo_with_a_password_on_both_hosts(lab, program, pipelining):
    source, target, hosts = with_accounts(lab)
    artifact, secret = source.home / "artifact", target.home_of("root") / "secret"
    artifact.chmod(0o644)
    secret.write_text("for root")
    secret.chmod(0o600)
    as_root, as_app, from_here = target.home / "as root", target.home_of("app") / "as app", target.home / "from here"
    from_controller = {"use_ssh_args": True, "rsync_opts": ["-s"]}
    tasks = [
        {**synchronize(source, dest=str(as_root)), "become": True},
        {**synchronize(source, mode="pull", src=str(secret), dest=f"{source.home}/back"), "become": True},
        {**synchronize(source, dest=str(as_app)), "become": True, "become_user": "app"},
        {"synchronize": {"src": str(artifact), "dest": str(from_here), **from_controller}, "become": True},
    ]
    results = succeeded(play(lab, hosts, tasks, program=program, env={"ANSIBLE_PIPELINING": pipelining})[1])
    assert [owner(path) for path in (as_root, as_app, from_here)] == ["root", "app", "root"]
    assert {path.read_bytes() for path in (as_root, as_app, from_here)} == {artifact.read_bytes()}
    assert (source.home / "back").read_text() == "for root" and "USER=app" in source.sudo_log()
    assert all("--rsync-path='sudo -u " in result["cmd"] and "ssh-broker-" not in result["cmd"] for result in results)
    assert not source_saw_password(lab) and (source.logins(), target.logins()) == (1, 1)
    assert_clean(source)


@pytest.mark.parametrize("mac", [False, True])
@pytest.mark.parametrize("sudoers", ["deploy ALL=(ALL) {}", "deploy ALL=(ALL) NOPASSWD: {}"])
def test_sudo_for_rsync_alone_with_or_without_asking(lab, sudoers, mac):
    folder = openrsync(lab) if mac else "/usr/bin"
    source, target, hosts = with_accounts(lab, sudoers=sudoers.format(f"{folder}/rsync"), path=str(folder))
    succeeded(play(lab, hosts, [{**synchronize(source, dest=f"{target.home}/copy"), "become": True}])[1])
    assert (target.home / "copy").read_bytes() == (source.home / "artifact").read_bytes()


@pytest.mark.sanitized
def test_a_wrong_or_missing_sudo_password_fails_the_task(lab):
    source, target, hosts = with_accounts(lab)
    delegated = {**synchronize(source, dest=f"{target.home}/copy"), "become": True}
    arguments = {"src": f"{source.home}/artifact", "dest": "copy", "use_ssh_args": True}
    from_here = {"synchronize": arguments, "become": True}
    without_become = synchronize(source, rsync_path="sudo rsync")
    hosts["target"]["ansible_become_password"] = "wrong"
    results = play(lab, hosts, [delegated, from_here, without_become])[1]
    for result, words in zip(results, ["rejected the become password"] * 2 + ["a password is required"], strict=True):
        assert result["failed"] and words in result["msg"]
    assert "2 incorrect" not in target.sudo_log() and not (target.home / "copy").exists()


def test_a_grant_for_a_become_user_is_closed_to_other_users(lab):
    """The source's rsync first has a third user try its remote shell."""
    as_stranger = f'sudo -u stranger {RSYNC} "$@" 2>/dev/null; echo $? >"$HOME/status"'
    lab.script("spy-bin/rsync", f'{as_stranger}\nexec {RSYNC} "$@"')
    source, target, hosts = with_accounts(lab, source_path=str(lab.folder / "spy-bin"))
    with (source.folder / "etc/sudoers").open("a") as sudoers:
        print("app ALL=(stranger) NOPASSWD: ALL", file=sudoers)
    task = {**synchronize(source, dest=f"{target.home}/app/"), "become": True, "become_user": "app"}
    succeeded(play(lab, hosts, [task])[1])
    assert "USER=stranger" in source.sudo_log() and (source.home_of("app") / "status").read_text() != "0\n"
    assert (target.home_of("app") / "artifact").exists() and lab.log().count("granted") == 1


def test_sudo_that_the_task_spells_out(lab):
    source, target, hosts = with_accounts(lab, sudoers="deploy ALL=(ALL) NOPASSWD: ALL")
    (source.folder / "etc/sudoers").write_text((target.folder / "etc/sudoers").read_text())
    (source.home / "artifact").chmod(0o600)
    task = synchronize(source, dest=f"{target.home}/copy", rsync_opts=["--rsync-path='sudo rsync'"])
    succeeded(play(lab, hosts, [{**task, "vars": {"ansible_rsync_path": "/usr/bin/sudo /usr/bin/rsync"}}])[1])
    assert owner(target.home / "copy") == "root"
