"""Getting QGIS's readers off a GeoPackage before it is first written.

QGIS reads a GeoPackage without locks, and switches it to WAL mode to write. A reader from before
the switch can run no further query, and logs an SQLite error about `gpkg_metadata` as it closes.
"""

from __future__ import annotations

from qgis.core import QgsApplication, QgsVectorLayer, QgsVectorLayerFeatureCounter
from qgis.PyQt.QtCore import QThreadPool

_PATIENCE_MS = 1500  # a map that takes longer is waiting for a server, and not for this file


def legend_counts() -> list[QgsVectorLayerFeatureCounter]:
    """Those that are running, for any layer."""
    tasks = QgsApplication.taskManager().activeTasks()
    return [task for task in tasks if isinstance(task, QgsVectorLayerFeatureCounter)]


def close_readers(layer: QgsVectorLayer) -> None:
    is_writing = layer.isEditable() or layer.dataProvider().transaction() is not None
    if layer.storageType() != "GPKG" or is_writing:
        return
    for count in legend_counts():
        count.waitForFinished(_PATIENCE_MS)
    QThreadPool.globalInstance().waitForDone(_PATIENCE_MS)  # which is where maps are drawn
    layer.dataProvider().reloadData()  # closes the readers that are kept for later
