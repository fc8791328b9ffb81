"""What packaging/release.sh has left, used on systems that did not build it."""
import os
import re
import subprocess

import pytest
from lab import PASSWORD, Lab, wait_until
from roots import PROJECT, RELEASE, released

HOST_TOOLS = "ansible openssh-server openssh-client openssl sshpass rsync libnss-wrapper procps python3-pytest"
WORKED = "logins: 1, connections: 1"


def output(*words, **options):
    return subprocess.check_output(words, text=True, **options)


def unpack(machine, folder):
    output("tar", "-xf", released(f"*-linux-{machine}.tar.gz"), "--strip-components=1", "-C", folder)
    return folder


def test_every_file_has_its_checksum():
    checked = output("sha256sum", "--check", "SHA256SUMS", cwd=RELEASE)
    files = {path.name for path in RELEASE.iterdir() if path.is_file()} - {"SHA256SUMS"}
    assert len(files) == 4 and set(re.findall("(.*): OK", checked)) == files


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_a_tarball_needs_only_glibc_and_names_no_build_folder(machine, tmp_path):
    unpack(machine, tmp_path)
    programs = [tmp_path / "bin/broker", tmp_path / "bin/brokerd", *tmp_path.glob("lib/ssh-broker/*")]
    own = {program.name for program in programs}
    for program in programs:
        dynamic = output("readelf", "--wide", "--dynamic", "--version-info", program)
        for library in set(re.findall(r"Shared library: \[(.*)]", dynamic)) - own:
            assert re.match(r"(libc|libm|libdl|librt|libpthread|ld-linux[-\w]*)\.so", library)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", dynamic))) <= 28
        for search_path in re.findall(r"path: \[(.*)]", dynamic):
            assert all(folder.startswith("$ORIGIN") for folder in search_path.split(":"))
        assert os.fsencode(PROJECT) not in program.read_bytes()
        places = re.findall(rb'(?:OPENSSL|ENGINES|MODULES)DIR: "(.*?)"', program.read_bytes())
        assert all(place.startswith(b"/nonexistent/") for place in places)
    licensed = {file.parent.name for file in tmp_path.glob("share/doc/ssh-broker/licenses/*/*")}
    assert licensed >= {"libssh2", "openssh", "openssl", "zlib", "libboost-headers", "spdlog", "fmt", "cli11"}


def test_the_tarball_refuses_bad_settings_in_words(tmp_path):
    """Unlike Debian's build, it has toml++ compiled in."""
    (tmp_path / "broker.toml").write_text("[=]\n")
    words, variables = [unpack("x86_64", tmp_path) / "bin/brokerd", "--check"], {"BROKER_CONFIG": "broker.toml"}
    result = subprocess.run(words, env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode > 0 and "broker.toml line 1: " in result.stderr


def with_lab(root):
    root.install(HOST_TOOLS + " python3-pexpect python3-asyncssh")
    root.add(PROJECT / "tests", "/tests")
    return root


@pytest.mark.parametrize("version", [11, 13])
def test_the_tarball_does_the_main_job(debian, version):
    root = with_lab(debian(version))
    (root.folder / "opt/broker").mkdir()
    unpack("x86_64", root.folder / "opt/broker")
    settings = "BROKER_BIN=/opt/broker/bin"
    if version == 11:  # its own Ansible is too old
        root.add_micromamba()
        root.run("micromamba create -yq -p /lab -c conda-forge python=3.12 'ansible>=12' nss_wrapper")
        settings += " BROKER_LAB_PREFIX=/lab"
    assert root.run(f"{settings} python3 -B /tests/lab/demo.py").count(WORKED) == 3
    files = "e2e/ansible/test_ansible.py e2e/ansible/test_inventory.py e2e/ansible/test_queue_lines.py"
    files += " e2e/pool/test_restart.py"
    run_tests = f"cd /tests; {settings} python3 -B -m pytest -q"
    root.run(f"{run_tests} -k 'not mitogen' {files}")
    root.run(f"{run_tests} e2e/ansible/test_synchronize.py -k 'nothing_but_its_vault or twenty or dest_port'")


def test_the_deb_installs_works_and_goes(debian):
    root = debian(13)
    root.add(released("*.deb"), "/tmp/broker.deb")
    root.install("/tmp/broker.deb")
    assert "libssh2" in root.run("broker --version")
    assert with_lab(root).run("BROKER_BIN=/usr/bin python3 -B /tests/lab/demo.py").count(WORKED) == 3
    assert root.run("apt-get -qq purge --yes ssh-broker >/dev/null 2>&1; find /usr -name '*ssh-broker*'") == ""


def test_aarch64_runs_a_command_and_a_copy(tmp_path):
    programs = unpack("aarch64", tmp_path) / "bin"
    sysroot = PROJECT / "build/conda/compiler-linux-aarch64/aarch64-conda-linux-gnu/sysroot"
    wrappers = tmp_path / "wrappers"
    wrappers.mkdir()
    for name in "broker", "brokerd", "broker-ssh", "broker-scp":
        (wrappers / name).write_text(f'#!/bin/sh\nexec qemu-aarch64 -L {sysroot} {programs}/{name} "$@"\n')
        (wrappers / name).chmod(0o755)
    with Lab(wrappers) as lab:
        server = lab.host()
        lab.start("brokerd")
        wait_until(lambda: lab.status()["pid"], "the daemon")
        lab.login("host", password=PASSWORD)
        assert lab.ssh("host", "echo in").stdout == "in\n"
        (lab.folder / "file").write_bytes(os.urandom(3 << 20))
        assert lab.run("broker-scp", "-F", lab.config, "file", f"host:{server.home}/").returncode == 0
        assert (server.home / "file").read_bytes() == (lab.folder / "file").read_bytes() and server.logins() == 1


def test_the_source_archive_builds_offline_with_no_apt(debian):
    root = debian(13)
    root.install(
        "g++ cmake ninja-build patch libboost-dev libspdlog-dev libtomlplusplus-dev nlohmann-json3-dev libcli11-dev"
        " libssl-dev zlib1g-dev libkrb5-dev"
    )
    root.remove_apt()
    root.add(released("*-source.tar.gz"), "/source.tar.gz")
    script = "tar -xf source.tar.gz; cd ssh-broker-*; packaging/setup.sh; packaging/build.sh"
    assert "libssh2 1." in root.run(f"{script}; build/bin/broker --version", offline=True)
