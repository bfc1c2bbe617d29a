import gc
import shutil

from qgis.core import QgsProject, QgsVectorLayer

from roofpin.gis.review.keepers import Keepers
from support.review import building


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
