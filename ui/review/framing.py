"""Bringing one building after another into view, at a scale that stays put."""

from __future__ import annotations

import time

from qgis.core import QgsGeometry
from qgis.gui import QgsMapCanvas

from ...gis.ground import extent_of
from ...gis.review.review import Review

# Across the view's shorter side: at least these metres, and these pixels of the imagery.
_USUAL_METRES, _USUAL_PIXELS = 70.0, 250
_WIDEST = 4  # usual views; in a wider one, the analyst was not looking at single buildings
_FULLEST = 0.75  # share of the view that a building may fill
_SAME_SCALE = 0.05  # as a share
_LOOK_SECONDS = 0.2  # nobody judges a building sooner


class BuildingFraming:
    """The analyst's own scale is kept. It gives way to a large building, and then comes back."""

    def __init__(self, canvas: QgsMapCanvas, review: Review) -> None:
        self._canvas, self._layer, self._ground = canvas, review.layer, review.originals.ground
        resolution = review.imagery.native_resolution(*review.imagery.extent.centre)
        self._metres = self._usual = max(_USUAL_METRES, _USUAL_PIXELS * resolution)
        self._left_at: float | None = None  # the canvas's scale, when this last set it
        self._arrived, self._drawn = 0.0, True
        canvas.mapCanvasRefreshed.connect(self._note_drawing)

    def close(self) -> None:
        self._canvas.mapCanvasRefreshed.disconnect(self._note_drawing)

    def frame(self, old: QgsGeometry, new: QgsGeometry) -> None:
        """Centred on where a building is, and wide enough for where it was."""
        canvas, box = self._canvas, new.boundingBox()
        if not old.isEmpty():
            was, (x, y) = old.boundingBox(), box.center()
            for corner in ((was.xMinimum(), was.yMinimum()), (was.xMaximum(), was.yMaximum())):
                box.combineExtentWith(*corner)
                box.combineExtentWith(2 * x - corner[0], 2 * y - corner[1])
        box_metres = self._ground.sides_in_metres(extent_of(box)).max()
        box = canvas.mapSettings().layerExtentToOutputExtent(self._layer, box)
        view = min(canvas.extent().width(), canvas.extent().height())
        view_metres = view * box_metres / max(box.width(), box.height())
        zoomed = self._left_at is not None and abs(canvas.scale() / self._left_at - 1) > _SAME_SCALE
        if zoomed and view_metres <= _WIDEST * self._usual:
            self._metres = view_metres
        factor = max(self._metres, box_metres / _FULLEST) / view_metres
        canvas.zoomByFactor(1 if abs(factor - 1) < _SAME_SCALE else factor, box.center())
        self._left_at, self._arrived, self._drawn = canvas.scale(), time.monotonic(), False

    @property
    def has_been_seen(self) -> bool:
        """Whether the analyst can have looked at what was last framed."""
        drawn = self._drawn or not self._canvas.isDrawing()
        return drawn and time.monotonic() - self._arrived > _LOOK_SECONDS

    def look_again(self) -> None:
        self._arrived = time.monotonic()

    def _note_drawing(self) -> None:
        self._drawn = True
