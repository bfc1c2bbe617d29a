"""The analyst's actions on the building in hand, whichever key, button or gesture asks for them."""

from __future__ import annotations

import functools
from concurrent.futures import Future
from typing import Callable

import numpy as np
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.api.errors import RoofPinError
from ...core.api.statuses import DECIDED, NO_STATUS, PLACED, STATUSES, Status
from ...gis.background import Relay
from ...gis.review.decision import Decision, Edit
from ...gis.review.neighbourhood import Neighbourhood
from ...gis.review.queue import Queue
from ...gis.review.review import Review
from .overlay import Overlay

_NO_OFFSETS = np.zeros((0, 2))


def _on_building(action: Callable[..., None]) -> Callable[..., None]:
    """While an edit is pending, keys do nothing: they would hit a building not yet seen."""

    @functools.wraps(action)
    def guarded(self: Reviewer, *arguments: object, **options: object) -> None:
        if self.status is not None and not self.is_busy:
            self.overlay.show_before(False)
            action(self, self.queue.current, *arguments, **options)
            self.redraw()

    return guarded


class Reviewer(QObject):
    """
    Attributes:
        joined: the rows that share walls with the building in hand, and itself.
        alone: it is detached from those.
        positions: (n, 2) its other likely offsets, once asked for; `shown` counts them from 1.
        news: what the last action did.
    """

    updated = pyqtSignal()
    failed = pyqtSignal(object)  # a RoofPinError
    wrote = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas, review: Review) -> None:
        super().__init__()
        self.review, self.ledger = review, review.ledger
        self.queue, self.overlay = Queue(review.ledger), Overlay(canvas, review)
        self.joined, self.alone = np.zeros(0, int), False
        self.positions, self.shown = _NO_OFFSETS, 0
        self.news = ""
        self.active = False
        self._dragged_to: np.ndarray | None = None
        self._nudges = np.zeros(2)
        self._acting, self._looking = Relay(), Relay()
        self._undo_stack = review.layer.undoStack()
        self._undo_index = self._undo_stack.index()
        self._row_of_step: dict[int | None, int | None] = {}
        self._undo_stack.indexChanged.connect(self._follow_undo)
        self._acting.failed.connect(self._fail)
        self._looking.failed.connect(self._note_failure)
        review.changed.connect(self.redraw)

    def close(self) -> None:
        self._acting.drop()
        self._looking.drop()
        self._undo_stack.indexChanged.disconnect(self._follow_undo)
        self.review.close()
        self.overlay.remove()

    @property
    def is_busy(self) -> bool:
        return self._acting.is_waiting

    @property
    def status(self) -> Status | None:
        """Of the building in hand, if there is one."""
        row = self.queue.current
        code = NO_STATUS if row is None else self.ledger.states.status[row]
        return None if code == NO_STATUS else STATUSES[code]

    @property
    def offset(self) -> np.ndarray:
        """Where the building in hand is shown."""
        if self._dragged_to is not None:
            return self._dragged_to
        return np.vstack([self.ledger.states.offsets[self.queue.current], self.positions])[
            self.shown
        ]

    @property
    def moving(self) -> np.ndarray:
        return np.array([self.queue.current]) if self.alone else self.joined

    def set_active(self, active: bool) -> None:
        """The building in hand is drawn only while the map tool is on."""
        self.active = active
        self.overlay.show_before(False)
        if active and self.status is None:
            self.next()
        self.redraw()

    def next(self) -> None:
        if not self.is_busy:
            self.queue.advance()
            self._arrive(centre=True)

    def previous(self) -> None:
        if not self.is_busy:
            self.queue.back()
            self._arrive(centre=True)

    def pick(self, row: int, centre: bool = False) -> None:
        if not self.is_busy and (centre or row != self.queue.current):
            self.queue.go_to(row)
            self._arrive(centre)

    @_on_building
    def accept(self, row: int) -> None:
        if self.shown:
            self._decide(Decision(row, Status.MANUAL, self.offset, alone=self.alone), self.next)
        elif self.status in PLACED:
            self.next()
        else:
            self._decide(Decision(row, Status.ACCEPTED, alone=self.alone), self.next)

    @_on_building
    def put_back(self, row: int) -> None:
        self._decide(Decision(row, Status.REJECTED, alone=self.alone), self.next)

    @_on_building
    def mark_gone(self, row: int) -> None:
        self._decide(Decision(row, Status.GONE, alone=self.alone), self.next)

    @_on_building
    def align(self, row: int) -> None:
        self._acting.follow(self.review.align(row), self._write)

    def align_if_undecided(self) -> None:
        if self.status not in DECIDED:
            self.align()

    @_on_building
    def detach(self, row: int) -> None:
        self.alone = not self.alone and len(self.joined) > 1

    @_on_building
    def cycle(self, row: int) -> None:
        def show(positions: np.ndarray) -> None:
            self.positions, self.shown = positions, (self.shown + 1) % (len(positions) + 1)
            self.news = "" if len(positions) else "No other position is likely."
            self.redraw()

        if len(self.positions):
            show(self.positions)
        else:
            self._acting.follow(self.review.alternatives(row), show)

    def flick(self) -> None:
        self.overlay.show_before(not self.overlay.shows_before)
        self.redraw()

    def nudge(self, metres: np.ndarray) -> None:
        """Presses that come while one is being written add up, so that none is lost."""
        self._nudges = self._nudges + metres
        self._take_nudges()

    @_on_building
    def drag(self, row: int, metres: np.ndarray | None) -> None:
        """Show the building this far from where it stands; None lets go without moving it."""
        self._dragged_to = None if metres is None else self.ledger.states.offsets[row] + metres

    @_on_building
    def drop(self, row: int, snap: bool) -> None:
        self._decide(Decision(row, Status.MANUAL, self.offset, snap, self.alone))

    def decide_all(self, rows: np.ndarray, status: Status) -> None:
        def move_on() -> None:
            if self.status in DECIDED and self.active:
                self.next()

        if not self.is_busy:
            self._act(self.review.decide_all(rows, status), move_on)
            self.redraw()

    def redraw(self) -> None:
        if self.active and self.status is not None:
            self.overlay.show_building(self.moving, self.offset, self.positions)
        else:
            self.overlay.hide_building()
        self.updated.emit()

    @_on_building
    def _take_nudges(self, row: int) -> None:
        metres, self._nudges = self._nudges, np.zeros(2)
        if metres.any():
            self._decide(Decision(row, Status.MANUAL, self.offset + metres, alone=self.alone))

    def _decide(self, decision: Decision, then: Callable[[], None] | None = None) -> None:
        self._act(self.review.decide(decision), then or self._take_nudges)

    def _act(self, edit: Future[Edit], then: Callable[[], None]) -> None:
        def finish(ready: Edit) -> None:
            self._write(ready)
            then()

        self._acting.follow(edit, finish)

    def _write(self, edit: Edit) -> None:
        self._dragged_to, self.positions, self.shown = None, _NO_OFFSETS, 0
        left_before, _ = self.ledger.progress()
        left_before -= self.ledger.states[edit.rows[: edit.own]].has(Status.REVIEW).sum()
        self._undo_index = self._undo_stack.index() + bool(len(edit.rows))
        self.review.write(edit)
        self.news = _describe(edit, left_before - self.ledger.progress()[0])
        if len(edit.rows):
            self._row_of_step[self._undo_index] = self.queue.current
            self.wrote.emit()
        if edit.detaches:
            self.joined, self.alone = self.moving, False
        self.redraw()

    def _arrive(self, centre: bool) -> None:
        row = self.queue.current
        self.positions, self.shown, self._nudges, self.alone = _NO_OFFSETS, 0, np.zeros(2), False
        self.overlay.show_before(False)
        self._looking.drop()
        if row is not None and self.status is not None:
            self.joined = np.array([row])
            around = self.review.look_at(row)
            if around.done() and not around.exception():  # so that its whole terrace is framed
                self.joined = around.result().joined_to(row)
            self._looking.follow(around, functools.partial(self._learn_walls, row))
            if centre:
                self.overlay.frame(self.joined, self.offset)
        self.redraw()

    def _learn_walls(self, row: int, around: Neighbourhood) -> None:
        self.joined = around.joined_to(row)
        self.queue.pass_over(self.joined)
        self.review.look_at(row, then=self.queue.upcoming())
        if len(self.joined) > 1:
            self.redraw()

    def _follow_undo(self, index: int) -> None:
        """Undo and redo return to the building that they concern. Saving empties the stack."""
        step = max(index, self._undo_index) if abs(index - self._undo_index) == 1 else None
        ours = self._undo_stack.count() and index != self._undo_index
        self._undo_index = index
        if not self._undo_stack.count():
            self._row_of_step.clear()
        if ours:
            self.news = ""
            self.review.catch_up()
            row = self._row_of_step.get(step)
            if self.active and row is not None:
                self.pick(row, centre=True)
        self.updated.emit()

    def _fail(self, error: RoofPinError) -> None:
        self._dragged_to, self._nudges = None, np.zeros(2)
        self._undo_index = self._undo_stack.index()
        self.failed.emit(error)
        self.redraw()

    def _note_failure(self, error: RoofPinError) -> None:
        self.news = str(error)
        self.updated.emit()


def _describe(edit: Edit, settled: int) -> str:
    taught = len(edit.rows) - edit.own
    if not taught:
        return ""
    cleared = f", {settled} fewer to review" if settled > 0 else ""
    return f"Re-solved {taught} nearby{cleared}."
