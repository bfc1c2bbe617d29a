"""Making sure that no footprints overlap that did not before."""

import numpy as np
import shapely

from .crowding import Site
from .outlines import centres, clusters

PUSHES = 20
_MERGES = 20
_HARMLESS = 0.02  # share of the smaller building


def within(offsets: np.ndarray, limit: float) -> np.ndarray:
    return offsets * (limit / np.hypot(*offsets.T).clip(min=limit))[:, None]


def separate(site: Site, offsets: np.ndarray, give: np.ndarray, limit: float) -> np.ndarray:
    """Push overlapping groups apart in proportion to their (groups,) `give`; 0 holds one in place.

    Groups that stay wedged take one offset between them, since at equal offsets they were apart.
    """
    moved = site.moved(np.arange(len(site.groups)), offsets)
    tree, initial = shapely.STRtree(moved), offsets
    metres_per_unit = np.linalg.norm(site.to_ground, axis=1).min()
    changed, wedged = np.ones(len(moved), bool), np.zeros((2, 0), int)
    for attempt in range(PUSHES + _MERGES):
        rows = np.flatnonzero(changed)
        # The tree is of the first positions, so look as far around as anything has drifted.
        drift = np.hypot(*(offsets - initial).T).max() / metres_per_unit
        around = shapely.bounds(moved[rows]) + drift * np.array([-1, -1, 1, 1])
        own, other = tree.query(shapely.box(*around.T) if drift else moved[rows])
        pairs = np.stack([rows[own], other])
        first, second = site.groups[pairs]
        wanted = (first != second) & (give[first] + give[second] > 0)
        pairs, overlaps = _new_overlaps(
            site, moved, pairs[:, wanted & (~changed[other] | (first < second))]
        )
        if not len(overlaps):
            break
        first, second = site.groups[pairs]
        if attempt < PUSHES:
            push = _way_out(overlaps, moved[pairs[0]], site.to_ground[first])
            share = (give[first] / (give[first] + give[second]))[:, None]
            better = offsets.copy()
            np.add.at(better, first, push * share)
            np.add.at(better, second, push * (share - 1))
        else:
            wedged = np.hstack([wedged, [first, second]])
            better = _shared(offsets, wedged, give)
        better = np.where(give[:, None] > 0, within(better, limit), offsets)
        changed = (better != offsets).any(axis=1)[site.groups]
        offsets = better
        moved[changed] = site.moved(np.flatnonzero(changed), offsets)
        changed[pairs[0]] = True  # pushes may have cancelled out
    return offsets


def _shared(offsets: np.ndarray, links: np.ndarray, give: np.ndarray) -> np.ndarray:
    """Each cluster of linked groups at its mean offset, in which the firmest count most."""
    cluster = clusters(links, len(offsets))
    weights = 1 / (give + 1e-9)
    sums = np.column_stack([np.bincount(cluster, weights * axis) for axis in offsets.T])
    means = (sums / np.bincount(cluster, weights)[:, None])[cluster]
    return np.where((np.bincount(cluster)[cluster] > 1)[:, None], means, offsets)


def _new_overlaps(
    site: Site, moved: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pairs = pairs[:, shapely.intersects(*moved[pairs])]
    harmless = _HARMLESS * shapely.area(site.polygons[pairs]).min(axis=0, initial=np.inf)
    before = site.polygons[pairs]
    met = shapely.intersects(*before)
    met[met] = shapely.area(shapely.intersection(*before[:, met])) > harmless[met]
    pairs, harmless = pairs[:, ~met], harmless[~met]
    overlaps = shapely.intersection(*moved[pairs])
    real = shapely.area(overlaps) > harmless
    return pairs[:, real], overlaps[real]


def _way_out(overlaps: np.ndarray, polygons: np.ndarray, to_ground: np.ndarray) -> np.ndarray:
    """The metres that take each polygon out of its overlap, across the overlap's thin side."""
    points, owner = shapely.get_coordinates(overlaps, return_index=True)
    middles = centres(overlaps)
    local = np.einsum("nij,nj->ni", to_ground[owner], points - middles[owner]) @ [1, 1j]
    doubled = local**2
    lengthwise = np.angle(np.bincount(owner, doubled.real) + 1j * np.bincount(owner, doubled.imag))
    across = 1j * np.exp(0.5j * lengthwise)
    depth, first = (local / across[owner]).real, np.flatnonzero(np.diff(owner, prepend=-1))
    thickness = np.maximum.reduceat(depth, first) - np.minimum.reduceat(depth, first)
    inwards = np.einsum("nij,nj->ni", to_ground, centres(polygons) - middles) @ [1, 1j]
    push = across * thickness * np.where((inwards / across).real < 0, -1, 1)
    return np.column_stack([push.real, push.imag])
