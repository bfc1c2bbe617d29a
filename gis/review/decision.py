"""What a person says about a building, and the edit that follows from it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...core.api.statuses import Status
from .ledger import States

TITLES = {
    Status.ACCEPTED: "Accept building",
    Status.MANUAL: "Place building",
    Status.REJECTED: "Put building back",
    Status.GONE: "Mark building as gone",
}


@dataclass(frozen=True)
class Decision:
    """
    Attributes:
        offset: for MANUAL, metres east and north of the original position.
        snap: that offset is rough, and the roof near it is meant.
        alone: it leaves the buildings that are joined to this one as they are.
    """

    row: int
    status: Status
    offset: np.ndarray | None = None
    snap: bool = False
    alone: bool = False


@dataclass(frozen=True)
class Edit:
    """New states for rows of the ledger as it was at `revision`. The first `own` were asked for."""

    title: str
    rows: np.ndarray
    states: States
    own: int
    revision: int
    detaches: bool = False


def decided(states: States, status: Status, offset: np.ndarray | None = None) -> States:
    """What `states` become. A building that is put back or gone returns to where it first stood."""
    offsets, confidence = states.offsets.copy(), states.confidence.copy()
    if status is Status.MANUAL:
        offsets[:], confidence[:] = offset, 1
    elif status is not Status.ACCEPTED:
        offsets[:] = 0
    codes = np.full(len(states), status.code, np.uint8)
    return States(offsets, confidence, codes, np.zeros_like(codes))
