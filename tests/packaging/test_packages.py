"""Each way of installing gives a copy that does the main job."""
import os
import subprocess
from pathlib import Path

QUICKSTART = Path(__file__).resolve().parents[2] / "packaging/quickstart.sh"


def output(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def quick_start(bin_folder):
    return subprocess.run(
        [QUICKSTART],
        env={**os.environ, "BROKER_BIN": str(bin_folder)},
        cwd="/",
        timeout=300,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def check_copy(root):
    for name in "ssh", "sftp", "scp", "rsync", "askpass":
        assert os.readlink(root / f"bin/broker-{name}") == "broker"
    for name in "ssh", "sftp", "scp":
        assert os.readlink(root / "libexec/ssh-broker" / name) == "../../bin/broker"
    assert [path for path in root.rglob("*") if not path.exists()] == []
    result = quick_start(root / "bin")
    assert result.returncode == 0, result.stdout
    assert result.stdout.count("logins: 1, connections: 1") == 3


def test_a_prefix_with_spaces_does_the_main_job(prefix):
    check_copy(prefix)


def test_the_unpacked_deb_does_the_main_job(deb, tmp_path):
    output("dpkg-deb", "--extract", deb, tmp_path)
    check_copy(tmp_path / "usr")
    assert "\nExecStart=/usr/bin/brokerd\n" in (tmp_path / "usr/lib/systemd/user/ssh-broker.service").read_text()
    assert (tmp_path / "usr/share/zsh/vendor-completions/_broker").is_file()


def test_the_tarball_does_the_main_job(tarball, tmp_path):
    output("tar", "-xf", tarball, "-C", tmp_path)
    [root] = tmp_path.iterdir()
    check_copy(root)
    assert "\nExecStart=brokerd\n" in (root / "share/systemd/user/ssh-broker.service").read_text()


def test_the_deb_depends_on_the_shared_libraries(deb):
    depends = {entry.split()[0] for entry in output("dpkg-deb", "--field", deb, "Depends").split(",")}
    for library in "libc6", "libssl3", "libspdlog", "libtomlplusplus", "zlib1g":
        assert any(name.startswith(library) for name in depends), depends
    assert not any(name.startswith("libssh2") or name.endswith("-dev") for name in depends)


def test_lintian_finds_no_error(deb):
    result = subprocess.run(["lintian", "--no-cfg", "--fail-on", "error", deb], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_quick_start_fails_when_the_broker_does(prefix, tmp_path):
    (tmp_path / "broker").write_bytes((prefix / "bin/broker").read_bytes())
    (tmp_path / "broker").chmod(0o755)
    result = quick_start(tmp_path)  # no brokerd stands beside it
    assert result.returncode == 1
    assert "The demonstration failed" in result.stdout and "It all worked" not in result.stdout
