"""Choosing the few windows on which the model learns what roofs look like here."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...api.missing import STEP_PIXELS
from ..extent import Extent
from .grid import SearchGrid

FEWEST_EXAMPLES = 5  # footprints; from fewer, nothing is learnt
MOST_TRAINING_WINDOWS = 12  # so that learning takes the same time and memory for any area
_SIDE_PIXELS = 448
_ENOUGH = 15  # footprints in a window; were more a merit, only the densest quarter would be learnt


def training_windows(examples: NDArray[np.float64], grid: SearchGrid) -> list[Extent]:
    """Windows that hold many of these (n, 2) footprints, and are spread out.

    Those in or near the area come first, but a small area also learns from its surroundings.
    """
    first, last = grid.limits
    pixels = (examples - grid.origin) / grid.step
    pixels = pixels[((pixels >= first) & (pixels < last)).all(axis=1)]
    if len(pixels) < FEWEST_EXAMPLES:
        return []
    # As large as they may be, and such that whole ones cover the imagery.
    counts = np.ceil((last - first) / _SIDE_PIXELS)
    side = STEP_PIXELS * np.ceil((last - first) / counts / STEP_PIXELS)
    cells, held = np.unique((pixels - first) // side, axis=0, return_counts=True)
    corners = np.minimum(first + cells * side, last - side)
    outside = np.maximum(np.maximum(-side - corners, corners - grid.size), 0) / _SIDE_PIXELS
    merit = np.sqrt(held.clip(max=_ENOUGH)) / (1 + np.hypot(*outside.T)) ** 3
    apart = np.full(len(cells), np.hypot(*np.ptp(cells, axis=0)) + 1)
    chosen = []
    for _ in range(min(len(cells), MOST_TRAINING_WINDOWS)):
        chosen.append(best := int(np.argmax(merit * np.sqrt(apart))))
        apart = np.minimum(apart, np.hypot(*(cells - cells[best]).T))
    return [grid.extent_of(corners[row], corners[row] + side) for row in sorted(chosen)]
