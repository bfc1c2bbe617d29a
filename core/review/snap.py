"""From a rough drop to the roof."""

import numpy as np
from numpy.typing import NDArray

from ..align.search import measure
from ..api.align import Measure, Search
from ..api.review import SNAP_SEARCH, Snap
from ..engine.job import Job

_HAND = 1.0  # metres, the deviation of a quick drop
_REACH = 3.0  # metres; a roof further away is not the one that was meant
_LEAST_SCORE = 0.0  # a peak must be likelier than no roof at all


def snap(request: Snap, job: Job) -> NDArray[np.float64]:
    search = Search("auto", SNAP_SEARCH, request.resolution)
    one_group = np.zeros(len(request.shapes), int)
    district, here = np.zeros(1, int), np.zeros((1, 2), np.float32)
    measuring = Measure(request.patch, request.shapes, one_group, district, here, search)
    found = measure(measuring, job).evidence
    offsets, scores = found.offsets[0].astype(float), found.scores[0].astype(float)
    distances = np.hypot(*offsets.T)
    eligible = found.seen[0] & (distances <= _REACH) & (scores > _LEAST_SCORE)
    if not eligible.any():
        return np.zeros(2)
    return offsets[np.where(eligible, scores - (distances / _HAND) ** 2 / 2, -np.inf).argmax()]
