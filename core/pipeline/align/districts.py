"""Squares of ground whose footprints are surveyed together.

They are fixed to the imagery's CRS, so no other footprint of the layer can change them.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...api.bounds import middles_of
from .layout import Groups

_SIDE = 256.0  # metres, to within a fifth
_SIDES_PER_DOUBLING = 2  # the side in CRS units changes in such steps as the scale does


def districts_of(groups: Groups) -> NDArray[np.int_]:
    """A number for each group, from 0 without gaps."""
    metres_per_unit = np.linalg.norm(groups.to_ground, axis=1)
    step = np.round(_SIDES_PER_DOUBLING * np.log2(_SIDE / metres_per_unit))
    keys = np.hstack([step, middles_of(groups.bounds) // 2 ** (step / _SIDES_PER_DOUBLING)])
    order = np.lexsort(keys.T)
    districts = np.zeros(len(groups), int)
    districts[order[1:]] = np.cumsum(np.diff(keys[order], axis=0).any(axis=1))
    return districts


def mean_by_district(
    values: NDArray[np.floating], districts: NDArray[np.int_]
) -> NDArray[np.float64]:
    """Of (groups, n) values, without those that are NaN; NaN where all are."""
    known = np.isfinite(values[:, 0])
    sums = np.column_stack([np.bincount(districts, np.nan_to_num(axis)) for axis in values.T])
    counts = np.bincount(districts, known)[:, None]
    return sums / np.where(counts > 0, counts, np.nan)
