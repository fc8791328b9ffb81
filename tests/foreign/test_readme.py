"""The README's two commands, in a clone of the last commit, on fresh systems."""
import pytest
from roots import mirror


def check_both_commands(root, settings=""):
    root.add_clone()
    assert "It all worked" in root.run(f"cd ssh-broker; {settings} packaging/quickstart.sh")
    assert "100% tests passed" in root.run(f"cd ssh-broker; {settings} tests/run.sh")


@pytest.mark.parametrize("version", [12, "unstable"])
def test_the_quick_start_runs_on_the_systems_own_ansible(debian, version):
    root = debian(version)
    root.add_clone()
    assert "It all worked" in root.run("ssh-broker/packaging/quickstart.sh")


def test_on_debian_13(debian):
    check_both_commands(debian(13))


def test_with_micromamba_and_no_apt(debian):
    root = debian(11)
    root.remove_apt()
    root.add_micromamba()
    check_both_commands(root, f"BROKER_DEBIAN_MIRROR={mirror()}")


def test_with_neither_they_say_what_to_install(debian):
    root = debian(11)
    root.add_clone()
    for command in "packaging/quickstart.sh", "tests/run.sh":
        said = root.run(f"ssh-broker/{command}", status=1)
        assert "missing: c++ cmake ninja" in said and "micromamba" in said and "Boost 1.81" in said
    root.install("g++ cmake ninja-build patch")
    said = root.run("ssh-broker/packaging/build.sh", status=1)
    assert "CMake 3.25 or higher is required" in said and "Boost 1.81" in said
