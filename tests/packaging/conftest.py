"""The build, installed and packed outside the checkout. Nothing here compiles."""
import fcntl
import os
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Union

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lab import Lab  # noqa: E402
from lab.lab import BIN  # noqa: E402


def from_build(*words: Union[str, Path]) -> None:
    """CMake and CPack write a manifest into the build folder, so they take turns, and a real one is kept."""
    manifest = BIN.parent / "install_manifest.txt"
    with (BIN.parent / "CMakeCache.txt").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = manifest.read_bytes() if manifest.exists() else None
        try:
            subprocess.run(
                words,
                check=True,
                cwd=BIN.parent,
                env={name: value for name, value in os.environ.items() if name != "DESTDIR"},
            )
        finally:
            manifest.unlink(missing_ok=True)
            if before is not None:
                manifest.write_bytes(before)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("installed") / "a prefix with spaces"
    from_build("cmake", "--install", ".", "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def deb(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("deb")
    from_build("cpack", "-G", "DEB", "-B", folder)
    return next(folder.glob("ssh-broker_*.deb"))


@pytest.fixture(scope="session")
def tarball(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("tarball")
    from_build("cpack", "-G", "TGZ", "-B", folder)
    return next(folder.glob("ssh-broker-*.tar.gz"))


@pytest.fixture
def lab(prefix: Path) -> Iterator[Lab]:
    """A lab that uses the installed programs."""
    with Lab(prefix / "bin") as made:
        yield made
