"""Where footprints originally stood on the imagery, and which of them move as one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from qgis.core import QgsFeedback

from ...core.api.align import Buildings, Inspect, Join, Rows, Shapes, Status, Translate
from ..engine import ENGINE, engine_work
from ..imagery import Imagery
from .footprints import Reading

_INSPECTED_AT_ONCE = 25_000
_SMALLEST_AREA = 0.01  # square metres


@dataclass(frozen=True)
class Groups(Rows):
    """Groups of footprints that move as one, in an order that does not depend on the layer's.

    Attributes:
        bounds: (groups, 4) in the imagery's CRS.
        vertex: (groups, 2), a point on an outline.
        to_ground: (groups, 2, 2), from that CRS to metres.
        positions: (groups, 3) Earth-centred metres.
        width: (groups,) metres, the root of the area.
        first, count: (groups,), the group's run in `Layout.members`.
    """

    bounds: np.ndarray
    vertex: np.ndarray
    to_ground: np.ndarray
    positions: np.ndarray
    width: np.ndarray
    first: np.ndarray
    count: np.ndarray


@dataclass(frozen=True)
class Layout:
    """Rows are those of the `Reading`.

    Attributes:
        shapes: at their original positions.
        usable: (n,) bool, false without a polygon.
        group_of: (n,), -1 without a polygon, off the imagery, or set aside by a person.
        members: rows, group by group.
    """

    shapes: Shapes
    usable: np.ndarray
    group_of: np.ndarray
    members: np.ndarray
    groups: Groups

    def select(self, groups: np.ndarray) -> tuple[Shapes, np.ndarray]:
        """The shapes of some groups, and for each its group's place among them."""
        first, count = self.groups.first[groups], self.groups.count[groups]
        place = np.repeat(np.arange(len(groups)), count)
        rows = self.members[np.arange(len(place)) + (first - np.cumsum(count) + count)[place]]
        return self.shapes[rows], place


def inspect(shapes: Shapes, feedback: QgsFeedback | None) -> Buildings:
    starts = range(0, max(len(shapes), 1), _INSPECTED_AT_ONCE)
    requests = ((at, Inspect(shapes[at : at + _INSPECTED_AT_ONCE])) for at in starts)
    return Buildings.concatenate([part for _, part in engine_work(feedback).call_each(requests, 4)])


def lay_out(
    reading: Reading, imagery: Imagery, keep_walls: bool, feedback: QgsFeedback | None
) -> Layout:
    shapes, buildings = reading.shapes, inspect(reading.shapes, feedback)
    usable = buildings.area > 0
    shifts = np.zeros((len(shapes), 2))
    shifts[usable, 0] = imagery.turns_to(buildings.vertex[usable, 0])
    bounds = buildings.bounds + np.tile(shifts, 2)
    on_imagery = replace(buildings, bounds=bounds).reach_into(imagery.extent.toRectF().getCoords())
    aside = reading.has(Status.REJECTED, Status.GONE)
    rows = np.flatnonzero(usable & on_imagery & ~aside)

    if reading.offsets[rows].any():
        to_ground, _ = imagery.ground.survey((bounds[rows, :2] + bounds[rows, 2:]) / 2)
        shifts[rows] -= np.linalg.solve(to_ground, reading.offsets[rows, :, None])[..., 0]
        bounds = buildings.bounds + np.tile(shifts, 2)
    if shifts.any():
        shapes = ENGINE.call(Translate(shapes, shifts), feedback)
    rows = rows[np.lexsort(bounds[rows].T)]
    to_ground, positions = imagery.ground.survey((bounds[rows, :2] + bounds[rows, 2:]) / 2)
    area = buildings.area[rows] * abs(np.linalg.det(to_ground))
    usable[rows] = kept = area >= _SMALLEST_AREA
    rows, to_ground, positions, area = rows[kept], to_ground[kept], positions[kept], area[kept]

    labels = np.arange(len(rows))
    if keep_walls and len(rows):
        labels = ENGINE.call(Join(shapes[rows], bounds[rows], to_ground), feedback)
        if reading.offsets[rows].any():  # buildings that a person took apart stay apart
            keys = np.column_stack([labels, reading.offsets[rows].round(3)])
            labels = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order, count = np.argsort(labels, kind="stable"), np.bincount(labels)
    members, first = rows[order], np.cumsum(count) - count
    group_of = np.full(len(shapes), -1)
    group_of[rows] = labels
    groups = Groups(
        bounds=np.hstack(
            [
                np.minimum.reduceat(bounds[members, :2], first),
                np.maximum.reduceat(bounds[members, 2:], first),
            ]
        ),
        vertex=(buildings.vertex + shifts)[members[first]],
        to_ground=to_ground[order[first]],
        positions=np.add.reduceat(positions[order], first) / count[:, None],
        width=np.sqrt(np.bincount(labels, area)),
        first=first,
        count=count,
    )
    return Layout(shapes, usable | reading.unprojectable, group_of, members, groups)
