"""Connected components, also for where there is no SciPy."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def clusters(links: NDArray[np.integer], count: int) -> NDArray[np.int_]:
    """A number for each of `count` items, the same for those that (2, n) `links` connect.

    The numbers run from 0 without gaps, in the order of each cluster's first item.
    """
    items = np.arange(count)
    first = items.copy()  # of each item's cluster, as far as is known
    while (links := first[links][:, first[links[0]] != first[links[1]]]).size:
        np.minimum.at(first, links.max(axis=0), links.min(axis=0))
        while (first != first[first]).any():
            first = first[first]
    return (np.cumsum(first == items) - 1)[first]
