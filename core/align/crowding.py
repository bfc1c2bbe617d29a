"""Two buildings cannot stand on the same ground."""

from dataclasses import dataclass

import numpy as np
import shapely
import torch
from torch import Tensor

from .outlines import Edges, centres, cross, translated

_REACH = 6.0  # metres apart at which two footprints may still compete for a roof
_SLACK = 0.8  # metres of overlap that loose drawing explains
_STEEPNESS = 8.0  # per share of the smaller building that is covered
_NESTED = 0.95  # a footprint covered by this share is a part or a duplicate, and may stay so


@dataclass(frozen=True)
class Site:
    """Polygons in the imagery's CRS, their groups, and each group's matrix from CRS to metres."""

    polygons: np.ndarray
    groups: np.ndarray
    to_ground: np.ndarray

    def moved(self, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        groups = self.groups[rows]
        shifts = np.linalg.solve(self.to_ground[groups], offsets[groups, :, None])[..., 0]
        return translated(self.polygons[rows], shifts)


class Boxes:
    """Each polygon as the turned rectangle of the same area, centre and proportions, in metres."""

    def __init__(self, site: Site) -> None:
        edges, metres = Edges.of(site.polygons), site.to_ground[site.groups]
        self.centres = centres(site.polygons)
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
        reach = _REACH / np.linalg.norm(site.to_ground, axis=1).min()
        around = shapely.bounds(site.polygons) + reach * np.array([-1, -1, 1, 1])
        pairs = shapely.STRtree(site.polygons).query(shapely.box(*around.T))
        pairs = pairs[:, site.groups[pairs[0]] < site.groups[pairs[1]]]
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
