"""Result layers, coloured by status."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsFillSymbol,
    QgsRendererCategory,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.api import fields
from ...core.api.statuses import Status
from ...core.pipeline.align.record import KEY, RunRecord

# Told apart without red against green, and bright enough to stand out on imagery.
COLOURS = {
    Status.REVIEW: "#ffa600",
    Status.ALIGNED: "#00e5ff",
    Status.UNCHANGED: "#ffffff",
    Status.ACCEPTED: "#5cff8a",
    Status.MANUAL: "#5cff8a",
    Status.REJECTED: "#d68cff",
    Status.GONE: "#ff4d6d",
    Status.NO_IMAGERY: "#9e9e9e",
    Status.SKIPPED: "#9e9e9e",
}


def show_as_result(layer: QgsVectorLayer, record: RunRecord) -> None:
    """Style a result layer and tie it to its run."""
    style_by_status(layer)
    layer.setCustomProperty(KEY, record.to_json())


def style_by_status(layer: QgsVectorLayer) -> None:
    categories = []
    for status, colour in COLOURS.items():
        look = {
            "style": "no",
            "outline_color": colour,
            "outline_width": "0.7" if status is Status.REVIEW else "0.4",
            "outline_style": "dash" if status in (Status.GONE, Status.REJECTED) else "solid",
        }
        label = status.value.replace("_", " ").capitalize()
        categories.append(
            QgsRendererCategory(status.value, QgsFillSymbol.createSimple(look), label)
        )
    layer.setRenderer(QgsCategorizedSymbolRenderer(fields.STATUS, categories))
    # QGIS's opaque yellow would hide the roofs under a selection.
    layer.selectionProperties().setSelectionRenderingMode(Qgis.SelectionRenderingMode.CustomColor)
    layer.selectionProperties().setSelectionColor(QColor(255, 255, 0, 50))
