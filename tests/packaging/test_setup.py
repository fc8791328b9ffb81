"""packaging/setup.sh, as an ordinary user whose sudo only records what it is asked."""
from pathlib import Path

from lab import Lab

SETUP = Path(__file__).resolve().parents[2] / "packaging/setup.sh"


def set_up(level, missing="", lists="present", packages="apt"):
    with Lab() as lab:
        lab.script("stubs/id", "echo 1000")
        lab.script("stubs/apt-get", f'[ "$1" = indextargets ] && echo {lists}')
        lab.script("stubs/sudo", 'echo $* >>sudo.log; case $* in *" install "*) touch done; esac')
        lab.script("stubs/dpkg-query", f'[ -e done ] || case " {missing} " in *" $4 "*) exit 1; esac; echo installed')
        (lab.folder / "sudo.log").touch()
        copy = lab.script("packaging/setup.sh", SETUP.read_text())  # away from a build's libssh2
        lab.script("packaging/system.sh", SETUP.with_name("system.sh").read_text())
        lab.script("packaging/conda.sh", 'echo conda "$@" >>sudo.log')
        result = lab.run(copy, level, env={"PATH": f"{lab.folder}/stubs:/usr/bin:/bin", "BROKER_PACKAGES": packages})
        return result.returncode, result.stderr, (lab.folder / "sudo.log").read_text().splitlines()


def test_nothing_missing_needs_no_sudo():
    assert set_up("lint") == (0, "", [])
    assert set_up("build", missing="rsync mypy") == (0, "", [])


def test_only_what_is_missing_is_installed():
    status, said, (update, install) = set_up("demo", missing="cmake rsync mypy")
    assert status == 0 and "installing cmake rsync\n" in said
    assert update.endswith(" update") and install.endswith("--no-remove cmake rsync")


def test_empty_lists_are_fetched_for_libssh2():
    status, _, [update] = set_up("build", lists="")
    assert status == 0 and update.endswith(" update")


def test_a_new_sshd_is_held_back_until_it_is_disabled():
    status, said, (*_, hold, install, disable, release) = set_up("demo", missing="openssh-server")
    assert status == 0 and "is disabled" in said
    assert (hold, release) == ("touch /etc/ssh/sshd_not_to_be_run", "rm -f /etc/ssh/sshd_not_to_be_run")
    assert install.endswith(" openssh-server") and "disable ssh.service" in disable


def test_conda_forge_needs_no_sudo():
    status, _, [call] = set_up("demo", missing="cmake", packages="conda")
    assert status == 0 and call.startswith("conda linux-") and call.endswith(" demo")


def test_an_unknown_level_gets_the_usage():
    status, said, calls = set_up("everything")
    assert (status, calls) == (2, []) and said.startswith("usage: ")
