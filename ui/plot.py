"""A plot of `core.pipeline.plots` as a widget."""

from __future__ import annotations

from qgis.PyQt.QtCore import QRectF, QSize, Qt
from qgis.PyQt.QtGui import QPainter, QPaintEvent, QPalette
from qgis.PyQt.QtSvg import QSvgRenderer
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy


class Plot(QLabel):
    """It is a label, because themes give those their text colour."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(130, 150)
        self.picture = QSvgRenderer(self)

    @property
    def ink(self) -> str:
        return self.palette().color(QPalette.ColorRole.WindowText).name()

    def draw(self, svg: str) -> None:
        self.picture.load(svg.encode())
        self.picture.setAspectRatioMode(Qt.AspectRatioMode.KeepAspectRatio)
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(150, 170)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        self.picture.render(painter, QRectF(self.rect()))
        painter.end()
