"""Measuring the neighbourhoods of buildings ahead of the decisions about them."""

from __future__ import annotations

from concurrent.futures import Future
from typing import Callable

import numpy as np
from numpy.typing import NDArray

from ...core.pipeline.align.options import Options
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.reading import Reading
from ...core.pipeline.work import Work
from ..background import Worker
from .ledger import Ledger
from .neighbourhood import Neighbourhood, rows_around, whole_groups

_KEPT_NEIGHBOURHOODS = 8


class Surveyor:
    """It has a thread and imagery of its own, so that looking ahead never holds up a decision."""

    def __init__(
        self,
        ledger: Ledger,
        read: Callable[[NDArray[np.int_]], Reading],
        imagery: Imagery,
        options: Options,
        work: Work,
    ) -> None:
        """`read` gives the footprints of some rows, on the calling thread."""
        self._ledger, self._read, self._imagery = ledger, read, imagery
        self._options, self._work = options, work
        self._worker = Worker()
        self._known: dict[int, Future[Neighbourhood]] = {}

    def close(self) -> None:
        self._worker.close()

    def forget(self) -> None:
        """Shapes, or who is joined to whom, have changed."""
        self._known.clear()

    def look_at(self, row: int, then: int | None = None) -> Future[Neighbourhood]:
        """Measure around a building and `then` around the next, and drop other waiting work."""
        for other, future in list(self._known.items()):
            unwanted = other != row and future.cancel()
            if unwanted or (future.done() and future.exception()):
                del self._known[other]
        wanted = self._neighbourhood(row)
        if then is not None:
            self._neighbourhood(then)
        while len(self._known) > _KEPT_NEIGHBOURHOODS:
            del self._known[next(iter(self._known))]
        return wanted

    def around(self, row: int) -> Future[Neighbourhood]:
        known = self._known.get(row)
        return known if known and known.done() and not known.exception() else self.look_at(row)

    def _neighbourhood(self, row: int) -> Future[Neighbourhood]:
        future = self._known.pop(row, None)  # and put back last, as the newest
        if future is None:
            near, possible = rows_around(self._ledger, row)
            future = self._worker.submit(self._measure, self._read(possible), near)
        self._known[row] = future
        return future

    def _measure(self, reading: Reading, rows: NDArray[np.int_]) -> Neighbourhood:
        ledger, imagery, options, work = self._ledger, self._imagery, self._options, self._work
        reading = whole_groups(reading, ledger.ids[rows], imagery, options.keep_walls, work)
        states = ledger.states
        controls = np.unique(states.offsets[states.on_control], axis=0)
        return Neighbourhood(ledger, reading, imagery, options, controls, work)
