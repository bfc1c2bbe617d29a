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

from ...core.pipeline.imagery import Imagery
from ...core.pipeline.work import Work
from ..ground import extent_of

NOW, BEFORE = "#fff200", "#ff5ad9"  # the colours of a building as it is, and as it was
# A picture's side is so many sides of what it shows, and the wider of these margins.
_AROUND, _MARGIN_METRES, _MARGIN_PIXELS = 1.25, 8.0, 28
_LEAST_SHOWN = 0.2  # share of a picture's middle that must have imagery
_CASING = QColor(0, 0, 0, 110)


class Stroke(NamedTuple):
    """An outline in the layer's CRS. `width` is in pixels."""

    shape: QgsGeometry
    colour: str
    width: float = 1.4
    dashed: bool = False


class Backdrop(NamedTuple):
    """The imagery around a building, and the ways there from the layer's CRS."""

    image: QImage
    to_imagery: QgsCoordinateTransform
    to_image: QTransform

    def outlined(self, strokes: Sequence[Stroke]) -> QImage:
        picture = self.image.copy()
        painter = QPainter(picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for stroke in strokes:
            shape = QgsGeometry(stroke.shape)
            shape.transform(self.to_imagery)
            shape.transform(self.to_image)
            path = shape.constGet().asQPainterPath()
            line = Qt.PenStyle.DashLine if stroke.dashed else Qt.PenStyle.SolidLine
            painter.strokePath(path, QPen(_CASING, 2 * stroke.width))
            painter.strokePath(path, QPen(QColor(stroke.colour), stroke.width, line))
        painter.end()
        return picture


class Backdrops:
    """Use it on one thread at a time."""

    def __init__(
        self,
        imagery: Imagery,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
    ) -> None:
        self._imagery = imagery
        self._to_imagery = QgsCoordinateTransform(crs, imagery.crs, context)

    def around(self, subject: QgsRectangle, size: int, work: Work) -> Backdrop | None:
        """A square of `size` pixels; None where the imagery does not show `subject`."""
        try:
            box = extent_of(self._to_imagery.transformBoundingBox(subject))
        except QgsCsException:
            return None
        ground, resolution = self._imagery.ground, self._imagery.native_resolution(*box.centre)
        margin = max(_MARGIN_METRES, _MARGIN_PIXELS * resolution)
        metres = _AROUND * ground.sides_in_metres(box).max() + margin
        window = ground.square_around(box.centre, metres)
        patch = self._imagery.read(window, metres / size, work)
        pixels = np.ascontiguousarray(patch.pixels)
        height, width, _ = pixels.shape
        middle = pixels[height // 4 : height - height // 4, width // 4 : width - width // 4]
        if (middle[..., 3] > 0).mean() < _LEAST_SHOWN:
            return None

        across, down = size / window.size
        to_image = QTransform(across, 0, 0, -down, -across * window.west, down * window.north)
        image = QImage(size, size, QImage.Format.Format_RGB32)
        image.fill(Qt.GlobalColor.darkGray)
        painter = QPainter(image)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        covered = QRectF(*patch.origin, width * patch.step[0], height * patch.step[1])
        photo = QImage(pixels.data, width, height, QImage.Format.Format_ARGB32)
        painter.drawImage(to_image.mapRect(covered), photo)
        painter.end()
        return Backdrop(image, self._to_imagery, to_image)
