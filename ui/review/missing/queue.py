"""The analyst's way through the proposals, and what the map shows of them."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsGeometry, QgsPointXY, QgsRectangle
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ....core.api.statuses import How
from ....gis.background import telling_errors
from ....gis.review.pictures import BEFORE, NOW
from ....gis.review.proposals import Proposals
from ..bands import RubberBands
from ..framing import BuildingFraming
from ..undo_trail import UndoTrail

_DISMISSED_COLOUR = "#c8c8c8"
_MOST_DRAWN = 2000


class ProposalQueue(QObject):
    """
    Attributes:
        current: the number of the proposal that is up.
        bare: the outlines are hidden, to show the roof.
    """

    updated = pyqtSignal()
    failed = pyqtSignal(object)  # a RoofPinError
    wrote = pyqtSignal()
    added_to_correct = pyqtSignal(int)  # the row of a building whose outline needs work

    def __init__(
        self, canvas: QgsMapCanvas, proposals: Proposals, framing: BuildingFraming
    ) -> None:
        super().__init__()
        self.proposals, self._canvas, self._framing = proposals, canvas, framing
        self.current: int | None = None
        self.active = self.bare = False
        self._skipped: list[int] = []
        self._trail: list[int] = []
        self._bands = bands = RubberBands(canvas, proposals.review.layer)
        self.dismissed_band = bands.add(_DISMISSED_COLOUR, 1, Qt.PenStyle.DotLine)
        self.waiting_band = bands.add(BEFORE, 2, Qt.PenStyle.DashLine)
        self.current_band = bands.add(NOW, 3)
        self._undo_trail = UndoTrail(proposals.review.layer)
        self._undo_trail.moved.connect(self._follow_undo)
        proposals.changed.connect(self.redraw)
        proposals.failed.connect(self.failed)
        canvas.extentsChanged.connect(self._draw)

    def close(self) -> None:
        self._canvas.extentsChanged.disconnect(self._draw)
        self.proposals.changed.disconnect(self.redraw)
        self._undo_trail.close()
        self._bands.remove()

    @property
    def can_add(self) -> bool:
        """Also one that was dismissed, if the analyst thinks again."""
        return self.current is not None and not self.proposals.fates.covered[self.current]

    def set_active(self, active: bool) -> None:
        self.active = active
        if active:
            self.stay_in_queue()
        self.redraw()

    def stay_in_queue(self) -> None:
        """Go on if the current one is no longer waiting."""
        self.proposals.review.catch_up()
        if self.current is None or not self.proposals.fates.waiting[self.current]:
            self.next()
        else:
            self._show(self.current)

    def meet_arrivals(self) -> None:
        if self.active and (self.current is None or self.proposals.fates.replaced[self.current]):
            self.next()

    def next(self) -> None:
        """The likeliest. Skipped ones come round again after all the others."""
        if self.current is not None:
            self._skipped = [one for one in self._skipped if one != self.current] + [self.current]
        turns = {number: turn for turn, number in enumerate(self._skipped)}
        waiting = self.proposals.waiting().tolist()
        self._go_to(min(waiting, key=lambda number: turns.get(number, -1), default=None))

    def previous(self) -> None:
        if self._trail:
            self._show(self._trail.pop())

    def pick_at(self, point: QgsPointXY) -> bool:
        """Bring up the proposal at a point in the layer's CRS, if there is one."""
        shapes = self.proposals.shapes
        for numbers in self._drawn_within(QgsRectangle(point, point)):
            if hits := [number for number in numbers if shapes[number].contains(point)]:
                self._go_to(hits[0], centre=False)
                return True
        return False

    def add(self) -> None:
        with telling_errors(self.failed.emit):
            if self.current is not None and self.can_add:
                self.decide([self.current], [], How.SINGLE)
            self.next()

    def add_to_correct(self) -> None:
        with telling_errors(self.failed.emit):
            if self.current is not None and self.can_add:
                self.added_to_correct.emit(*self.decide([self.current], [], How.SINGLE))

    def dismiss(self) -> None:
        with telling_errors(self.failed.emit):
            if self.current is not None and self.can_add:
                self.decide([], [self.current], How.SINGLE)
                self.next()

    def flick(self) -> None:
        self.bare = not self.bare
        self.redraw()

    def decide(self, take: Sequence[int], dismiss: Sequence[int], how: How) -> list[int]:
        """Gives the rows of the buildings that were added."""
        stack = self.proposals.review.layer.undoStack()
        steps, rows = stack.index(), self.proposals.decide(take, dismiss, how)
        if stack.index() != steps:
            self._undo_trail.mark(self.current if how is How.SINGLE else None)
            self.wrote.emit()
        return rows

    def redraw(self) -> None:
        self._draw()
        self.updated.emit()

    def _go_to(self, number: int | None, centre: bool = True) -> None:
        if self.current is not None and self.current != number:
            self._trail.append(self.current)
        self._show(number, centre)

    def _show(self, number: int | None, centre: bool = True) -> None:
        self.current, self.bare = number, False
        if number is not None and centre and self.active:
            self._framing.frame(QgsGeometry(), self.proposals.shapes[number])
        self.redraw()

    def _follow_undo(self, number: int | None) -> None:
        """Undo and redo return to the proposal that they concern."""
        if self.active and number is not None:
            self.proposals.review.catch_up()
            self._go_to(number)
        self.updated.emit()

    def _drawn_within(self, area: QgsRectangle) -> tuple[list[int], list[int]]:
        """The waiting, and the dismissed."""
        fates, near = self.proposals.fates, self.proposals.within(area)
        waiting, dismissed = fates.waiting[near], (fates.dismissed & ~fates.covered)[near]
        return near[waiting][:_MOST_DRAWN].tolist(), near[dismissed][:_MOST_DRAWN].tolist()

    def _draw(self) -> None:
        shown, shapes = self.active and not self.bare, self.proposals.shapes
        waiting, dismissed = self._drawn_within(self._bands.view()) if shown else ([], [])
        for band, numbers in ((self.waiting_band, waiting), (self.dismissed_band, dismissed)):
            self._bands.draw(band, [shapes[one] for one in numbers if one != self.current])
        current = [shapes[self.current]] if shown and self.current is not None else []
        self._bands.draw(self.current_band, current)
