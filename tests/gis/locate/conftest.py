import pytest

from support.locate import make_scene


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("Binalar İslahiye (yeni)"))
