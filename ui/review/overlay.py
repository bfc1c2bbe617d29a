"""What the review draws over the map."""

from __future__ import annotations

import numpy as np
from qgis.core import Qgis, QgsFeatureRequest, QgsGeometry, QgsPointXY, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from ...gis.review.review import Review

_OLD, _NEW, _OTHER, _ARROW = "#ff5ad9", "#fff200", "#ffffff", "#ffffff"
_BARB_PIXELS = 7
_FIELD_CELL_PIXELS = 30  # one arrow of the field to a cell
_FIELD_ARROW_PIXELS = 12  # their median length is magnified to at least this
_MOST_OLD_OUTLINES = 4000
_COMFORTABLE = (0.1, 0.75)  # share of the view that a building fills without a change of scale
_FRAMED = 0.3  # and the share that it is then given


class Overlay:
    def __init__(self, canvas: QgsMapCanvas, review: Review) -> None:
        self._canvas, self._review, self._layer = canvas, review, review.layer
        self._bands: list[QgsRubberBand] = []
        self.field = self._band(_ARROW, 1)
        self.before = self._band(_OLD, 2)
        self.others = self._band(_OTHER, 2)
        self.others.setIcon(QgsRubberBand.IconType.ICON_X)
        self.others.setIconSize(9)
        self.old = self._band(_OLD, 2, Qt.PenStyle.DashLine)
        self.new = self._band(_NEW, 3)
        self.arrow = self._band(_NEW, 2)
        self._hidden_at: int | None = None

    def remove(self) -> None:
        self.show_before(False)
        for band in self._bands:
            sip.delete(band)  # now, and not on whichever thread next collects garbage

    def show_building(self, rows: np.ndarray, offset: np.ndarray, others: np.ndarray) -> None:
        """Draw joined buildings where they first stood, at `offset`, and at (n, 2) `others`."""
        shape, shown = self._shape(rows), not self.shows_before
        old, new = (self._moved(shape, rows, at) for at in (np.zeros(2), offset))
        self._draw(self.old, [old])
        self._draw(self.new, [new] if shown else [])
        # As marks, since several outlines at once would hide the roof.
        marks = [self._moved(shape, rows, at).boundingBox().center() for at in others if shown]
        self.others.setToGeometry(QgsGeometry.fromMultiPointXY(marks), self._layer.crs())
        ends = [self._to_map(one.boundingBox().center()) for one in (old, new) if shown]
        self._draw_arrows(self.arrow, np.reshape(ends, (-1, 2)))

    def hide_building(self) -> None:
        for band in (self.old, self.new, self.others, self.arrow):
            band.reset()

    def frame(self, rows: np.ndarray, offset: np.ndarray) -> None:
        """Centre the map on a building. The analyst's scale stays while it is of any use."""
        shape, settings = self._shape(rows), self._canvas.mapSettings()
        box, old = (self._moved(shape, rows, at).boundingBox() for at in (offset, np.zeros(2)))
        centre = settings.layerToMapCoordinates(self._layer, box.center())
        box.combineExtentWith(old)
        box, view = settings.layerExtentToOutputExtent(self._layer, box), self._canvas.extent()
        share = max(box.width() / view.width(), box.height() / view.height())
        fits = _COMFORTABLE[0] <= share <= _COMFORTABLE[1]
        self._canvas.zoomByFactor(1 if fits else share / _FRAMED, centre)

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
        ledger, outlines = self._review.ledger, []
        back = ledger.to_units(rows, -ledger.states.offsets[rows])
        shifts = dict(zip(ledger.ids[rows].tolist(), back.tolist()))
        for feature in self._layer.getFeatures(_geometries_of(list(shifts))):
            outlines.append(feature.geometry())
            outlines[-1].translate(*shifts[feature.id()])
        self._draw(self.before, outlines)

    def show_field(self, shown: bool) -> float:
        """Draw the offsets in view as arrows, thinned and magnified to be legible; by how much."""
        ledger = self._review.ledger
        rows = self._in_view() if shown else np.zeros(0, int)
        rows = rows[ledger.states.offsets[rows].any(axis=1)]
        if not len(rows):
            self.field.reset()
            return 1
        cell = self._view().width() / self._canvas.width() * _FIELD_CELL_PIXELS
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

    def _view(self) -> QgsRectangle:
        return self._canvas.mapSettings().mapToLayerCoordinates(self._layer, self._canvas.extent())

    def _in_view(self) -> np.ndarray:
        return self._review.ledger.rows_within(self._view())

    def _shape(self, rows: np.ndarray) -> QgsGeometry:
        features = self._layer.getFeatures(_geometries_of(self._review.ledger.ids[rows].tolist()))
        return QgsGeometry.collectGeometry([feature.geometry() for feature in features])

    def _moved(self, shape: QgsGeometry, rows: np.ndarray, offset: np.ndarray) -> QgsGeometry:
        ledger, moved = self._review.ledger, QgsGeometry(shape)
        moved.translate(*ledger.to_units(rows[:1], offset - ledger.states.offsets[rows[:1]])[0])
        return moved

    def _to_map(self, point: QgsPointXY) -> complex:
        return complex(*self._canvas.mapSettings().layerToMapCoordinates(self._layer, point))

    def _band(
        self, colour: str, width: int, style: Qt.PenStyle = Qt.PenStyle.SolidLine
    ) -> QgsRubberBand:
        band = QgsRubberBand(self._canvas)
        band.setStrokeColor(QColor(colour))
        band.setSecondaryStrokeColor(QColor(0, 0, 0, 130))
        band.setBrushStyle(Qt.BrushStyle.NoBrush)
        band.setLineStyle(style)
        band.setWidth(width)
        self._bands.append(band)
        return band

    def _draw(self, band: QgsRubberBand, shapes: list[QgsGeometry]) -> None:
        band.reset(Qgis.GeometryType.Polygon)
        for number, shape in enumerate(shapes, 1):
            band.addGeometry(shape, self._layer.crs(), number == len(shapes))

    def _draw_arrows(self, band: QgsRubberBand, ends: np.ndarray) -> None:
        """`ends` is (n, 2), each tail and head as a complex number in the map's CRS."""
        tails, heads = ends[ends[:, 0] != ends[:, 1]].T
        length = abs(tails - heads)
        barb = np.minimum(_BARB_PIXELS * self._canvas.mapUnitsPerPixel(), length / 2.5)
        back, turn = (tails - heads) / length * barb, np.exp(0.45j)
        strokes = np.column_stack([tails, heads, heads + back * turn, heads, heads + back / turn])
        lines = [[QgsPointXY(z.real, z.imag) for z in stroke] for stroke in strokes.tolist()]
        band.setToGeometry(QgsGeometry.fromMultiPolylineXY(lines))


def _geometries_of(ids: list[int]) -> QgsFeatureRequest:
    return QgsFeatureRequest().setFilterFids(ids).setNoAttributes()
