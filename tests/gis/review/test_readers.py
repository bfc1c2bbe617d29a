import shutil
import time

from qgis.core import (
    QgsMapRendererParallelJob,
    QgsMapSettings,
    QgsProperty,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize

from roofpin.gis.review.edits import undo_step


def drawing(layer):
    """Slowly, so that it is still reading when the edit begins."""
    layer.renderer().symbol().symbolLayer(0).setDataDefinedProperty(
        QgsSymbolLayer.Property.StrokeWidth,
        QgsProperty.fromExpression("array_length(generate_series(1, 5000 + $id)) / 1e4"),
    )
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setExtent(layer.extent())
    settings.setOutputSize(QSize(400, 400))
    job = QgsMapRendererParallelJob(settings)
    job.start()
    time.sleep(0.05)
    return job


def test_the_first_edit_breaks_no_map_that_is_being_drawn(aligned, tmp_path, capfd):
    layer = QgsVectorLayer(shutil.copy(aligned, tmp_path), "Result")
    job = drawing(layer)
    with undo_step(layer, "Edit"):
        assert layer.deleteFeature(1)
    job.waitForFinished()
    layer.rollBack()
    assert "unable to open database file" not in capfd.readouterr().err
