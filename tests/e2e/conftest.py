import signal
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lab import Lab  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--one-variation", action="store_true", help="run one case of each test marked `variations`")


def pytest_configure(config):
    # A shell starts background jobs with SIGINT ignored, and our programs would inherit that. xdist's workers inherit
    # this instead: they may not be on their main thread, which alone can set a handler.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "concurrent: many callers or threads at once; also run under TSan")
    config.addinivalue_line("markers", "ansible: runs real plays")
    config.addinivalue_line("markers", "sanitized: a play that also runs under ASan")
    config.addinivalue_line("markers", "root: needs a mount or network namespace")
    config.addinivalue_line("markers", "debian: needs a program that conda-forge lacks")
    config.addinivalue_line("markers", "variations: its cases differ mostly in what other programs do")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--one-variation"):
        last_cases = {item.function: item for item in items}
        items[:] = [
            item for item in items if not item.get_closest_marker("variations") or last_cases[item.function] is item
        ]


@pytest.fixture
def lab():
    with Lab() as made:
        yield made
