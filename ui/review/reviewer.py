"""The analyst's actions on the current building, whichever key, button or gesture asks for them."""

from __future__ import annotations

import functools
from concurrent.futures import Future
from dataclasses import replace
from typing import Callable, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsGeometry
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.api import fields
from ...core.api.errors import RoofPinError
from ...core.api.statuses import DECIDED, NO_STATUS, PLACED, STATUSES, How, Status
from ...core.pipeline.work import Work
from ...gis.background import Relay, telling_errors
from ...gis.engine import engine_work
from ...gis.review.decision import Decision, Edit
from ...gis.review.neighbourhood import Neighbourhood
from ...gis.review.queue import Queue
from ...gis.review.review import Review
from ...gis.review.shapes import reshaping
from ..waiting import modal_progress
from .framing import BuildingFraming
from .overlay import ReviewOverlay
from .undo_trail import UndoTrail

_NO_OFFSETS = np.zeros((0, 2))


class ShapeOffer(NamedTuple):
    name: str
    shape: QgsGeometry


def _on_building(action: Callable[..., None]) -> Callable[..., None]:
    """While an edit is pending, keys do nothing: they would hit a building not yet seen."""

    @functools.wraps(action)
    def guarded(self: Reviewer, *arguments: object, **options: object) -> None:
        if self.status is not None and not self.is_busy:
            self.overlay.show_before(False)
            self.attempt(lambda: action(self, self.queue.current, *arguments, **options))
            self.redraw()

    return guarded


