import pytest

from lab import Lab
from transfers import Site


@pytest.fixture(scope="module")
def shared_site():
    with Lab() as lab:
        yield Site(lab)


@pytest.fixture
def site(shared_site):
    shared_site.reset()
    return shared_site
