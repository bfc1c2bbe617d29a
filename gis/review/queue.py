"""Which building to look at next."""

from __future__ import annotations

import numpy as np

from ...core.api.statuses import OPEN, REASONS, Reason, Status
from .ledger import Ledger


class Queue:
    """Rows of a ledger. What it holds follows from their states, so edits and undo need no care.

    Attributes:
        nearest: the next is the nearest, and not the least confident.
        with_passed: it also holds the buildings that Align was sure of.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.nearest = False
        self.with_passed = False
        self.reason: Reason | None = None
        self.current: int | None = None
        self._ledger = ledger
        self._scope = np.ones(len(ledger.ids), bool)
        self._seen = np.zeros(len(ledger.ids), bool)
        self._trail: list[int] = []

    def limit_to(self, ids: list[int] | None) -> None:
        self._scope[:] = ids is None
        self._scope[self._ledger.rows_of(ids or [])] = True

    def waiting(self) -> np.ndarray:
        """A mask of the rows that are left."""
        states = self._ledger.states
        waiting = self._scope & states.has(*(OPEN if self.with_passed else [Status.REVIEW]))
        if self.reason is not None:
            waiting &= states.reason == REASONS.index(self.reason)
        return waiting

    def upcoming(self) -> int | None:
        """Where `advance` would go. Skipped buildings come round again after all the others."""
        rows = np.flatnonzero(self.waiting())
        if not len(rows):
            return None
        fresh = rows[~self._seen[rows]]
        others = fresh if len(fresh) else rows[rows != self.current]
        if not len(others):
            return self.current
        if self.nearest and self.current is not None:
            return int(others[self._ledger.distances(self.current)[others].argmin()])
        return int(others[self._ledger.states.confidence[others].argmin()])

    def advance(self) -> int | None:
        row = self.upcoming()
        if row is not None and self._seen[row]:
            self._seen[:] = False
        self.go_to(row)
        return row

    def go_to(self, row: int | None) -> None:
        if self.current is not None and self.current != row:
            self._trail.append(self.current)
        self.current = row
        if row is not None:
            self._seen[row] = True

    def back(self) -> int | None:
        """Retrace a step, also to a building that has since been decided."""
        if self._trail:
            if self.current is not None:
                self._seen[self.current] = False
            self.current = self._trail.pop()
        return self.current

    def pass_over(self, rows: np.ndarray) -> None:
        """Count rows as seen, so that a terrace is one stop."""
        self._seen[rows] = True