class Reviewer(QObject):
    """
    Attributes:
        joined: the rows that share walls with the current building, and itself.
        alone: it is detached from those.
        positions: (n, 2) its other likely offsets, once asked for; `shown` counts them from 1.
        preview: the shape that the handles would give it.
        offer: a better shape, which Accept takes.
        note: goes with the next decision.
        news: what the last action did.
        detour: is called, once, in place of going on to the next building.
    """

    updated = pyqtSignal()
    failed = pyqtSignal(object)  # a RoofPinError
    wrote = pyqtSignal()
    arrived = pyqtSignal()  # at another building, or at none

    def __init__(self, canvas: QgsMapCanvas, review: Review) -> None:
        super().__init__()
        self.review, self.ledger = review, review.ledger
        self.queue, self.overlay = Queue(review.ledger), ReviewOverlay(canvas, review)
        self._canvas, self.framing = canvas, BuildingFraming(canvas, review)
        self.joined, self.alone = np.zeros(0, int), False
        self.positions, self.shown = _NO_OFFSETS, 0
        self.preview: QgsGeometry | None = None
        self.offer: ShapeOffer | None = None
        self.note = self.news = ""
        self._news_for_next = ""  # what a decision changed nearby is read at the next building
        self.active = False
        self.detour: Callable[[], None] | None = None
        self._dragged_to: NDArray[np.float64] | None = None
        self._nudges = np.zeros(2)
        self.acting, self._looking = Relay(), Relay()
        self._trail = UndoTrail(review.layer)
        self._trail.moved.connect(self._follow_undo)
        self.acting.failed.connect(self._fail)
        self._looking.failed.connect(self._note_failure)
        review.changed.connect(self._follow_ledger)
        canvas.extentsChanged.connect(self.redraw)  # for the handles

    def close(self) -> None:
        self.acting.drop()
        self._looking.drop()
        self._trail.close()
        self._canvas.extentsChanged.disconnect(self.redraw)
        self.framing.close()
        self.review.close()
        self.overlay.remove()

    @property
    def is_busy(self) -> bool:
        return self.acting.is_waiting

    @property
    def status(self) -> Status | None:
        """Of the current building, if there is one."""
        row = self.queue.current
        code = NO_STATUS if row is None else self.ledger.states.status[row]
        return None if code == NO_STATUS else STATUSES[code]

    @property
    def offset(self) -> NDArray[np.float64]:
        """Where the current building is shown."""
        if self._dragged_to is not None:
            return self._dragged_to
        return np.vstack([self.ledger.states.offsets[self.queue.current], self.positions])[
            self.shown
        ]

    @property
    def moving(self) -> NDArray[np.int_]:
        return np.array([self.queue.current]) if self.alone else self.joined

    @property
    def knows_walls(self) -> bool:
        """Whether `joined` is complete."""
        return not self._looking.is_waiting

    def set_active(self, active: bool) -> None:
        """The current building is drawn only while the map tool is on."""
        self.active = active
        self.overlay.show_before(False)
        if active and self.status is None:
            self.next()
        elif active and self.queue.current is not None:  # other tools may have changed its walls
            self._look_at(self.queue.current)
        self.redraw()

    def next(self) -> None:
        if self.is_busy:
            return
        detour, self.detour = self.detour, None
        if detour is not None:
            detour()
        else:
            self.queue.advance()
            self._arrive(centre=True)

    def stay_in_queue(self) -> None:
        """Go on if the current building has left the queue."""
        if self.queue.current is None or not self.queue.waiting()[self.queue.current]:
            self.next()
        self.redraw()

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
        if self.offer is not None:
            self.write(reshaping(self.review, "Reshape building", {row: self.offer.shape}))
            self.next()
        elif self.shown:
            self._decide(Decision(row, Status.MANUAL, self.offset), self.next)
        elif self.status in (*PLACED, Status.ADDED) and not self._is_news(row):
            self.next()
        else:
            placed = self.status in (Status.MANUAL, Status.ADDED)
            self._decide(Decision(row, Status.MANUAL if placed else Status.ACCEPTED), self.next)

    @_on_building
    def reject(self, row: int) -> None:
        """Taking away a building that was added is no step through the queue."""
        stays = self.status is Status.ADDED and self.detour is None
        self._decide(Decision(row, Status.REJECTED), self.redraw if stays else self.next)

    @_on_building
    def mark_gone(self, row: int) -> None:
        self._decide(Decision(row, Status.GONE), self.next)

    @_on_building
    def give_up(self, row: int) -> None:
        self._decide(Decision(row, Status.CANT_TELL), self.next)

    @_on_building
    def align(self, row: int) -> None:
        self.acting.follow(self.review.align(row), self.write)

    def align_if_undecided(self) -> None:
        if self.status is not None and self.ledger.states.is_aligns[self.queue.current]:
            self.align()

    @_on_building
    def detach(self, row: int) -> None:
        self.alone = not self.alone and len(self.joined) > 1

    @_on_building
    def cycle(self, row: int) -> None:
        def show(positions: NDArray[np.float64]) -> None:
            self.positions, self.shown = positions, (self.shown + 1) % (len(positions) + 1)
            self.news = "" if len(positions) else "No other position is likely."
            self.redraw()

        self.preview = self.offer = None
        if len(self.positions):
            show(self.positions)
        else:
            self.acting.follow(self.review.alternatives(row), show)

    def flick(self) -> None:
        self.overlay.show_before(not self.overlay.shows_before)
        self.redraw()

    def nudge(self, metres: NDArray[np.float64]) -> None:
        """Presses that come while one is being written add up, so that none is lost."""
        self._nudges = self._nudges + metres
        self._take_nudges()

    @_on_building
    def drag(self, row: int, metres: NDArray[np.float64] | None) -> None:
        """Show the building this far from where it stands; None lets go without moving it."""
        self.preview = self.offer = None
        self._dragged_to = None if metres is None else self.ledger.states.offsets[row] + metres

    @_on_building
    def drop(self, row: int, snap: bool) -> None:
        self._decide(Decision(row, Status.MANUAL, self.offset, snap))

    def decide_all(self, rows: NDArray[np.int_], status: Status) -> None:
        def finish(edit: Edit) -> None:
            with modal_progress(edit.title, self._canvas) as feedback:
                self.write(edit, work=engine_work(feedback))
            if self.status in DECIDED and self.active:
                self.next()

        if not self.is_busy:
            self.acting.follow(self.review.decide_all(rows, status), finish)
            self.redraw()

    def write(self, edit: Edit, about_current: bool = True, work: Work | None = None) -> None:
        self._dragged_to = None
        left_before, _ = self.ledger.progress()
        left_before -= self.ledger.states[edit.rows[: edit.own]].has(Status.REVIEW).sum()
        self.review.write(edit, work)
        self.withdraw_offers()
        self.news = self._news_for_next = _describe(edit, left_before - self.ledger.progress()[0])
        if len(edit.rows):
            self._trail.mark(self.queue.current if about_current else None)
            self.note = "" if edit.values else self.note
            self.wrote.emit()
        if edit.regroups:
            self.joined, self.alone = self.moving, False
        self.redraw()

    def attempt(self, action: Callable[[], None]) -> None:
        """An action that fails is told of, and leaves the review as it was."""
        with telling_errors(self._fail):
            action()

    def frame(self) -> None:
        if self.status is not None:
            self.framing.frame(*self.overlay.outlines(self.joined, self.offset))

    def withdraw_offers(self) -> None:
        self.positions, self.shown = _NO_OFFSETS, 0
        self.preview = self.offer = None

    def redraw(self) -> None:
        if self.active and self.offer is not None:
            self.overlay.show_offer(self.offer.shape)
        elif self.active and self.status is not None:
            self.overlay.show_building(self.moving, self.offset, self.positions, self.preview)
        else:
            self.overlay.hide_building()
        self.updated.emit()

    @_on_building
    def _take_nudges(self, row: int) -> None:
        metres, self._nudges = self._nudges, np.zeros(2)
        if metres.any():
            self._decide(Decision(row, Status.MANUAL, self.offset + metres))

    def _decide(self, decision: Decision, then: Callable[[], None] | None = None) -> None:
        decision = replace(decision, alone=self.alone, note=self.note.strip())
        self._act(self.review.decide(decision), then or self._take_nudges)

    def _is_news(self, row: int) -> bool:
        """Whether accepting a building that is placed already would record anything."""
        how = self.review.originals.column(self.review.features(np.array([row])), fields.HOW)
        return bool(self.note.strip()) or how == [How.BULK]

    def _act(self, edit: Future[Edit], then: Callable[[], None]) -> None:
        def finish(ready: Edit) -> None:
            self.write(ready)
            then()

        self.acting.follow(edit, finish)

    def _arrive(self, centre: bool) -> None:
        row = self.queue.current
        self._nudges, self.alone = np.zeros(2), False
        self.news, self._news_for_next = self._news_for_next, ""
        self.withdraw_offers()
        self.overlay.show_before(False)
        self._looking.drop()
        if row is not None and self.status is not None:
            self.joined = np.array([row])
            around = self._look_at(row)
            if around.done() and not around.exception():  # so that its whole terrace is framed
                self.joined = around.result().joined_to(row)
            if centre:
                self.frame()
        self.arrived.emit()
        self.redraw()

    def _look_at(self, row: int) -> Future[Neighbourhood]:
        around = self.review.look_at(row)
        self._looking.follow(around, functools.partial(self._learn_walls, row))
        return around

    def _learn_walls(self, row: int, around: Neighbourhood) -> None:
        self.joined = around.joined_to(row)
        self.queue.pass_over(self.joined)
        self.review.look_at(row, then=self.queue.upcoming())
        self.redraw()

    def _follow_ledger(self) -> None:
        """An offer was for the building as it stood. Some of a terrace may have been deleted."""
        self.withdraw_offers()
        self.joined = self.joined[self.ledger.states.status[self.joined] != NO_STATUS]
        if self.status is not None and self.queue.current not in self.joined:
            self.joined = np.array([self.queue.current])
        self.redraw()

    def _follow_undo(self, row: int | None) -> None:
        """Undo and redo return to the building that they concern."""
        self.news = self._news_for_next = ""
        if self.active and row is not None:
            self.review.catch_up()
            self.pick(row, centre=True)
        self.updated.emit()

    def _fail(self, error: RoofPinError) -> None:
        self._dragged_to, self._nudges = None, np.zeros(2)
        self.withdraw_offers()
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
    return f"Updated {taught} nearby{cleared}."
