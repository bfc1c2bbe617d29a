"""The register, and matched points, drawn over the photo."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable

from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from ...core.api.locate import Point
from ...core.api.placements import Glimpse
from ...core.pipeline.locate.survey import Link

POINT_COLOUR = QColor("#4cc3ff")
_FOOTPRINT, _MARKED, _SHADE = QColor("#ffe14c"), QColor("#ff4cf0"), QColor(0, 0, 0, 150)
_CHOSEN = QColor("#00e5a0")
_POINT_RADIUS = 3
OnScreen = Callable[[Point], QPointF]


@dataclass(frozen=True)
class PhotoDrawing:
    """`marked` is the building selected on the map, and `chosen` the candidate to accept."""

    links: list[Link] = field(default_factory=list)
    marked: list[Glimpse] = field(default_factory=list)
    chosen: list[Glimpse] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    recorded: set[str] = field(default_factory=set)  # the ids of the footprints that are done
    accepted: list[Glimpse] = field(default_factory=list)  # the objects on none of the footprints

    def paint(self, painter: QPainter, on_screen: OnScreen) -> None:
        for link in self.links:
            name = "" if link.source_id is None else str(link.source_id)
            colour = _CHOSEN if name in self.recorded else _FOOTPRINT
            box = _outline(painter, link.glimpse, on_screen, colour, 1.2)
            # Ids that would bury their buildings appear on zooming in.
            if name and painter.fontMetrics().horizontalAdvance(name) < 1.5 * box.width():
                _label(painter, on_screen(link.glimpse.middle), name, colour)
        for glimpse in self.accepted:
            _outline(painter, glimpse, on_screen, _CHOSEN, 1.2)
        for glimpse in self.marked:
            _outline(painter, glimpse, on_screen, _MARKED, 4.5)
        for glimpse in self.chosen:
            _outline(painter, glimpse, on_screen, _CHOSEN, 2.5)
        for number, point in enumerate(map(on_screen, self.points), 1):
            painter.setPen(QColor("black"))
            painter.setBrush(POINT_COLOUR)
            painter.drawEllipse(point, _POINT_RADIUS, _POINT_RADIUS)
            _label(painter, point + QPointF(11, -9), str(number), POINT_COLOUR)


def _outline(
    painter: QPainter, glimpse: Glimpse, on_screen: OnScreen, colour: QColor, width: float
) -> QRectF:
    path = QPainterPath()
    for ring in glimpse.rings:
        path.addPolygon(QPolygonF([on_screen(point) for point in ring.tolist()]))
    painter.strokePath(path, QPen(_SHADE, width + 1.5))
    painter.strokePath(path, QPen(colour, width))
    return path.boundingRect()


def _label(painter: QPainter, middle: QPointF, text: str, colour: QColor) -> None:
    box = QRectF(painter.fontMetrics().tightBoundingRect(text)).adjusted(-2, -2, 2, 2)
    box.moveCenter(middle)
    painter.fillRect(box, _SHADE)
    painter.setPen(colour)
    painter.drawText(box.adjusted(-9, -9, 9, 9), Qt.AlignmentFlag.AlignCenter, text)
