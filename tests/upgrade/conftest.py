import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(PROJECT / "tests"), str(PROJECT / "tests/e2e")]

from lab import Lab  # noqa: E402

EARLIER_RELEASE = "804e9c3"


@pytest.fixture(scope="session")
def earlier():
    """The earlier release's `bin` folder. Unless BROKER_EARLIER_BIN names one, it is built from git, once."""
    if "BROKER_EARLIER_BIN" in os.environ:
        return Path(os.environ["BROKER_EARLIER_BIN"])
    tree = PROJECT / "build" / EARLIER_RELEASE
    if not (tree / "build/bin/brokerd").exists():
        tree.mkdir(exist_ok=True)
        archive = subprocess.run(["git", "archive", EARLIER_RELEASE], cwd=PROJECT, stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x"], cwd=tree, input=archive.stdout, check=True)
        source = f"-DBROKER_LIBSSH2_SOURCE={PROJECT}/build/libssh2/debian-source"
        subprocess.run([tree / "packaging/build.sh", "-DBROKER_UNITY=ON", source], check=True)
    return tree / "build/bin"


@pytest.fixture
def lab(earlier, tmp_path):
    """With the earlier release installed."""
    shutil.copytree(earlier, tmp_path / "bin", symlinks=True)
    with Lab(tmp_path / "bin") as made:
        try:
            yield made
        finally:
            made.broker("stop", "--force")
