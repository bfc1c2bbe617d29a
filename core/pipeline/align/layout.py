"""Where footprints originally stood on the imagery, and which of them move as one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...api.align import LARGEST_MAX_SHIFT, WALL_GAP, Buildings, Join, Shapes, Translate
from ...api.bounds import reach_into
from ...api.clusters import clusters
from ...api.rows import Rows
from ...api.statuses import SET_ASIDE
from ..imagery import Imagery
from ..reading import Reading, inspect
from ..work import Work

STRIP = 10_000  # footprints that are searched for shared walls at once
_SURVEYED_AT_ONCE = 100_000
_SMALLEST_AREA = 0.01  # square metres
_SAME_OFFSET_DECIMALS = 3  # offsets that agree to the millimetre were given together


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

    bounds: NDArray[np.float64]
    vertex: NDArray[np.float64]
    to_ground: NDArray[np.floating]
    positions: NDArray[np.float64]
    width: NDArray[np.float64]
    first: NDArray[np.int_]
    count: NDArray[np.int_]


@dataclass(frozen=True)
class Layout:
    """Rows are those of the `Reading`.

    Attributes:
        shapes: at their original positions.
        usable: (n,), false without a polygon.
        group_of: (n,), -1 without a polygon, off the imagery, or set aside by a person.
        members: rows, group by group.
    """

    shapes: Shapes
    usable: NDArray[np.bool_]
    group_of: NDArray[np.int_]
    members: NDArray[np.int_]
    groups: Groups

    def select(self, groups: NDArray[np.int_]) -> tuple[Shapes, NDArray[np.int_]]:
        """The shapes of some groups, and for each its group's place among them."""
        first, count = self.groups.first[groups], self.groups.count[groups]
        place = np.repeat(np.arange(len(groups)), count)
        rows = self.members[np.arange(len(place)) + (first - np.cumsum(count) + count)[place]]
        return self.shapes[rows], place


@dataclass(frozen=True)
class _Singles(Rows):
    """Footprints before they are grouped: their `rows` in the reading, and the rest as in `Groups`.

    `area` is in square metres.
    """

    rows: NDArray[np.int_]
    bounds: NDArray[np.float64]
    vertex: NDArray[np.float64]
    to_ground: NDArray[np.floating]
    positions: NDArray[np.float64]
    area: NDArray[np.float64]


def lay_out(reading: Reading, imagery: Imagery, keep_walls: bool, work: Work) -> Layout:
    buildings = inspect(reading.shapes, work)
    rows, shifts = _back_to_origin(reading, buildings, imagery)
    shapes = reading.shapes
    if shifts.any():
        shapes, buildings = work.call(Translate(shapes, shifts)), buildings.translated(shifts)
    usable = (buildings.area > 0) | reading.unprojectable
    singles = _survey(buildings, rows, imagery)
    del buildings, shifts  # 70 MB for a million

    if (specks := singles.area < _SMALLEST_AREA).any():
        usable[singles.rows[specks]] = False
        singles = singles[~specks]

    labels = np.arange(len(singles))
    if keep_walls and len(singles):
        labels = _joined_by_walls(shapes, singles, work)
        labels = _split_by_offset(labels, reading.offsets[singles.rows])
    group_of = np.full(len(reading), -1)
    group_of[singles.rows] = labels
    order = np.argsort(labels, kind="stable")
    groups = _gather(singles, order, np.bincount(labels))
    return Layout(shapes, usable, group_of, singles.rows[order], groups)


def _back_to_origin(
    reading: Reading, buildings: Buildings, imagery: Imagery
) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
    """The rows to align, and the (n, 2) shifts that undo an earlier run and the antimeridian."""
    has_area = buildings.area > 0
    shifts = np.zeros((len(reading), 2))
    shifts[has_area, 0] = imagery.turns_to(buildings.vertex[has_area, 0])
    buildings = buildings.translated(shifts)
    set_aside = reading.has(*SET_ASIDE)
    # A footprint that starts off the imagery may have its roof on it.
    reach = LARGEST_MAX_SHIFT / imagery.ground.metres_per_unit(*imagery.extent.centre)
    within_reach = np.add(imagery.extent, np.concatenate([-reach, reach]))
    rows = np.flatnonzero(has_area & reach_into(buildings.bounds, within_reach) & ~set_aside)
    if reading.offsets[rows].any():
        to_ground, _ = imagery.ground.survey(buildings.middles[rows])
        shifts[rows] -= np.linalg.solve(to_ground, reading.offsets[rows, :, None])[..., 0]
    return rows, shifts


def _survey(buildings: Buildings, rows: NDArray[np.int_], imagery: Imagery) -> _Singles:
    """Sorted by place, so that the layer's order cannot change a result."""
    rows = rows[np.lexsort(buildings.bounds[rows].T)]
    bounds = buildings.bounds[rows]
    to_ground, positions = np.empty((len(rows), 2, 2), np.float32), np.empty((len(rows), 3))
    for first in range(0, len(rows), _SURVEYED_AT_ONCE):
        some = slice(first, first + _SURVEYED_AT_ONCE)
        to_ground[some], positions[some] = imagery.ground.survey(buildings[rows[some]].middles)
    area = buildings.area[rows] * abs(np.linalg.det(to_ground))
    return _Singles(rows, bounds, buildings.vertex[rows], to_ground, positions, area)


def _joined_by_walls(shapes: Shapes, singles: _Singles, work: Work) -> NDArray[np.int_]:
    """A group number for each. The engine sees a strip at a time, and what touches that."""
    south, north = singles.bounds[:, 1], singles.bounds[:, 3]
    order = np.argsort(north, kind="stable")
    reach = WALL_GAP / np.linalg.norm(singles.to_ground, axis=1).min()

    def requests() -> Iterator[tuple[NDArray[np.int_], Join]]:
        for first in range(0, len(order), STRIP):
            own, rest = np.split(order[first:], [STRIP])
            strip = np.concatenate([own, rest[south[rest] <= north[own[-1]] + reach]])
            yield strip, Join(shapes[singles.rows[strip]], singles.to_ground[strip])

    links = [strip[pairs] for strip, pairs in work.call_each(requests(), ahead=4)]
    return clusters(np.hstack(links), len(singles))


def _split_by_offset(labels: NDArray[np.int_], offsets: NDArray[np.float64]) -> NDArray[np.int_]:
    """Buildings that a person took apart stay apart."""
    if not offsets.any():
        return labels
    keys = np.column_stack([labels, offsets.round(_SAME_OFFSET_DECIMALS)])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _gather(singles: _Singles, order: NDArray[np.int_], count: NDArray[np.int_]) -> Groups:
    """In that `order`, `singles` come group by group, `count` to each."""
    first = np.cumsum(count) - count
    low = np.minimum.reduceat(singles.bounds[order, :2], first)
    high = np.maximum.reduceat(singles.bounds[order, 2:], first)
    return Groups(
        bounds=np.hstack([low, high]),
        vertex=singles.vertex[order[first]],
        to_ground=singles.to_ground[order[first]],
        positions=np.add.reduceat(singles.positions[order], first) / count[:, None],
        width=np.sqrt(np.add.reduceat(singles.area[order], first)),
        first=first,
        count=count,
    )
