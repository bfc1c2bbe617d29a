"""Two buildings seldom have the same roof."""

import numpy as np
import shapely
import torch
from torch import Tensor

from ..geometry import ranks_within
from .outlines import Floats, Indices
from .rectangles import Rectangles

_REACH = 4.0  # metres apart at which two placed footprints may still compete for a roof
_SLACK = 0.6  # metres of overlap that loose drawing and leaning roofs explain
# Log-odds against an overlap, per share of the smaller building that is covered and per its square.
_STEEPNESS, _CURVATURE = 1.5, 6.0
_SUREST = 0.997  # no neighbour is so certain that it rules a position out
_DUPLICATE = 0.9  # footprints that began with this IoU are one building drawn twice
_PAIRS_AT_ONCE = 16384


class Crowding:
    """The pairs of footprints that may compete, with tensors that have the pairs last.

    Each pair is there twice, so that either footprint is once the `own` and once the `other`.
    """

    def __init__(
        self,
        rectangles: Rectangles,
        usual: Floats,
        far: tuple[Indices, Floats],
        device: torch.device,
    ) -> None:
        """`usual` is (groups, 2) offsets; `far` is some groups, and (n, 2) others to expect too."""
        first, second = _competing(rectangles, usual, *far)
        swap = rectangles.areas[first] > rectangles.areas[second]
        small = rectangles[np.where(swap, second, first)]
        large = rectangles[np.where(swap, first, second)]
        # All is measured along the sides of the larger.
        gap = np.einsum("nij,nj->ni", large.axes @ large.to_ground, small.centres - large.centres)
        turned = large.axes @ small.axes.transpose(0, 2, 1) * small.half_sides[:, None]
        small_halves = np.linalg.norm(turned, axis=2)
        touching = large.half_sides + small_halves
        covered = ((touching - abs(gap)) / (2 * small_halves)).clip(0, 1).prod(axis=1)
        kept = covered * small.areas < _DUPLICATE * large.areas

        def both_ways(values: Floats, sign: int = 1) -> Tensor:
            joined = np.concatenate([values[kept], sign * values[kept]]).astype(np.float32)
            return torch.as_tensor(joined, device=device).movedim(0, -1).contiguous()

        ends = np.stack([small.groups[kept], large.groups[kept]]).astype(np.int64)
        self._own, self._other = torch.as_tensor(np.hstack([ends, ends[::-1]]), device=device)
        self._axes, self._gap = both_ways(large.axes), both_ways(gap, -1)
        self._touching, self._width = both_ways(touching - _SLACK), both_ways(2 * small_halves)

    def vacancy(self, offsets: Tensor, likeliest: Tensor, certainty: Tensor) -> Tensor:
        """The (peaks, groups) chance that no other building has the roof at each offset.

        `offsets` is (2, peaks, groups). The others are at their (2, groups) `likeliest` offsets,
        with a (groups,) `certainty`.
        """
        log_free = offsets.new_zeros(offsets.shape[:0:-1])
        by_group = offsets.permute(2, 0, 1).contiguous()
        for start in range(0, len(self._own), _PAIRS_AT_ONCE):
            pairs = slice(start, start + _PAIRS_AT_ONCE)
            own, other = self._own[pairs], self._other[pairs]
            relative = by_group.index_select(0, own).permute(1, 2, 0).contiguous()
            covered = self._covered(relative.sub_(likeliest[:, None, other]), pairs)
            taken = 1 - (-covered * (_STEEPNESS + _CURVATURE * covered)).exp_()
            free = taken.mul_(-_SUREST * certainty[other]).add_(1)
            log_free.index_add_(0, own, free.log_().T.contiguous())
        return log_free.T.clamp(min=-30).exp()

    def lost_share(self, offsets: Tensor, certainty: Tensor) -> Tensor:
        """(groups,), the largest overlap at (2, groups) offsets with any group that is as sure."""
        relative = offsets[:, None, self._own] - offsets[:, None, self._other]
        yields = certainty[self._own] <= certainty[self._other]
        covered = self._covered(relative, slice(None))[0] * yields * certainty[self._other]
        return torch.zeros_like(certainty).scatter_reduce_(0, self._own, covered, "amax")

    def _covered(self, relative: Tensor, pairs: slice) -> Tensor:
        """The (peaks, pairs) share of the smaller, for (2, peaks, pairs) moves of the own."""
        (x, y), axes = relative, self._axes[:, :, None, pairs]
        distance = (axes[:, 0] * x + axes[:, 1] * y).add_(self._gap[:, None, pairs]).abs_()
        depth = (self._touching[:, None, pairs] - distance).div_(self._width[:, None, pairs])
        return depth.clamp_(0, 1)[0] * depth[1]


def _competing(
    rectangles: Rectangles, usual: Floats, far_groups: Indices, far_offsets: Floats
) -> tuple[Indices, Indices]:
    """Rows of different groups that come near each other at any of their offsets."""
    first_member = np.searchsorted(rectangles.groups, far_groups)
    which, rank = ranks_within(np.bincount(rectangles.groups)[far_groups])
    rows = np.concatenate([np.arange(len(rectangles)), first_member[which] + rank])
    placed = rectangles[rows]
    offsets = np.concatenate([usual[rectangles.groups], far_offsets[which]])
    to_crs = np.linalg.inv(placed.to_ground)
    middles = placed.centres + np.einsum("nij,nj->ni", to_crs, offsets)
    halves = np.einsum("nij,nkj,nk->nik", to_crs, placed.axes, placed.half_sides + _REACH / 2)
    extents = abs(halves).sum(axis=2)
    boxes = shapely.box(*(middles - extents).T, *(middles + extents).T)
    first, second = rows[shapely.STRtree(boxes).query(boxes)]
    distinct = rectangles.groups[first] < rectangles.groups[second]
    return np.divmod(np.unique(first[distinct] * len(rows) + second[distinct]), len(rows))
