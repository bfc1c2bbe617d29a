"""Two buildings cannot stand on the same ground."""

from dataclasses import dataclass

import numpy as np
import shapely
import torch
from torch import Tensor

from .outlines import Edges, cross, translated

_REACH = 6.0  # metres apart at which two footprints may still compete for a roof
_SLACK = 0.5  # metres of overlap that loose drawing explains
_STEEPNESS = 8.0  # per share of the smaller building that is covered
_NESTED = 0.95  # a footprint covered by this share is a part or a duplicate, and may stay so
_HARMLESS = 0.01  # share of the smaller building
_ROUNDS = 12


@dataclass(frozen=True)
class Site:
    """Polygons in the imagery's CRS, their groups, and each group's matrix from CRS to metres."""

    polygons: np.ndarray
    groups: np.ndarray
    to_ground: np.ndarray

    def pairs(self, polygons: np.ndarray, metres: float = 0) -> np.ndarray:
        """(2, n) indices of the polygons of different groups whose boxes come this near."""
        reach = metres / np.linalg.norm(self.to_ground, axis=1).min()
        boxes = shapely.box(*(shapely.bounds(polygons) + reach * np.array([-1, -1, 1, 1])).T)
        pairs = shapely.STRtree(polygons).query(boxes)
        return pairs[:, self.groups[pairs[0]] < self.groups[pairs[1]]]

    def moved(self, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        groups = self.groups[rows]
        shifts = np.linalg.solve(self.to_ground[groups], offsets[groups, :, None])[..., 0]
        return translated(self.polygons[rows], shifts)


class Boxes:
    """Each polygon as the turned rectangle of the same area, centre and proportions, in metres."""

    def __init__(self, site: Site) -> None:
        edges, metres = Edges.of(site.polygons), site.to_ground[site.groups]
        self.centres = shapely.get_coordinates(shapely.centroid(site.polygons))
        start, end = (
            np.einsum("nij,nj->ni", metres[edges.owner], ends - self.centres[edges.owner])
            for ends in (edges.start, edges.end)
        )
        along = (end - start) @ [1, 1j]
        lengths, twice_areas = abs(along), cross(start, end)
        self.area, self.perimeter = abs(edges.sums(twice_areas)) / 2, edges.sums(lengths)
        fourfold = along**4 / lengths**3
        bearing = np.arctan2(edges.sums(fourfold.imag), edges.sums(fourfold.real)) / 4
        cosine, sine = np.cos(bearing), np.sin(bearing)
        self.axes = np.array([[cosine, sine], [-sine, cosine]]).transpose(2, 0, 1)
        a, b = (np.einsum("nij,nj->in", self.axes[edges.owner], ends) for ends in (start, end))
        inertia = [abs(edges.sums(twice_areas * term)) for term in a * a + a * b + b * b]
        stretch = (inertia[0] / inertia[1]) ** 0.25
        self.half_sides = np.sqrt(self.area)[:, None] / 2 * np.column_stack([stretch, 1 / stretch])


class Crowding:
    """How likely a position is to be free, given where the neighbours probably are."""

    def __init__(self, site: Site, boxes: Boxes, device: torch.device) -> None:
        pairs = site.pairs(site.polygons, _REACH)
        small, large = np.where(boxes.area[pairs[0]] < boxes.area[pairs[1]], pairs, pairs[::-1])
        axes = boxes.axes[large]
        to_axes = axes @ site.to_ground[site.groups[large]]
        gap = np.einsum("nij,nj->ni", to_axes, boxes.centres[small] - boxes.centres[large])
        turned = axes @ boxes.axes[small].transpose(0, 2, 1) * boxes.half_sides[small, None]
        half = np.linalg.norm(turned, axis=2)
        touching = boxes.half_sides[large] + half
        covered = ((touching - abs(gap)) / (2 * half)).clip(0, 1).prod(axis=1)
        apart = np.flatnonzero(covered < _NESTED)

        def both_ways(values: np.ndarray, sign: int = 1) -> Tensor:
            joined = np.concatenate([values[apart], sign * values[apart]]).astype(np.float32)
            return torch.as_tensor(joined, device=device).movedim(0, -1).contiguous()

        ends = site.groups[np.stack([small, large])[:, apart]].astype(np.int64)
        self._own, self._other = torch.as_tensor(np.hstack([ends, ends[::-1]]), device=device)
        self._axes, self._gap = both_ways(axes), both_ways(gap, -1)
        self._touching, self._width = both_ways(touching - _SLACK), both_ways(2 * half)

    def vacancy(self, candidates: Tensor, likeliest: Tensor, certainty: Tensor) -> Tensor:
        """(peaks, groups) for (2, peaks, groups) offsets, given each group's likeliest offset."""
        log_free = candidates.new_zeros(candidates.shape[:0:-1])
        by_group = candidates.permute(2, 0, 1).contiguous()
        for start in range(0, len(self._own), 16384):
            pairs = slice(start, start + 16384)
            own, other = self._own[pairs], self._other[pairs]
            relative = by_group.index_select(0, own).permute(1, 2, 0).contiguous()
            x, y = relative.sub_(likeliest[:, None, other])
            axes = self._axes[:, :, None, pairs]
            distance = (axes[:, 0] * x + axes[:, 1] * y).add_(self._gap[:, None, pairs]).abs_()
            depth = (self._touching[:, None, pairs] - distance).div_(self._width[:, None, pairs])
            taken = 1 - (-_STEEPNESS * depth.clamp_(0, 1)[0] * depth[1]).exp_()
            free = taken.mul_(-0.97 * certainty[other]).add_(1)
            log_free.index_add_(0, own, free.log_().T.contiguous())
        return log_free.T.clamp(min=-30).exp()


def separate(site: Site, offsets: np.ndarray, give: np.ndarray) -> np.ndarray:
    """Offsets at which no polygons overlap that did not before.

    Groups are pushed apart in proportion to their (groups,) `give`; 0 holds one in place.
    """
    offsets = offsets.copy()
    moved = site.moved(np.arange(len(site.groups)), offsets)
    watched = site.pairs(moved, 2.0)
    watched = watched[:, give[site.groups[watched]].sum(axis=0) > 0]
    pairs = watched
    for attempt in range(_ROUNDS):
        pairs, overlaps = _new_overlaps(site, moved, pairs)
        if not len(overlaps):
            break
        first, second = site.groups[pairs]
        if attempt < _ROUNDS // 2:
            push = _way_out(overlaps, moved[pairs[0]], site.to_ground[first])
        else:  # wedged in; at equal offsets they were apart
            push = (offsets[second] - offsets[first]) / (_ROUNDS - attempt)
        share = (give[first] / (give[first] + give[second]))[:, None]
        change = np.zeros_like(offsets)
        np.add.at(change, first, push * share)
        np.add.at(change, second, push * (share - 1))
        offsets += change
        changed = change.any(axis=1)[site.groups]
        moved[changed] = site.moved(np.flatnonzero(changed), offsets)
        pairs = watched[:, changed[watched].any(axis=0)]
    return offsets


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
    middles, centres = (shapely.get_coordinates(shapely.centroid(s)) for s in (overlaps, polygons))
    local = np.einsum("nij,nj->ni", to_ground[owner], points - middles[owner]) @ [1, 1j]
    doubled = local**2
    lengthwise = np.angle(np.bincount(owner, doubled.real) + 1j * np.bincount(owner, doubled.imag))
    across = 1j * np.exp(0.5j * lengthwise)
    depth, first = (local / across[owner]).real, np.flatnonzero(np.diff(owner, prepend=-1))
    thickness = np.maximum.reduceat(depth, first) - np.minimum.reduceat(depth, first)
    inwards = np.einsum("nij,nj->ni", to_ground, centres - middles) @ [1, 1j]
    push = across * thickness * np.where((inwards / across).real < 0, -1, 1)
    return np.column_stack([push.real, push.imag])
