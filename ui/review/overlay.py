"""What the review draws over the map."""

from __future__ import annotations

import enum

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtCore import QPointF, Qt

from ...gis.review.pictures import BEFORE, NOW
from ...gis.review.review import Review
from .bands import RubberBands

_WHITE = "#ffffff"
_BARB_PIXELS = 7
_FIELD_CELL_PIXELS = 30  # one arrow of the field to a cell
_FIELD_ARROW_PIXELS = 12  # their median length is magnified to at least this
_MOST_OLD_OUTLINES = 4000
_HANDLE_PIXELS, _HANDLE_GAP = 11, 14  # its size, and its distance from the building's bounds


class Handle(enum.Enum):
    ROTATE = QgsRubberBand.IconType.ICON_CIRCLE
    RESIZE = QgsRubberBand.IconType.ICON_FULL_BOX


class ReviewOverlay:
    """
    Attributes:
        handles: where each is on the canvas, in pixels.
        pivot: and the point that they turn and resize the building about.
    """

    def __init__(self, canvas: QgsMapCanvas, review: Review) -> None:
        self._canvas, self._review, self._layer = canvas, review, review.layer
        self._bands = RubberBands(canvas, review.layer)
        self.field = self._bands.add(_WHITE, 1)
        self.before = self._bands.add(BEFORE, 2)
        self.others = self._bands.add(_WHITE, 2)
        self.others.setIcon(QgsRubberBand.IconType.ICON_X)
        self.others.setIconSize(9)
        self.old = self._bands.add(BEFORE, 2, Qt.PenStyle.DashLine)
        self.new = self._bands.add(NOW, 3)

        self.arrow = self._bands.add(NOW, 2)
        self.handles: dict[Handle, QPointF] = {}
        self.pivot = QPointF()
        self._handle_bands = {handle: self._bands.add(NOW, 2) for handle in Handle}
        for handle, band in self._handle_bands.items():
            band.setIcon(handle.value)
            band.setIconSize(_HANDLE_PIXELS)
        self._hidden_at: int | None = None

    def remove(self) -> None:
        self.show_before(False)
        self._bands.remove()

    def outlines(
        self, rows: NDArray[np.int_], offset: NDArray[np.float64]
    ) -> tuple[QgsGeometry, QgsGeometry]:
        """Joined buildings as they were in the original layer, and as they are if at `offset`."""
        features = self._review.features(rows)
        old = [shape for shape in self._review.originals_of(features) if shape is not None]
        new = QgsGeometry.collectGeometry([feature.geometry() for feature in features])
        new.translate(*self._shift(rows, offset))
        return QgsGeometry.collectGeometry(old), new

    def show_building(
        self,
        rows: NDArray[np.int_],
        offset: NDArray[np.float64],
        others: NDArray[np.float64],
        instead: QgsGeometry | None,
    ) -> None:
        """Draw joined buildings at `offset` or as another shape, with marks at (n, 2) `others`."""
        self.hide_building()
        old, new = self.outlines(rows, offset)
        self._bands.draw(self.old, [old])
        if self.shows_before:
            return
        self._bands.draw(self.new, [instead or new])
        self._show_handles(instead or new)
        # As marks, since several outlines at once would hide the roof.
        head, shift = np.array([*new.boundingBox().center()]), self._shift(rows, offset)
        marks = [QgsPointXY(*head - shift + self._shift(rows, other)) for other in others]
        self.others.setToGeometry(QgsGeometry.fromMultiPointXY(marks), self._layer.crs())
        if not old.isEmpty():
            tail = head - shift + self._shift(rows, np.zeros(2))
            ends = [self._to_map(QgsPointXY(*end)) for end in (tail, head)]
            self._draw_arrows(self.arrow, np.reshape(ends, (-1, 2)))

    def show_offer(self, shape: QgsGeometry) -> None:
        """Alone, so that it is easily compared with the layer's own outline."""
        self.hide_building()
        self._bands.draw(self.new, [shape])

    def hide_building(self) -> None:
        self.handles = {}
        for band in (self.old, self.new, self.others, self.arrow):
            band.reset()
        for band in self._handle_bands.values():
            band.reset()

    @property
    def shows_before(self) -> bool:
        return self._hidden_at is not None

    def show_before(self, shown: bool) -> None:
        """Swap the result for its original outlines, on the canvas and not in the project."""
        layers = self._canvas.layers()
        if shown and self._layer in layers:
            self._hidden_at = layers.index(self._layer)
            self._canvas.setLayers([layer for layer in layers if layer is not self._layer])
        elif not shown and self._hidden_at is not None:
            if self._layer not in layers:
                layers.insert(self._hidden_at, self._layer)
                self._canvas.setLayers(layers)
            self._hidden_at = None
        rows = self._in_view()[:_MOST_OLD_OUTLINES] if self.shows_before else np.zeros(0, int)
        outlines = self._review.originals_of(self._review.features(rows))
        self._bands.draw(self.before, [shape for shape in outlines if shape is not None])

    def show_field(self, shown: bool) -> float:
        """Draw the offsets in view as arrows, thinned and magnified to be legible; by how much."""
        ledger = self._review.ledger
        rows = self._in_view() if shown else np.zeros(0, int)
        rows = rows[ledger.states.offsets[rows].any(axis=1)]
        if not len(rows):
            self.field.reset()
            return 1
        cell = self._bands.view().width() / self._canvas.width() * _FIELD_CELL_PIXELS
        rows = rows[np.unique(ledger.centres[rows] // cell @ [1, 1j], return_index=True)[1]]
        heads = ledger.centres[rows]
        tails = heads - ledger.to_units(rows, ledger.states.offsets[rows])
        points = np.stack([tails, heads], axis=1).reshape(-1, 2).tolist()
        ends = np.reshape([self._to_map(QgsPointXY(*point)) for point in points], (-1, 2))
        along = ends[:, 1] - ends[:, 0]
        pixels = np.median(abs(along)) / self._canvas.mapUnitsPerPixel()
        magnification = max(1, round(_FIELD_ARROW_PIXELS / pixels))
        ends[:, 0] = ends[:, 1] - magnification * along
        self._draw_arrows(self.field, ends)
        return magnification

    def _in_view(self) -> NDArray[np.int_]:
        return self._review.ledger.rows_within(self._bands.view())

    def _shift(self, rows: NDArray[np.int_], offset: NDArray[np.float64]) -> NDArray[np.float64]:
        """(2,) in the layer's units, from where joined buildings are to that offset."""
        ledger = self._review.ledger
        return ledger.to_units(rows[:1], offset - ledger.states.offsets[rows[:1]])[0]

    def _show_handles(self, shape: QgsGeometry) -> None:
        settings, to_pixels = self._canvas.mapSettings(), self._canvas.getCoordinateTransform()
        on_canvas = QgsGeometry(shape)
        on_canvas.transform(settings.layerTransform(self._layer))
        on_canvas.mapToPixel(to_pixels)
        box = on_canvas.boundingBox().toRectF()
        self.pivot = on_canvas.centroid().asQPointF()
        self.handles = {
            Handle.ROTATE: box.topRight() + QPointF(_HANDLE_GAP, -_HANDLE_GAP),
            Handle.RESIZE: box.bottomRight() + QPointF(_HANDLE_GAP, _HANDLE_GAP),
        }
        for handle, pixel in self.handles.items():
            point = to_pixels.toMapCoordinatesF(pixel.x(), pixel.y())
            self._handle_bands[handle].setToGeometry(QgsGeometry.fromPointXY(point))

    def _to_map(self, point: QgsPointXY) -> complex:
        return complex(*self._canvas.mapSettings().layerToMapCoordinates(self._layer, point))

    def _draw_arrows(self, band: QgsRubberBand, ends: NDArray[np.float64]) -> None:
        """`ends` is (n, 2), each tail and head as a complex number in the map's CRS."""
        tails, heads = ends[ends[:, 0] != ends[:, 1]].T
        length = abs(tails - heads)
        barb = np.minimum(_BARB_PIXELS * self._canvas.mapUnitsPerPixel(), length / 2.5)
        back, turn = (tails - heads) / length * barb, np.exp(0.45j)
        strokes = np.column_stack([tails, heads, heads + back * turn, heads, heads + back / turn])
        lines = [[QgsPointXY(z.real, z.imag) for z in stroke] for stroke in strokes.tolist()]
        band.setToGeometry(QgsGeometry.fromMultiPolylineXY(lines))
