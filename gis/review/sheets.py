"""Checking many buildings at a glance."""

from __future__ import annotations

import abc
import enum
from collections.abc import Collection
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsGeometry, QgsRectangle
from qgis.PyQt.QtGui import QImage

from ...core.api import fields
from ...core.api.statuses import OPEN, SURE, How, Reason, Sampled, Status
from ..background import Feedback, Worker
from ..engine import engine_work
from ..imagery import open_imagery
from .decision import Edit, decided
from .pictures import NOW, Backdrops, Stroke
from .proposals import Proposals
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


class Dealer(abc.ABC):
    """Deals out sheets of numbered things. Their pictures are drawn on a thread of its own."""

    def __init__(self, review: Review) -> None:
        self._review, self._ledger = review, review.ledger
        imagery = open_imagery(review.imagery_layer, review.context)
        self._backdrops = Backdrops(imagery, review.layer.crs(), review.context)
        self._worker, self._feedback = Worker(), Feedback()
        self._left_out: set[int] = set()

    def close(self) -> None:
        self._feedback.cancel()
        self._worker.close()

    def leave_out(self, numbers: Collection[int]) -> None:
        """They stay undecided, and are not dealt again."""
        self._left_out.update(numbers)

    def remaining(self) -> NDArray[np.int_]:
        """In the order in which they are dealt."""
        self._review.catch_up()
        numbers = self._pile()
        return numbers[~np.isin(numbers, list(self._left_out))]

    def draw(self, numbers: NDArray[np.int_], size: int) -> Future[list[Thumbnail | None]]:
        """A picture for each, unless the imagery does not show it."""
        shapes, own_rows = self._subjects(numbers)
        boxes = [shape.boundingBox() for shape in shapes]
        near = [self._neighbours(row, box) for row, box in zip(own_rows, boxes)]
        needed = np.unique(np.concatenate(near))
        outlines = (feature.geometry() for feature in self._review.features(needed))
        others = {row: Stroke(one, *_NEIGHBOUR) for row, one in zip(needed.tolist(), outlines)}
        strokes = [
            [*(others[row] for row in rows), Stroke(shape, NOW)]
            for shape, rows in zip(shapes, near)
        ]
        work = engine_work(self._feedback)

        def thumbnail(box: QgsRectangle, outlines: list[Stroke]) -> Thumbnail | None:
            backdrop = self._backdrops.around(box, size, work)
            return (
                None if backdrop is None else Thumbnail(backdrop.outlined(outlines), backdrop.image)
            )

        return self._worker.submit(lambda: list(map(thumbnail, boxes, strokes)))

    @abc.abstractmethod
    def _pile(self) -> NDArray[np.int_]: ...

    @abc.abstractmethod
    def _subjects(self, numbers: NDArray[np.int_]) -> tuple[list[QgsGeometry], list[int]]:
        """Their outlines, and their rows in the ledger, or -1."""

    def _neighbours(self, row: int, box: QgsRectangle) -> NDArray[np.int_]:
        near = self._ledger.standing_within(box.buffered(max(box.width(), box.height()) / 2))
        return near[near != row][:_MOST_NEIGHBOURS]


class ProposalSheets(Dealer):
    def __init__(self, proposals: Proposals) -> None:
        super().__init__(proposals.review)
        self._proposals = proposals

    def _pile(self) -> NDArray[np.int_]:
        return self._proposals.waiting()

    def _subjects(self, numbers: NDArray[np.int_]) -> tuple[list[QgsGeometry], list[int]]:
        return [self._proposals.shapes[number] for number in numbers], [-1] * len(numbers)


class Sheets(Dealer):
    """Of buildings, whose numbers are their rows."""

    def __init__(self, review: Review, queue: Queue) -> None:
        super().__init__(review)
        self.pile, self._queue = Pile.QUEUE, queue
        self._lots = np.random.default_rng().permutation(len(self._ledger))

    def judged(
        self,
        rows: NDArray[np.int_],
        wrong: Collection[int],
        left_out: Collection[int],
        revision: int,
    ) -> Edit:
        """Accepts the other rows."""
        self.leave_out(left_out)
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

    def _pile(self) -> NDArray[np.int_]:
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
        return rows

    def _subjects(self, numbers: NDArray[np.int_]) -> tuple[list[QgsGeometry], list[int]]:
        return [one.geometry() for one in self._review.features(numbers)], numbers.tolist()
