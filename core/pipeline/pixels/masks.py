"""The little morphology that is needed where there is no OpenCV or SciPy."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...api.clusters import clusters


def widened(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With the eight neighbours of each true pixel."""
    tall = mask.copy()
    tall[1:] |= mask[:-1]
    tall[:-1] |= mask[1:]
    wide = tall.copy()
    wide[:, 1:] |= tall[:, :-1]
    wide[:, :-1] |= tall[:, 1:]
    return wide


def regions(mask: NDArray[np.bool_]) -> NDArray[np.int32]:
    """A number for each pixel, which true pixels share if they are joined by their sides.

    It is 0 for false pixels.
    """
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    runs = np.cumsum(starts, dtype=np.int32).reshape(mask.shape) * mask
    meeting = mask[1:] & mask[:-1] & (starts[1:] | starts[:-1])
    pairs = np.array([runs[1:][meeting], runs[:-1][meeting]])
    return clusters(pairs, int(np.count_nonzero(starts)) + 1).astype(np.int32)[runs]
