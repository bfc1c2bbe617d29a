"""Which buildings must stay because a neighbour does, so that Apply tears no terrace."""

from __future__ import annotations

import collections
from collections.abc import Iterable

from qgis.core import QgsGeometry, QgsSpatialIndex

from .matching import Matcher, Member, spatial_index

_TOUCHING, _SHORTEST_WALL = 0.1, 0.5  # metres, as Align has them


def beside_strangers(members: Iterable[Member], matcher: Matcher) -> list[Member]:
    """Those that share a wall with a building that the result lacks, as when a selection or a
    filter cut a terrace. Buildings that the result holds apart were parted on purpose."""
    beside = []
    for member in members:
        if member.before is not None and any(member.offset):
            area = member.before.boundingBox().buffered(_TOUCHING * member.unit)
            if any(
                _share_wall(member.before, one.geometry(), member.unit)
                for one in matcher.unclaimed_near(area)
            ):
                beside.append(member)
    return beside


def neighbours_by_wall(some: list[Member], others: list[Member]) -> list[tuple[Member, Member]]:
    """The pairs of one of each that shared a wall in the original layer."""
    outlines = {at: other.before for at, other in enumerate(others) if other.before is not None}
    index, pairs = QgsSpatialIndex(), []
    for at, outline in outlines.items():
        index.addFeature(at, outline.boundingBox())
    for member in some:
        if member.before is not None:
            near = index.intersects(member.before.boundingBox().buffered(_TOUCHING * member.unit))
            walls = (at for at in near if _share_wall(member.before, outlines[at], member.unit))
            pairs += [(member, others[at]) for at in walls]
    return pairs


def joined_to(staying: Iterable[Member], others: Iterable[Member]) -> set[Member]:
    """Those of `others` that moved as one with a building that stays, and touch it."""
    if not (frontier := list(staying)):
        return set()
    alike: dict[tuple[float, float], dict[int, Member]] = collections.defaultdict(dict)
    for member in others:
        alike[member.offset][member.id] = member
    held, indexes = set(), {}
    while frontier:
        member = frontier.pop()
        group = alike[member.offset]
        if member.offset not in indexes:
            indexes[member.offset] = spatial_index(other.feature for other in group.values())
        shape, reach = member.shape, _TOUCHING * member.unit
        near = indexes[member.offset].intersects(shape.boundingBox().buffered(reach))
        for other in (group[fid] for fid in near):
            if other not in held and shape.distance(other.shape) <= reach:
                held.add(other)
                frontier.append(other)
    return held


def _share_wall(shape: QgsGeometry, neighbour: QgsGeometry, unit: float) -> bool:
    own, other = (QgsGeometry(s.constGet().boundary()) for s in (shape, neighbour))
    return own.intersection(other.buffer(_TOUCHING * unit, 2)).length() >= _SHORTEST_WALL * unit
