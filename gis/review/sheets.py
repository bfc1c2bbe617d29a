"""Checking many buildings at a glance."""

from __future__ import annotations

import enum
from collections.abc import Collection
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
from qgis.core import QgsRectangle
from qgis.PyQt.QtGui import QImage

from ...core.api import fields
from ...core.api.statuses import OPEN, REMOVED, SURE, How, Reason, Sampled, Status
from ..background import Feedback, Worker
from ..engine import engine_work
from ..imagery import open_imagery
from .decision import Edit, decided
from .pictures import NOW, Backdrops, Stroke
from .queue import Queue
from .review import Review

SHEET_SIZE = 40
_NEIGHBOUR = ("#99ffffff", 0.7)  # colour and width
_MOST_NEIGHBOURS = 30


class Pile(enum.Enum):
    """Where the sheets' buildings come from."""

    QUEUE = "The queue"
    POOREST_FIT = "The poorest fits"
    SAMPLE = "A random sample of the aligned and unchanged"


class Thumbnail(NamedTuple):
    outlined: QImage
    bare: QImage


class Sheets:
    """Deals out sheets. Their pictures are drawn on a thread of its own."""

    def __init__(self, review: Review, queue: Queue) -> None:
        self.pile = Pile.QUEUE
        self._review, self._queue, self._ledger = review, queue, review.ledger
        imagery = open_imagery(review.imagery_layer, review.context)
        self._backdrops = Backdrops(imagery, review.layer.crs(), review.context)
        self._worker, self._feedback = Worker(), Feedback()
        self._lots = np.random.default_rng().permutation(len(self._ledger))
        self._left_out: set[int] = set()

    def close(self) -> None:
        self._feedback.cancel()
        self._worker.close()

    def remaining(self) -> np.ndarray:
        """The rows of the pile, in the order in which they are dealt."""
        self._review.catch_up()
        states = self._ledger.states
        undecided = states.has(*OPEN) & ~states.marked_wrong
        if self.pile is Pile.SAMPLE:  # of the whole layer, or it would not speak for it
            rows = self._lots[states.has(*SURE)[self._lots]]
        elif self.pile is Pile.POOREST_FIT:
            rows = np.flatnonzero(self._queue.in_scope() & undecided & np.isfinite(states.fit))
            rows = rows[np.argsort(states.fit[rows], kind="stable")]
        else:  # those that are likely to be right come first
            rows = np.flatnonzero(self._queue.waiting() & undecided)
            rows = rows[np.argsort(-states.confidence[rows], kind="stable")]
        return rows[~np.isin(rows, list(self._left_out))]

    def draw(self, rows: np.ndarray, size: int) -> Future[list[Thumbnail | None]]:
        """A picture for each row, unless the imagery does not show it."""
        ledger, review = self._ledger, self._review
        boxes = [QgsRectangle(*bounds) for bounds in ledger.lines.bounds[rows].tolist()]
        near = [self._neighbours(row, box) for row, box in zip(rows.tolist(), boxes)]
        needed = np.unique(np.concatenate([rows, *near]))
        shapes = dict(zip(needed.tolist(), (one.geometry() for one in review.features(needed))))
        strokes = [
            [*(Stroke(shapes[other], *_NEIGHBOUR) for other in others), Stroke(shapes[row], NOW)]
            for row, others in zip(rows.tolist(), near)
        ]
        work = engine_work(self._feedback)

        def thumbnail(box: QgsRectangle, outlines: list[Stroke]) -> Thumbnail | None:
            backdrop = self._backdrops.around(box, size, work)
            return (
                None if backdrop is None else Thumbnail(backdrop.outlined(outlines), backdrop.image)
            )

        return self._worker.submit(lambda: list(map(thumbnail, boxes, strokes)))

    def judged(
        self, rows: np.ndarray, wrong: Collection[int], left_out: Collection[int], revision: int
    ) -> Edit:
        """Accepts the other rows. Those left out stay undecided, and are not dealt again."""
        self._left_out.update(left_out)
        rows = rows[~np.isin(rows, list(left_out))]
        is_wrong = np.isin(rows, list(wrong))
        states = decided(self._ledger.states[rows], Status.ACCEPTED)
        states.status[is_wrong] = Status.REVIEW.code
        states.reason[is_wrong] = Reason.MARKED_WRONG.code
        values: dict[int, dict[str, object]] = {
            row: {fields.SAMPLE: (Sampled.WRONG if row in wrong else Sampled.RIGHT).value}
            for row in (rows.tolist() if self.pile is Pile.SAMPLE else ())
        }
        title = f"Check a sheet of {len(rows)}"
        return Edit(title, rows, states, len(rows), revision, how=How.SHEET, values=values)

    def _neighbours(self, row: int, box: QgsRectangle) -> np.ndarray:
        near = self._ledger.rows_within(box.buffered(max(box.width(), box.height()) / 2))
        return near[(near != row) & ~self._ledger.states[near].has(*REMOVED)][:_MOST_NEIGHBOURS]
