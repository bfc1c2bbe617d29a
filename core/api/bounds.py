"""Many boxes at once, as (n, 4) west, south, east and north."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def middles_of(bounds: NDArray[np.float64]) -> NDArray[np.float64]:
    """(n, 2)."""
    return (bounds[:, :2] + bounds[:, 2:]) / 2


def reach_into(bounds: NDArray[np.float64], area: Sequence[float]) -> NDArray[np.bool_]:
    """(n,), true for those that overlap another box."""
    return np.logical_and.reduce((bounds[:, 2:] > area[:2]) & (bounds[:, :2] < area[2:]), axis=1)
