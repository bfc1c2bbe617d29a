"""Asking the engine where a dropped building belongs."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...core.api.align import Search, Translate
from ...core.api.review import SNAP_SEARCH, Snap
from ...core.pipeline.align.tiles import cut
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.work import Work
from .neighbourhood import Neighbourhood


def snapped(
    around: Neighbourhood,
    rows: NDArray[np.int_],
    offset: NDArray[np.float64],
    imagery: Imagery,
    work: Work,
) -> NDArray[np.float64]:
    """The offset of the roof near `offset`, which may lie beyond the run's largest shift."""
    number = around.group_of(rows[0])
    if number < 0:
        return offset
    group = around.layout.groups[np.array([number])]
    shift = np.linalg.solve(group.to_ground[0], offset)
    group.bounds[0] += np.tile(shift, 2)
    group.vertex[0] += shift
    shapes = around.layout.shapes[np.flatnonzero(np.isin(around.rows, rows))]
    dropped = work.runner.submit(Translate(shapes, np.tile(shift, (len(shapes), 1))))
    search = Search("auto", SNAP_SEARCH, around.resolution)
    patch = imagery.read(cut(group, search.pixel, search.margin)[0].window, search.pixel, work)
    return offset + work.call(Snap(patch, work.wait(dropped), around.resolution))
