"""Which building to look at next."""

from __future__ import annotations

import enum

import numpy as np
from numpy.typing import NDArray

from ...core.api.statuses import REASONS, Reason, Status
from .ledger import Ledger


class Order(str, enum.Enum):
    CONFIDENCE = "confidence"  # the least first
    FIT = "fit"  # the poorest first
    NEAREST = "nearest"


class Queue:
    """Rows of a ledger. What it holds follows from their states, so edits and undo need no care.

    Attributes:
        statuses, reason: those of the buildings that it holds.
        scope: the ids that it is limited to, if any.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.order = Order.CONFIDENCE
        self.statuses: tuple[Status, ...] = (Status.REVIEW,)
        self.reason: Reason | None = None
        self.scope: list[int] | None = None
        self.current: int | None = None
        self._ledger = ledger
        self._scope_rows = np.zeros(0, int)
        self._seen: set[int] = set()
        self._trail: list[int] = []

    def limit_to(self, ids: list[int] | None) -> None:
        self.scope, self._scope_rows = ids, self._ledger.rows_of(ids or [])

    def in_scope(self) -> NDArray[np.bool_]:
        """A mask of rows."""
        within = np.full(len(self._ledger), self.scope is None)
        within[self._scope_rows] = True
        return within

    def waiting(self) -> NDArray[np.bool_]:
        """A mask of the rows that are left."""
        states = self._ledger.states
        waiting = self.in_scope() & states.has(*self.statuses)
        if self.reason is not None:
            waiting &= states.reason == REASONS.index(self.reason)
        return waiting

    def upcoming(self) -> int | None:
        """Where `advance` would go. Skipped buildings come round again after all the others."""
        rows = np.flatnonzero(self.waiting())
        if not len(rows):
            return None
        fresh = rows[~np.isin(rows, list(self._seen))]
        others = fresh if len(fresh) else rows[rows != self.current]
        if not len(others):
            return self.current
        return int(others[self._ranks()[others].argmin()])

    def advance(self) -> int | None:
        row = self.upcoming()
        if row in self._seen:
            self._seen.clear()
        self.go_to(row)
        return row

    def go_to(self, row: int | None) -> None:
        if self.current is not None and self.current != row:
            self._trail.append(self.current)
        self.current = row
        if row is not None:
            self._seen.add(row)

    def back(self) -> int | None:
        """Retrace a step, also to a building that has since been decided."""
        if self._trail:
            self._seen.discard(self.current)
            self.current = self._trail.pop()
        return self.current

    def pass_over(self, rows: NDArray[np.int_]) -> None:
        """Count rows as seen, so that a terrace is one stop."""
        self._seen.update(rows.tolist())

    def _ranks(self) -> NDArray[np.float64]:
        if self.order is Order.NEAREST and self.current is not None:
            return self._ledger.distances(self.current)
        states = self._ledger.states
        return (
            np.nan_to_num(states.fit, nan=np.inf) if self.order is Order.FIT else states.confidence
        )
