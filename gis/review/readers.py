"""Getting QGIS's readers off a GeoPackage before it is first written.

QGIS reads a GeoPackage without locks, and switches it to WAL mode to write. A reader from before
the switch can run no further query, and logs an SQLite error about `gpkg_metadata` as it closes.
"""

from __future__ import annotations

from qgis.core import QgsApplication, QgsVectorLayer, QgsVectorLayerFeatureCounter
from qgis.PyQt.QtCore import QThreadPool

_PATIENCE_MS = 1500  # a map that takes longer is waiting for a server, and not for this file


def close_readers(layer: QgsVectorLayer) -> None:
    is_writing = layer.isEditable() or layer.dataProvider().transaction() is not None
    if layer.storageType() != "GPKG" or is_writing:
        return
    for task in QgsApplication.taskManager().activeTasks():
        if isinstance(task, QgsVectorLayerFeatureCounter):  # for the legend
            task.waitForFinished(_PATIENCE_MS)
    QThreadPool.globalInstance().waitForDone(_PATIENCE_MS)  # which is where maps are drawn
    layer.dataProvider().reloadData()  # closes the readers that are kept for later
