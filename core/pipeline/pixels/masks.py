"""The little morphology that is needed where there is no OpenCV or SciPy."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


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

    It is 0 for false pixels. The others are not consecutive.
    """
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    runs = np.cumsum(starts, dtype=np.int32).reshape(mask.shape) * mask
    meeting = mask[1:] & mask[:-1] & (starts[1:] | starts[:-1])
    pairs = np.array([runs[1:][meeting], runs[:-1][meeting]])
    root = np.arange(np.count_nonzero(starts) + 1, dtype=np.int32)
    while (pairs := root[pairs][:, root[pairs[0]] != root[pairs[1]]]).size:
        root[pairs.max(axis=0)] = pairs.min(axis=0)
        while (root != root[root]).any():
            root = root[root]
    return root[runs]
