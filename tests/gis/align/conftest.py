import pytest

from support.scenes import align


@pytest.fixture(scope="session")
def aligned(sample, tmp_path_factory):
    """The sample's result with default settings. Tests must not change it."""
    return align(tmp_path_factory.mktemp("aligned"), sample.footprints, sample.imagery)
