"""Which footprints share a wall or are parts of one building, and so must move as one."""

import numpy as np
import shapely
from numpy.typing import NDArray

from ..api.align import WALL_GAP, Join
from ..api.clusters import clusters
from ..engine.job import Job
from ..geometry import ranks_within
from .outlines import Edges, Floats, Indices, Polygons, polygons_of

NESTED_GAP = 0.01  # as WALL_GAP, for a footprint that overlaps another, which is more often chance
SHORTEST_WALL = 0.5  # metres; anything less is a touching corner
PART = 0.98  # a footprint with this share of its area inside another is a part of it
_FEW_EDGE_PAIRS = 400  # up to here, trying every edge against every other beats an index
_EDGE_PAIRS_AT_ONCE = 30_000
_PAIRS_AT_ONCE = 4096


def join(polygons: Polygons, to_ground: Floats) -> Indices:
    """A group number for each polygon. `to_ground` is (n, 2, 2), from its CRS to metres."""
    return clusters(_links(polygons, to_ground), len(polygons))


def find_links(request: Join, job: Job) -> Indices:
    return _links(polygons_of(request.shapes), request.to_ground)


def outermost(polygons: Polygons, groups: Indices) -> NDArray[np.bool_]:
    """Which polygons are no part of another in their group. Of equal ones, that is the first."""
    joined = np.flatnonzero(np.bincount(groups)[groups] > 1)
    pairs = joined[shapely.STRtree(polygons[joined]).query(polygons[joined])]
    pairs = pairs[:, (pairs[0] < pairs[1]) & (groups[pairs[0]] == groups[pairs[1]])]
    smaller, is_part = _parts(polygons, pairs)
    return np.bincount(smaller[is_part], minlength=len(polygons)) == 0


def _links(polygons: Polygons, to_ground: Floats) -> Indices:
    """The (2, n) pairs that belong together."""
    reach = WALL_GAP / np.linalg.norm(to_ground, axis=1).min()
    pairs = shapely.STRtree(polygons).query(polygons, "dwithin", reach)
    pairs = pairs[:, pairs[0] < pairs[1]]
    if not pairs.size:
        return pairs
    involved, places = np.unique(pairs, return_inverse=True)
    edges, places = Edges.of(polygons[involved]), places.reshape(2, -1)
    lengths = np.concatenate(
        [
            _shared_lengths(edges, places[:, at : at + _PAIRS_AT_ONCE], to_ground[involved], reach)
            for at in range(0, pairs.shape[1], _PAIRS_AT_ONCE)
        ]
    )
    return pairs[:, (lengths >= SHORTEST_WALL) | _parts(polygons, pairs)[1]]


def _parts(polygons: Polygons, pairs: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """The smaller of each of (2, n) pairs, and whether it lies inside the larger."""
    areas, bounds = shapely.area(polygons[pairs]), shapely.bounds(polygons[pairs])
    smaller, least = np.where(areas[0] < areas[1], pairs[0], pairs[1]), PART * areas.min(axis=0)
    shared_box = bounds[..., 2:].min(axis=0) - bounds[..., :2].max(axis=0)
    is_part = shared_box.clip(min=0).prod(axis=1) >= least
    shared = shapely.area(shapely.intersection(*polygons[pairs[:, is_part]]))
    is_part[is_part] = shared >= least[is_part]
    return smaller, is_part


def _shared_lengths(edges: Edges, pairs: Indices, to_ground: Floats, reach: float) -> Floats:
    """Metres of wall between each of (2, n) pairs of owners."""
    pair, own, other = _edges_to_compare(edges, pairs, reach)
    # As complex numbers, which makes turning a product.
    to_metres = [1, 1j] @ to_ground[pairs[0]]
    lengths = np.zeros(pairs.shape[1])
    for at in range(0, len(pair), _EDGE_PAIRS_AT_ONCE):
        some = slice(at, at + _EDGE_PAIRS_AT_ONCE)
        origin, matrix = edges.start[own[some]], to_metres[pair[some]]
        wall, start, end = (
            np.einsum("nj,nj->n", matrix, points - origin)
            for points in (edges.end[own[some]], edges.start[other[some]], edges.end[other[some]])
        )
        turn = wall.conj() / abs(wall)  # lays the wall along the x axis
        alongside = _length_alongside(abs(wall), start * turn, end * turn)
        lengths += np.bincount(pair[some], alongside, len(lengths))
    return lengths


def _edges_to_compare(edges: Edges, pairs: Indices, reach: float) -> Indices:
    """(3, n): a pair, an edge of its first owner, and one of its second that may be in `reach`."""
    bounds = np.searchsorted(edges.owner, [pairs, pairs + 1])
    (own_first, other_first), (own_count, other_count) = bounds[0], bounds[1] - bounds[0]
    is_simple = own_count * other_count <= _FEW_EDGE_PAIRS
    pair, rank = ranks_within(own_count * other_count * is_simple)
    own, other = np.divmod(rank, other_count[pair])
    found = [np.stack([pair, own_first[pair] + own, other_first[pair] + other])]

    def boxes(first: int, count: int, margin: float) -> Polygons:
        ends = edges.start[first : first + count], edges.end[first : first + count]
        return shapely.box(*(np.minimum(*ends) - margin).T, *(np.maximum(*ends) + margin).T)

    trees: dict[int, shapely.STRtree] = {}
    for one in np.flatnonzero(~is_simple).tolist():
        # The owner with more edges is indexed, once, however many neighbours it has.
        few, many = sorted(range(2), key=lambda side: bounds[1, side, one] - bounds[0, side, one])
        (few_first, many_first), (few_end, many_end) = bounds[:, [few, many], one]
        if many_first not in trees:
            trees[many_first] = shapely.STRtree(boxes(many_first, many_end - many_first, 0))
        near = trees[many_first].query(boxes(few_first, few_end - few_first, reach))
        near += np.array([[few_first], [many_first]])
        found.append(np.vstack([np.full(near.shape[1], one), near[[few, many]]]))
    return np.hstack(found)


def _length_alongside(
    length: Floats, start: NDArray[np.complex128], end: NDArray[np.complex128]
) -> Floats:
    """How far the edges from `start` to `end` run beside the x axis between 0 and `length`."""
    x0, y0, x1, y1 = start.real, start.imag, end.real, end.imag
    near, far = x0.clip(0, length), x1.clip(0, length)
    slope = (y1 - y0) / np.where(x1 == x0, 1, x1 - x0)
    gap = np.maximum(abs(y0 + slope * (near - x0)), abs(y0 + slope * (far - x0)))
    return abs(far - near) * (gap <= np.where(x1 < x0, WALL_GAP, NESTED_GAP))
