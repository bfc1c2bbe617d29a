"""Footprints as arrays, with what an earlier run and its review left on them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..api.align import Buildings, Inspect, Shapes
from ..api.rows import Rows
from ..api.statuses import NO_STATUS, OPEN, PLACED, Status, WithStatus
from .work import Work

_INSPECTED_AT_ONCE = 25_000


@dataclass(frozen=True)
class Reading(Rows, WithStatus):
    """Footprints as they stand, flat and with straight edges, in the CRS that was asked for.

    Attributes:
        ids: (n,) feature ids.
        unprojectable: (n,), true for those too far away to exist in that CRS.
        offsets: (n, 2) metres that an earlier run has already moved them.
        status: (n,) the code of their earlier status.
        confidence: (n,) that of the earlier run.
    """

    ids: NDArray[np.int64]
    shapes: Shapes
    unprojectable: NDArray[np.bool_]
    offsets: NDArray[np.float64]
    status: NDArray[np.uint8]
    confidence: NDArray[np.float64]

    @classmethod
    def unaligned(
        cls, ids: NDArray[np.int64], shapes: Shapes, unprojectable: NDArray[np.bool_]
    ) -> Reading:
        """Footprints that no run has seen."""
        count = len(ids)
        no_status = np.full(count, NO_STATUS, np.uint8)
        return cls(ids, shapes, unprojectable, np.zeros((count, 2)), no_status, np.zeros(count))

    @property
    def trust(self) -> NDArray[np.float64]:
        """How far each position can be relied on, from 0 to 1; a person's word is 1."""
        return np.where(self.has(*PLACED, Status.ADDED), 1.0, self.has(*OPEN) * self.confidence)

    def __add__(self, other: Reading) -> Reading:
        return Reading(
            np.concatenate([self.ids, other.ids]),
            self.shapes + other.shapes,
            *map(np.concatenate, zip(self.columns()[2:], other.columns()[2:])),
        )


def inspect(shapes: Shapes, work: Work) -> Buildings:
    """Their bounds and areas, which take a geometry library and so come from the engine."""
    starts = range(0, max(len(shapes), 1), _INSPECTED_AT_ONCE)
    requests = ((at, Inspect(shapes[at : at + _INSPECTED_AT_ONCE])) for at in starts)
    return Buildings.concatenate([part for _, part in work.call_each(requests, ahead=4)])
