import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from roots import ROOTS, Root

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))


@pytest.fixture
def debian():
    """Makes one root, of the version given."""
    ROOTS.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=ROOTS))
    yield lambda version: Root(version, folder / "root")
    shutil.rmtree(folder)
