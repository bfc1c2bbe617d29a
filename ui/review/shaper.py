"""The analyst's actions that change an outline, or add one."""

from __future__ import annotations

import functools
from concurrent.futures import Future
from typing import Callable

from qgis.core import QgsGeometry, QgsPointXY
from qgis.PyQt.QtCore import QObject

from ...gis.review.shapes import OutlineFinder, reshaping, turned
from .reviewer import Reviewer, ShapeOffer

_STILL = (0.0, 1.0)  # no turn, and the same size
_OFFERS = ((OutlineFinder.fit, "Fitted to the edges"), (OutlineFinder.retrace, "Traced anew"))


class Shaper(QObject):
    """
    Attributes:
        adding: a click on the ground adds the roof there.
    """

    def __init__(self, reviewer: Reviewer) -> None:
        super().__init__()
        self._reviewer, self._review = reviewer, reviewer.review
        self._finder = OutlineFinder(reviewer.review)
        self.adding = False
        self._asked = _STILL
        self._offer = 0  # which of `_OFFERS` comes next
        self._tracing = False
        reviewer.updated.connect(self._take_turns)
        reviewer.arrived.connect(self._start_afresh)

    def close(self) -> None:
        self._finder.close()

    def turn(self, degrees: float = 0, scale: float = 1) -> None:
        """Presses add up until it is known which buildings share its walls."""
        self._asked = self._asked[0] + degrees, self._asked[1] * scale
        self._take_turns()

    def preview(self, degrees: float = 0, scale: float = 1) -> None:
        reviewer = self._reviewer
        reviewer.withdraw_offers()
        if reviewer.status is not None and (degrees, scale) != _STILL:
            shapes = turned(self._review, reviewer.moving, degrees, scale)
            reviewer.preview = QgsGeometry.collectGeometry(list(shapes.values()))
        reviewer.redraw()

    def offer(self) -> None:
        """Show the next better shape, and after the last, its own again."""
        reviewer, row = self._reviewer, self._reviewer.queue.current
        if row is not None and reviewer.status is not None and not reviewer.is_busy:
            had_one = reviewer.offer is not None
            self._offer = self._offer if had_one else 0
            reviewer.attempt(functools.partial(self._next_offer, row, had_one))

    def switch_adding(self) -> None:
        self.adding = not self.adding
        self._say("Click a roof that has no footprint." if self.adding else "")

    def add(self, point: QgsPointXY) -> None:
        def finish(shape: QgsGeometry | None) -> None:
            if shape is not None:
                self._reviewer.pick(self._review.add([shape])[0])
                self._reviewer.wrote.emit()
            self._say(
                "No roof was found there." if shape is None else "X takes it away; T reshapes it."
            )

        if not self._reviewer.is_busy:
            self._reviewer.attempt(lambda: self._follow(self._finder.trace(point), finish))

    def cancel(self) -> None:
        """Stop waiting for an outline, and drop one that is on offer."""
        if self._tracing:
            self._finder.feedback.cancel()
            self._reviewer.acting.drop()
        self.adding = self._tracing = False
        self._reviewer.withdraw_offers()
        self._say("")

    def _next_offer(self, row: int, had_one: bool) -> None:
        reviewer = self._reviewer
        reviewer.withdraw_offers()
        if self._offer == len(_OFFERS):
            self._say("" if had_one else "No better shape was found.")
            return
        ask, name = _OFFERS[self._offer]
        self._offer += 1

        def show(shape: QgsGeometry | None) -> None:
            if shape is None:
                self._next_offer(row, had_one)
                return
            reviewer.offer = ShapeOffer(name, self._finder.fitted(shape, row))
            self._say("")

        self._follow(ask(self._finder, row), show)

    def _follow(
        self, outline: Future[QgsGeometry | None], then: Callable[[QgsGeometry | None], None]
    ) -> None:
        def finish(shape: QgsGeometry | None) -> None:
            self._tracing = False
            then(shape)

        self._tracing = True
        self._finder.feedback.said.connect(self._say)
        self._finder.feedback.warned.connect(self._review.feedback.warned)
        self._reviewer.acting.follow(outline, finish)
        self._say("Tracing… Esc stops it.")

    def _take_turns(self) -> None:
        reviewer = self._reviewer
        self._tracing &= reviewer.is_busy  # it may have failed
        ready = reviewer.status is not None and reviewer.knows_walls and not reviewer.is_busy
        if ready and self._asked != _STILL:
            (degrees, scale), self._asked = self._asked, _STILL
            title = "Rotate building" if degrees else "Resize building"
            edit = reshaping(
                self._review, title, turned(self._review, reviewer.moving, degrees, scale)
            )
            reviewer.attempt(lambda: reviewer.write(edit))

    def _start_afresh(self) -> None:
        self._asked = _STILL

    def _say(self, text: str) -> None:
        self._reviewer.news = text
        self._reviewer.redraw()
