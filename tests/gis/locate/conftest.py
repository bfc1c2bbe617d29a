import importlib.util

import pytest
from qgis.core import QgsProcessingException

from support.locate import make_scene

# These make their checkpoints with torch, which the oldest QGIS's Python does not have.
if importlib.util.find_spec("torch") is None:
    collect_ignore = ["test_learning.py", "test_locate_checkpoints.py", "test_locate_models.py"]


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("Binalar İslahiye (yeni)"))


@pytest.fixture
def refuses(scene, tmp_path):
    def refuses(sentence, feedback=None, **parameters):
        outputs = {"OUTPUT": tmp_path / "out.gpkg", "OUTPUT_MASK": tmp_path / "mask.tif"}
        before = set(tmp_path.iterdir())
        with pytest.raises(QgsProcessingException, match=sentence) as refusal:
            scene.locate(feedback, **{**outputs, **parameters})
        assert "\n" not in str(refusal.value)
        assert set(tmp_path.iterdir()) == before

    return refuses
