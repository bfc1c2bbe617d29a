"""Outlines as a mask on the imagery's pixel grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...api.align import Shapes
from ...api.locate import Point
from ...api.masks import Burn
from ..extent import Extent
from ..imagery import Imagery
from ..work import Work

NO_DATA = 0
_LONGEST_SIDE, _MARGIN = 16_384, 4  # pixels
_SERVICE_RESOLUTION = 0.1  # metres a pixel, where the imagery has none of its own


@dataclass(frozen=True)
class Mask:
    """`pixels` is (1, rows, columns); `origin` and `step` are as in a `Patch`."""

    pixels: NDArray[np.unsignedinteger]
    origin: Point
    step: Point


def burn_mask(outlines: dict[int, bytes], box: Extent, imagery: Imagery, work: Work) -> Mask:
    """Each outline's number inside it. They are WKB in the imagery's CRS, and lie in `box`."""
    resolution = max(
        imagery.native_resolution(*box.centre) or _SERVICE_RESOLUTION,
        imagery.ground.sides_in_metres(box).max() / _LONGEST_SIDE,
    )
    corner, step = imagery.grid(*box.centre, resolution)
    first = np.floor(([box.west, box.north] - corner) / step) - _MARGIN
    last = np.ceil(([box.east, box.south] - corner) / step) + _MARGIN
    columns, rows = (last - first).astype(int).tolist()
    (left, top), (across, down) = (corner + first * step).tolist(), step.tolist()
    grid = (left, top), (across, down)
    numbers = np.array(list(outlines), np.min_scalar_type(max(outlines)))
    request = Burn(Shapes.of(list(outlines.values())), numbers, NO_DATA, (rows, columns), *grid)
    return Mask(work.call(request)[None], *grid)
