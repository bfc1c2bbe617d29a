"""What is known before the search: the layer's footprints, and the proposals that were refused."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...api.align import Buildings, Shapes, Translate
from ...api.bounds import middles_of, reach_into
from ...api.missing import NO_SHAPES, Role
from ...api.rows import Rows
from ...api.statuses import NO_STATUS, PLACED, REMOVED, SURE, Status
from ..extent import Extent
from ..imagery import Imagery
from ..reading import Reading, inspect
from ..work import Work

NO_FOOTPRINTS = Reading.unaligned(np.zeros(0, np.int64), NO_SHAPES, np.zeros(0, bool))


@dataclass(frozen=True)
class KnownShapes(Rows):
    """Polygons in the imagery's CRS, with their (n, 4) bounds and the (n,) `Role` of each."""

    shapes: Shapes
    bounds: NDArray[np.float64]
    roles: NDArray[np.uint8]

    @classmethod
    def of(cls, reading: Reading, dismissed: Shapes, imagery: Imagery, work: Work) -> KnownShapes:
        shapes = reading.shapes + dismissed
        roles = np.append(roles_of(reading), np.full(len(dismissed), Role.DISMISSED, np.uint8))
        buildings: Buildings = inspect(shapes, work)
        rows = np.flatnonzero(buildings.area > 0)
        shapes, buildings = shapes[rows], buildings[rows]
        turns = np.outer(imagery.turns_to(buildings.vertex[:, 0]), [1, 0])
        if turns.any():
            shapes, buildings = work.call(Translate(shapes, turns)), buildings.translated(turns)
        # By place, so that the layer's order cannot change a result.
        return cls(shapes, buildings.bounds, roles[rows])[np.lexsort(buildings.bounds.T)]

    def within(self, area: Extent) -> KnownShapes:
        """Those whose bounds reach into it."""
        return self[np.flatnonzero(reach_into(self.bounds, area))]

    @property
    def footprint_bounds(self) -> NDArray[np.float64]:
        return self.bounds[self.roles != Role.DISMISSED]

    @property
    def examples(self) -> NDArray[np.float64]:
        """The (n, 2) middles of the footprints that can be learnt from."""
        return middles_of(self.bounds[self.roles == Role.ON_ROOF])


def roles_of(reading: Reading) -> NDArray[np.uint8]:
    """Footprints that Align has not seen are taken to sit on their roofs."""
    roles = np.full(len(reading), Role.NEAR_ROOF, np.uint8)
    roles[reading.has(*SURE, *PLACED, Status.ADDED) | (reading.status == NO_STATUS)] = Role.ON_ROOF
    roles[reading.has(*REMOVED)] = Role.UNKNOWN
    return roles
