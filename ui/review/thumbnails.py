"""A grid of pictures, each of which can be marked as wrong or left out."""

from __future__ import annotations

import math

from qgis.PyQt.QtCore import QRect, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from qgis.PyQt.QtWidgets import QWidget

from ...gis.review.sheets import Thumbnail

_GAP = 4  # pixels
_FEWEST_PLACES = 8
_WRONG, _VEIL = QColor("#ff2d55"), QColor(60, 60, 60, 170)


class Thumbnails(QWidget):
    """`wrong` and `left_out` hold places in `pictures`. A missing picture is always left out."""

    changed = pyqtSignal()

    def __init__(self, mark: str) -> None:
        """`mark` is written on the wrong ones."""
        super().__init__()
        self._mark = mark
        self.pictures: list[Thumbnail | None] = []
        self.wrong: set[int] = set()
        self.left_out: set[int] = set()
        self._bare, self._places = False, _FEWEST_PLACES

    def show_bare(self, bare: bool) -> None:
        """An outline hides the very edge that it should be on."""
        self._bare = bare
        self.update()

    def show_pictures(self, pictures: list[Thumbnail | None]) -> None:
        self.pictures, self.wrong = pictures, set()
        self.left_out = {place for place, picture in enumerate(pictures) if picture is None}
        self._announce()

    def invert(self) -> None:
        """For a sheet on which most are wrong."""
        self.wrong = set(range(len(self.pictures))) - self.wrong - self.left_out
        self._announce()

    def make_room_for(self, count: int) -> int:
        """Fewer pictures are larger. Gives their side, in the screen's own pixels."""
        self._places = max(count, _FEWEST_PLACES)
        return round((self._grid()[1] - _GAP) * self.devicePixelRatioF())

    def cell(self, place: int) -> QRect:
        columns, side = self._grid()
        row, column = divmod(place, columns)
        left = (self.width() - columns * side + _GAP) // 2
        return QRect(left + column * side, row * side, side - _GAP, side - _GAP)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for place, picture in enumerate(self.pictures):
            cell = self.cell(place)
            if picture is not None:
                painter.drawImage(cell, picture.bare if self._bare else picture.outlined)
            if place in self.left_out:
                painter.fillRect(cell, _VEIL)
                painter.setPen(Qt.GlobalColor.white)
                text = "No imagery" if picture is None else "Undecided"
                painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, text)
            elif place in self.wrong:
                label = QRect(cell.left(), cell.top(), cell.width(), self.fontMetrics().height())
                painter.fillRect(label, _WRONG)
                painter.setPen(QPen(_WRONG, _GAP))
                painter.drawRect(cell.adjusted(1, 1, -1, -1))
                painter.setPen(Qt.GlobalColor.white)
                painter.drawText(label, Qt.AlignmentFlag.AlignCenter, self._mark)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        marks, others = self.wrong, self.left_out
        if event.button() == Qt.MouseButton.RightButton:
            marks, others = others, marks
        for place, picture in enumerate(self.pictures):
            if picture is not None and self.cell(place).contains(event.pos()):
                marks ^= {place}
                others.discard(place)
                self._announce()

    def _grid(self) -> tuple[int, int]:
        """The number of columns that gives the largest cells, and their side."""

        def side(columns: int) -> int:
            return min(self.width() // columns, self.height() // math.ceil(self._places / columns))

        columns = max(range(1, self._places + 1), key=side)
        return columns, side(columns)

    def _announce(self) -> None:
        self.update()
        self.changed.emit()
