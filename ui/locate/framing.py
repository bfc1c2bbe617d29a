"""Moving the map to what the analyst should see, and back."""

from __future__ import annotations

from qgis.core import QgsMapLayer, QgsRectangle
from qgis.gui import QgsMapCanvas

_TINY = 1 / 100  # of the map's width
_SURROUNDINGS = 3  # times a tiny thing's size, on each side


class MapFraming:
    def __init__(self, canvas: QgsMapCanvas) -> None:
        self._canvas = canvas
        self._before: QgsRectangle | None = None  # what the map showed before it zoomed in
        self._zoomed_scale = 0.0

    def show(self, box: QgsRectangle, layer: QgsMapLayer) -> None:
        """`box` is in the layer's CRS."""
        canvas, visible = self._canvas, self._canvas.extent()
        box = canvas.mapSettings().layerExtentToOutputExtent(layer, box)
        side = max(box.width(), box.height())
        if side < _TINY * visible.width():
            self._before = self._before or visible
            canvas.setExtent(box.buffered(_SURROUNDINGS * side))
            self._zoomed_scale = canvas.scale()
        elif self._before is not None and side > visible.width():
            self.zoom_back()
        elif not visible.contains(box.center()):
            canvas.setCenter(box.center())
        else:
            return
        canvas.refresh()

    def zoom_back(self) -> None:
        """Unless the analyst has zoomed since."""
        before, self._before = self._before, None
        if before is not None and abs(self._canvas.scale() / self._zoomed_scale - 1) < 0.01:
            self._canvas.setExtent(before)
            self._canvas.refresh()
