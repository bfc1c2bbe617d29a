"""Which footprints share a wall, and so must move as one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import shapely

from ..api.align import Join
from ..engine.job import Job
from .outlines import Edges, clusters, polygons_of

WALL_GAP = 0.1  # metres of sliver or overlap allowed between two footprints' facing edges
NESTED_GAP = 0.01  # the same for a footprint inside another, which is more often chance
SHORTEST_WALL = 0.5  # metres; anything less is a touching corner
STRIP = 20_000  # polygons
_EDGE_PAIRS_AT_ONCE = 30_000


def join(polygons: np.ndarray, to_ground: np.ndarray) -> np.ndarray:
    """A group number for each polygon. `to_ground` is (n, 2, 2), from its CRS to metres."""
    return clusters(_walls(polygons, to_ground), len(polygons))


def join_in_strips(request: Join, job: Job) -> np.ndarray:
    """The same, with only a strip of the polygons in memory at a time."""
    south, north = request.bounds[:, 1], request.bounds[:, 3]
    order, reach = np.argsort(north, kind="stable"), _reach(request.to_ground)

    def walls_from(first: int) -> np.ndarray:
        job.check()
        own, rest = np.split(order[first:], [STRIP])
        rows = np.concatenate([own, rest[south[rest] <= north[own[-1]] + reach]])
        return rows[_walls(polygons_of(request.shapes[rows]), request.to_ground[rows])]

    with ThreadPoolExecutor(2) as threads:
        links = np.hstack(list(threads.map(walls_from, range(0, len(order), STRIP))))
    return clusters(links, len(order))


def _reach(to_ground: np.ndarray) -> float:
    return WALL_GAP / np.linalg.norm(to_ground, axis=1).min()


def _walls(polygons: np.ndarray, to_ground: np.ndarray) -> np.ndarray:
    """The (2, n) pairs that share one."""
    pairs = shapely.STRtree(polygons).query(polygons, "dwithin", _reach(to_ground))
    pairs = pairs[:, pairs[0] < pairs[1]]
    if not pairs.size:
        return pairs
    involved, places = np.unique(pairs, return_inverse=True)
    first, second = places.reshape(2, -1)
    lengths = _shared_lengths(Edges.of(polygons[involved]), first, second, to_ground[involved])
    return pairs[:, lengths >= SHORTEST_WALL]


def _shared_lengths(
    edges: Edges, first: np.ndarray, second: np.ndarray, to_ground: np.ndarray
) -> np.ndarray:
    """Metres of wall between each pair of owners, comparing every edge with every other."""
    counts = np.bincount(edges.owner)
    starts = np.cumsum(counts) - counts
    origins = edges.start[starts]

    def metres(displacements: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """As complex numbers, which makes turning them a product."""
        return np.einsum("nj,nj->n", ([1, 1j] @ to_ground)[owners], displacements)

    start, end = (metres(p - origins[edges.owner], edges.owner) for p in (edges.start, edges.end))
    apart = metres(origins[second] - origins[first], first)
    lengths = abs(end - start)
    turn = (end - start).conj() / lengths  # lays an edge along the x axis
    ends = np.cumsum(counts[first] * counts[second])
    shared = np.zeros(len(first))
    for begin in range(0, ends[-1], _EDGE_PAIRS_AT_ONCE):
        serial = np.arange(begin, min(begin + _EDGE_PAIRS_AT_ONCE, ends[-1]))
        pair = np.searchsorted(ends, serial, side="right")
        own, other = np.divmod(ends[pair] - 1 - serial, counts[second[pair]])
        own, other = own + starts[first[pair]], other + starts[second[pair]]
        origin = apart[pair] - start[own]
        beside = ((point[other] + origin) * turn[own] for point in (start, end))
        shared[pair[0] : pair[-1] + 1] += np.bincount(
            pair - pair[0], _length_alongside(lengths[own], *beside)
        )
    return shared


def _length_alongside(length: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """How far the edges from `start` to `end` run beside the x axis between 0 and `length`."""
    x0, y0, x1, y1 = start.real, start.imag, end.real, end.imag
    near, far = x0.clip(0, length), x1.clip(0, length)
    slope = (y1 - y0) / np.where(x1 == x0, 1, x1 - x0)
    gap = np.maximum(abs(y0 + slope * (near - x0)), abs(y0 + slope * (far - x0)))
    return abs(far - near) * (gap <= np.where(x1 < x0, WALL_GAP, NESTED_GAP))
