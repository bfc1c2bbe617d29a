import gc
import shutil

import pytest
from qgis.core import Qgis, QgsProject, QgsVectorLayer

from roofpin.gis.review.keeper import Keeper
from roofpin.gis.review.keepers import Keepers
from support.review import building, by_hand, split


def test_a_result_in_a_reopened_project_is_looked_after(aligned, tmp_path, qtbot):
    project, name = QgsProject(), str(tmp_path / "project.qgs")
    project.addMapLayer(QgsVectorLayer(shutil.copy(aligned, tmp_path), "Result"))
    project.write(name)
    keepers = Keepers(project)
    project.read(name)
    qtbot.wait(10)
    gc.collect()
    (layer,) = project.mapLayers().values()
    layer.startEditing()
    layer.deleteFeature(building(layer, 3).id())
    qtbot.waitUntil(lambda: bool(list(tmp_path.glob("*.unsaved"))))
    assert building(layer, 3)["rp_status"] == "gone"
    keepers.close()
    assert not list(tmp_path.glob("*.unsaved*"))
    layer.rollBack()


@pytest.mark.parametrize("mode", ["AutomaticGroups", "BufferedGroups"])
def test_edits_in_a_transaction_are_decisions_too(aligned, tmp_path, mode):
    project = QgsProject()
    project.setTransactionMode(getattr(Qgis.TransactionMode, mode))
    layer = project.addMapLayer(QgsVectorLayer(shutil.copy(aligned, tmp_path), "Result"))
    keeper = Keeper.of(layer)
    project.startEditing(layer)
    with by_hand(layer):
        split(layer, 0)
    with by_hand(layer):
        layer.deleteFeature(building(layer, 1).id())
    assert layer.undoStack().count() == 2
    assert project.commitChanges(True, layer)[0]
    saved = QgsVectorLayer(layer.source()).getFeatures("bid < 2")
    assert sorted(feature["rp_status"] for feature in saved) == ["added", "gone", "manual"]
    assert not list(tmp_path.glob("*.unsaved*"))
    keeper.close()
