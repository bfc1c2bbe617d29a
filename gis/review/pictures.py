"""Small pictures of the imagery with outlines on them, for the sheet and the report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsGeometry,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPen, QTransform

from ...core.pipeline.extent import Extent
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.work import Work
from ..ground import extent_of

NOW, BEFORE = "#fff200", "#ff5ad9"  # the colours of a building as it is, and as it was
_AROUND = 1.45  # the side of a picture, in sides of what it shows,
_MARGIN_METRES = 6.0  # and this much more
_CASING = QColor(0, 0, 0, 110)


class Stroke(NamedTuple):
    """An outline in the layer's CRS. `width` is in pixels."""

    shape: QgsGeometry
    colour: str
    width: float = 1.4
    dashed: bool = False


class Pictures:
    """Use it on one thread at a time."""

    def __init__(
        self,
        imagery: Imagery,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
    ) -> None:
        self._imagery = imagery
        self._to_imagery = QgsCoordinateTransform(crs, imagery.crs, context)

    def draw(
        self, subject: QgsRectangle, strokes: Sequence[Stroke], size: int, work: Work
    ) -> QImage | None:
        """A square of `size` pixels around `subject`; None where the imagery shows nothing."""
        try:
            box = extent_of(self._to_imagery.transformBoundingBox(subject))
            shapes = [QgsGeometry(stroke.shape) for stroke in strokes]
            for shape in shapes:
                shape.transform(self._to_imagery)
        except QgsCsException:
            return None
        ground = self._imagery.ground
        metres = _AROUND * ground.sides_in_metres(box).max() + _MARGIN_METRES
        window = ground.square_around(box.centre, metres)
        patch = self._imagery.read(window, metres / size, work)
        pixels = np.ascontiguousarray(patch.pixels)
        height, width, _ = pixels.shape
        if not pixels[height // 2, width // 2, 3]:
            return None

        picture = QImage(size, size, QImage.Format.Format_RGB32)
        picture.fill(Qt.GlobalColor.darkGray)
        painter, to_picture = QPainter(picture), _to_picture(window, size)
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        covered = QRectF(*patch.origin, width * patch.step[0], height * patch.step[1])
        photo = QImage(pixels.data, width, height, QImage.Format.Format_ARGB32_Premultiplied)
        painter.drawImage(to_picture.mapRect(covered), photo)
        for stroke, shape in zip(strokes, shapes):
            shape.transform(to_picture)
            path = shape.constGet().asQPainterPath()
            line = Qt.PenStyle.DashLine if stroke.dashed else Qt.PenStyle.SolidLine
            painter.strokePath(path, QPen(_CASING, 2 * stroke.width))
            painter.strokePath(path, QPen(QColor(stroke.colour), stroke.width, line))
        painter.end()
        return picture


def _to_picture(window: Extent, size: int) -> QTransform:
    across, down = size / window.size
    return QTransform(across, 0, 0, -down, -across * window.west, down * window.north)
