"""Other outlines for buildings: turned and resized, fitted to the roof's edges, or traced."""

from __future__ import annotations

import math
from concurrent.futures import Future
from typing import Callable, Optional

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsCoordinateTransform, QgsGeometry, QgsPointXY, QgsRectangle
from qgis.PyQt.QtGui import QTransform

from ...core.api.engine import Request
from ...core.api.imagery import Patch
from ...core.api.locate import View
from ...core.api.review import FitOutline
from ...core.api.roofs import TRACE_METRES, TRACE_RESOLUTION, TraceRoof
from ...core.api.statuses import Status
from ...core.pipeline.align.signatures import differences
from ..align.originals import from_wkb, signatures
from ..background import Feedback, Worker
from ..engine import engine_work
from ..footprints import flattened
from ..ground import extent_of
from ..imagery import open_imagery
from ..locate.models import choose_models
from .decision import Edit, decided
from .edits import as_type
from .review import Review

# Given the imagery around a shape, that shape, and its neighbours as WKB in the imagery's CRS.
Ask = Callable[[Patch, QgsGeometry, tuple[bytes, ...]], Request[Optional[bytes]]]
_FIT_METRES = 20.0  # the least side of the imagery that a fit sees
_ROOM = 2.2  # the side of the imagery that is read, in sides of the building
_TOUCHING_SHARE = 0.01  # of its area, up to which a neighbour only touches a building
_MOST_PIXELS = 1500  # along that side


def turned(
    review: Review, rows: NDArray[np.int_], degrees: float, scale: float
) -> dict[int, QgsGeometry]:
    """Anticlockwise and on the ground, about the rows' common centre, so that walls stay shared."""
    shapes = [feature.geometry() for feature in review.features(rows)]
    centre = np.array([*QgsGeometry.collectGeometry(shapes).centroid().asPoint()])
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    to_ground = review.ledger.to_ground[rows[0]]
    matrix = np.linalg.solve(
        to_ground, scale * np.array([[cosine, -sine], [sine, cosine]]) @ to_ground
    )
    for shape in shapes:
        shape.transform(QTransform(*matrix.T.ravel(), *(centre - matrix @ centre)))
    return dict(zip(rows.tolist(), shapes))


def reshaping(review: Review, title: str, shapes: dict[int, QgsGeometry]) -> Edit:
    """The edit that gives rows these outlines. It re-solves nothing."""
    rows = np.array(list(shapes))
    states, old = decided(review.ledger.states[rows], Status.MANUAL), review.features(rows)
    if len(rows) == 1:  # a new outline may lie elsewhere, whereas a terrace only turns
        now, then = signatures(shapes.values()), signatures([old[0].geometry()])
        states.offsets[:] += differences(now, then, np.zeros((1, 2)), review.originals.ground)[0]
    return Edit(title, rows, states, len(rows), review.revision, shapes=shapes)


class OutlineFinder:
    """Asks the engine for outlines, on a thread of its own: the first may download a model."""

    def __init__(self, review: Review) -> None:
        self._review, self._worker = review, Worker()
        self._imagery = open_imagery(review.imagery_layer, review.context)
        crs, imagery_crs = review.layer.crs(), self._imagery.crs
        self._there = QgsCoordinateTransform(crs, imagery_crs, review.context)
        self._back = QgsCoordinateTransform(imagery_crs, crs, review.context)
        self.feedback = Feedback()  # of the latest request

    def close(self) -> None:
        self.feedback.cancel()
        self._worker.close()

    def fit(self, row: int) -> Future[QgsGeometry | None]:
        def ask(patch: Patch, shape: QgsGeometry, neighbours: tuple[bytes, ...]) -> FitOutline:
            return FitOutline(patch, shape.asWkb().data(), neighbours)

        return self._submit(self._shape_of(row), row, _FIT_METRES, ask)

    def retrace(self, row: int) -> Future[QgsGeometry | None]:
        models = choose_models(View.DRONE)

        def ask(patch: Patch, shape: QgsGeometry, neighbours: tuple[bytes, ...]) -> TraceRoof:
            west, south, east, north = extent_of(shape.boundingBox())
            return TraceRoof(patch, None, (west, south, east, north), neighbours, models)

        return self._submit(self._shape_of(row), row, TRACE_METRES, ask)

    def trace(self, point: QgsPointXY) -> Future[QgsGeometry | None]:
        """The roof at a point in the layer's CRS."""
        models = choose_models(View.DRONE)

        def ask(patch: Patch, shape: QgsGeometry, neighbours: tuple[bytes, ...]) -> TraceRoof:
            return TraceRoof(
                patch, (shape.asPoint().x(), shape.asPoint().y()), None, neighbours, models
            )

        return self._submit(QgsGeometry.fromPointXY(point), -1, TRACE_METRES, ask)

    def fitted(self, shape: QgsGeometry, row: int) -> QgsGeometry:
        """An outline from here as the layer holds it, at the height of the one that it replaces."""
        old = self._shape_of(row)  # which must outlive its iterator
        height = np.nan_to_num(next(old.vertices()).z())
        return as_type(self._review.layer.wkbType(), shape, float(height))

    def _shape_of(self, row: int) -> QgsGeometry:
        return self._review.features(np.array([row]))[0].geometry()

    def _submit(
        self, subject: QgsGeometry, row: int, least_metres: float, ask: Ask
    ) -> Future[QgsGeometry | None]:
        review, ground = self._review, self._imagery.ground
        subject = self._flat(subject)
        box = extent_of(subject.boundingBox())
        metres = max(least_metres, _ROOM * ground.sides_in_metres(box).max())
        window = ground.square_around(box.centre, metres)
        area = self._back.transformBoundingBox(QgsRectangle(*window))
        near = np.setdiff1d(review.ledger.standing_within(area), row)
        # One that overlaps it already is misplaced, or overhangs it, and must not cut into it.
        others = (self._flat(one.geometry()) for one in review.features(near))
        neighbours = tuple(
            other.asWkb().data()
            for other in others
            if subject.intersection(other).area() <= _TOUCHING_SHARE * subject.area()
        )
        self.feedback.cancel()
        self.feedback = Feedback()
        work = engine_work(self.feedback)

        def outline() -> QgsGeometry | None:
            patch = self._imagery.read(window, max(TRACE_RESOLUTION, metres / _MOST_PIXELS), work)
            wkb = work.call(ask(patch, subject, neighbours))
            if wkb is None:
                return None
            shape = from_wkb(wkb)
            shape.transform(self._back)
            return shape

        return self._worker.submit(outline)

    def _flat(self, shape: QgsGeometry) -> QgsGeometry:
        """As the engine takes it."""
        shape = flattened(shape)
        shape.transform(self._there)
        return shape
