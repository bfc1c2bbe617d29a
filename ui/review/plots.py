"""The offsets as a scatter with its fitted prior, and as a rose of directions."""

from __future__ import annotations

import math

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, QSize, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPalette, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy

from ...core.api.review import Gaussian
from ...core.api.statuses import PLACED, Status
from ...gis.review.ledger import States

# Darker than the map's colours, so that they hold on light and dark backgrounds alike.
DOTS = (
    ("passed", (Status.ALIGNED, Status.UNCHANGED), "#1f9fb5"),
    ("to review", (Status.REVIEW,), "#e08a00"),
    ("confirmed", PLACED, "#2fa84f"),
)
_MOST_DOTS = 3000  # of each kind
_PETALS = 24


class _Dial(QLabel):
    """A round plot with north up. It is a label, because themes give those their text colour."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(130, 150)
        self._rim_label = ""

    def sizeHint(self) -> QSize:
        return QSize(150, 170)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, line = QPainter(self), self.fontMetrics().height()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(self.width() / 2, self.height() / 2)
        radius = min(self.width() / 2 - 2, self.height() / 2 - line)
        ink = self.palette().color(QPalette.ColorRole.WindowText)
        painter.setPen(ink)
        for text, top in (("N", -radius - line), (self._rim_label, radius)):
            painter.drawText(QRectF(-90, top, 180, line), Qt.AlignmentFlag.AlignCenter, text)
        painter.setPen(QColor(ink.red(), ink.green(), ink.blue(), 60))
        for ring in (radius / 2, radius):
            painter.drawEllipse(QPointF(), ring, ring)
        painter.drawLine(QPointF(-radius, 0), QPointF(radius, 0))
        painter.drawLine(QPointF(0, -radius), QPointF(0, radius))
        self._paint_data(painter, radius, ink)
        painter.end()

    def _paint_data(self, painter: QPainter, radius: float, ink: QColor) -> None:
        raise NotImplementedError


class Scatter(_Dial):
    def __init__(self) -> None:
        super().__init__()
        self.dots: list[np.ndarray] = []
        self.prior: Gaussian | None = None
        self._metres = 1

    def plot(self, states: States, prior: Gaussian) -> None:
        reach = np.quantile(np.hypot(*states.offsets.T), 0.995)
        self._metres = 2 * max(1, math.ceil(reach / 2))
        self._rim_label = f"rim at {self._metres} m"
        kinds = [states.offsets[states.has(*statuses)] for _, statuses, _ in DOTS]
        self.dots, self.prior = [dots[:: len(dots) // _MOST_DOTS + 1] for dots in kinds], prior
        self.update()

    def _paint_data(self, painter: QPainter, radius: float, ink: QColor) -> None:
        if self.prior is None:
            return
        scale = radius / self._metres
        for dots, (_, _, colour) in zip(self.dots, DOTS):
            painter.setPen(QPen(QColor(colour), 3 if len(dots) < 300 else 1.5))
            painter.drawPoints(_polygon(scale * dots[np.hypot(*dots.T) <= self._metres]))
        turn = np.linspace(0, 2 * np.pi, 64)
        ellipse = np.column_stack([np.cos(turn), np.sin(turn)])
        ellipse = ellipse @ np.linalg.cholesky(self.prior.covariance).T
        for deviations, style in ((1, Qt.PenStyle.SolidLine), (2, Qt.PenStyle.DashLine)):
            painter.setPen(QPen(ink, 1, style))
            painter.drawPolyline(_polygon(scale * (self.prior.mean + deviations * ellipse)))


class Rose(_Dial):
    def __init__(self) -> None:
        super().__init__()
        self.shares = np.zeros(_PETALS)  # clockwise from north

    def plot(self, offsets: np.ndarray) -> None:
        east, north = offsets[offsets.any(axis=1)].T
        petals = np.round(np.arctan2(east, north) / (2 * np.pi) * _PETALS).astype(int) % _PETALS
        self.shares = np.bincount(petals, minlength=_PETALS) / max(len(petals), 1)
        self._rim_label = f"rim at {self.shares.max():.0%}"
        self.update()

    def _paint_data(self, painter: QPainter, radius: float, ink: QColor) -> None:
        painter.setPen(QPen(ink, 0.5))
        painter.setBrush(QColor(DOTS[0][2]))
        sixteenths = 16 * 360 // _PETALS  # Qt's angles run against the clock from east
        for petal in np.flatnonzero(self.shares).tolist():
            length = radius * self.shares[petal] / self.shares.max()
            start = 16 * 90 - petal * sixteenths - sixteenths // 2
            painter.drawPie(QRectF(-length, -length, 2 * length, 2 * length), start, sixteenths)


def _polygon(points: np.ndarray) -> QPolygonF:
    return QPolygonF([QPointF(east, -north) for east, north in points.tolist()])
