"""Result layers, coloured by status."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsProject,
    QgsRendererCategory,
    QgsSimpleLineSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.api import fields
from ...core.api.statuses import Status
from ...core.api.words import STATUS_WORDS
from ...core.pipeline.align.record import KEY, RunRecord

# Told apart without red against green, and bright enough to stand out on imagery.
COLOURS = {
    Status.REVIEW: "#ffa600",
    Status.ALIGNED: "#00e5ff",
    Status.UNCHANGED: "#e8f1ff",
    Status.ACCEPTED: "#5cff8a",
    Status.MANUAL: "#4d8dff",
    Status.ADDED: "#d4ff2a",
    Status.REJECTED: "#d68cff",
    Status.GONE: "#ff4d6d",
    Status.MERGED: "#9e9e9e",
    Status.CANT_TELL: "#ffd9a0",
    Status.NO_IMAGERY: "#9e9e9e",
    Status.SKIPPED: "#9e9e9e",
}
_LINE_STYLES = {
    **dict.fromkeys((Status.GONE, Status.REJECTED, Status.CANT_TELL), "dash"),
    Status.MERGED: "dot",
}
_THIN, _THICK, _CASING = 0.4, 0.7, 0.3  # millimetres
_CASING_COLOUR = QColor(0, 0, 0, 150)
SHOWS_COUNTS = "showFeatureCount"  # QGIS's own property of a layer in the legend
_UNREADABLE = (fields.ORIGINAL, fields.APPLIED)


def show_as_result(layer: QgsVectorLayer, record: RunRecord) -> None:
    """Style a result layer, and tie it to its run."""
    style_by_status(layer)
    layer.setCustomProperty(KEY, record.to_json())
    arrange_legend(layer, QgsProject.instance().mapLayer(record.footprints.id))


def arrange_legend(result: QgsVectorLayer, original: QgsVectorLayer | None) -> None:
    """Show a count for each status, and hide the footprints that would cover the roofs."""
    root = QgsProject.instance().layerTreeRoot()
    if node := root.findLayer(result.id()):
        node.setCustomProperty(SHOWS_COUNTS, 1)
        node.setExpanded(True)
    if original is not None and (node := root.findLayer(original.id())):
        node.setItemVisibilityChecked(False)


def style_by_status(layer: QgsVectorLayer) -> None:
    categories = [_category(status) for status in STATUS_WORDS]
    # Whatever has no known status, as a building drawn in another program, must not vanish.
    categories.append(QgsRendererCategory("", _symbol(Status.ADDED), "Edited elsewhere"))
    layer.setRenderer(QgsCategorizedSymbolRenderer(fields.STATUS, categories))
    # QGIS's opaque yellow would hide the roofs under a selection.
    layer.selectionProperties().setSelectionRenderingMode(Qgis.SelectionRenderingMode.CustomColor)
    layer.selectionProperties().setSelectionColor(QColor(255, 255, 0, 50))
    table = layer.attributeTableConfig()
    table.update(layer.fields())
    for index in map(layer.fields().lookupField, _UNREADABLE):
        if index >= 0:
            layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup("Hidden", {}))
            table.setColumnHidden(index, True)
    layer.setAttributeTableConfig(table)


def renew_style(layer: QgsVectorLayer) -> None:
    """A style from before format 2 would not draw the newer statuses. Its other colours stay."""
    if not is_styled_by_status(layer):
        return
    renderer = layer.renderer()
    if renderer.categoryIndexForValue(Status.ADDED.value) < 0:
        for status in STATUS_WORDS:
            index = renderer.categoryIndexForValue(status.value)
            if index < 0:
                renderer.addCategory(_category(status))
            elif renderer.categories()[index].label() == status.value.capitalize():
                renderer.updateCategoryLabel(index, STATUS_WORDS[status])
        layer.emitStyleChanged()


def is_styled_by_status(layer: QgsVectorLayer) -> bool:
    renderer = layer.renderer()
    by_category = isinstance(renderer, QgsCategorizedSymbolRenderer)
    return by_category and renderer.classAttribute().lower() == fields.STATUS


def _category(status: Status) -> QgsRendererCategory:
    return QgsRendererCategory(status.value, _symbol(status), STATUS_WORDS[status])


def _symbol(status: Status) -> QgsFillSymbol:
    width = _THICK if status is Status.REVIEW else _THIN
    look = {
        "style": "no",
        "outline_color": COLOURS[status],
        "outline_width": str(width),
        "outline_style": _LINE_STYLES.get(status, "solid"),
    }
    symbol = QgsFillSymbol.createSimple(look)
    if status is Status.UNCHANGED:  # or it would be white on the legend's white
        symbol.insertSymbolLayer(0, QgsSimpleLineSymbolLayer(_CASING_COLOUR, width + _CASING))
    return symbol
