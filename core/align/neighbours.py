"""Sums over each group's nearest neighbours."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from scipy.spatial import KDTree
from torch import Tensor

from .outlines import Floats

_COUNT = 24
_NEAR = 15.0  # metres beyond which weights fall with distance
_FALL = 0.75  # as this power of its square
_FURTHEST = 300.0  # metres
_VOTERS = 11
_AGREEMENT = 3.0  # metres between offsets that vote for each other
_SEAM = 6.0  # metres between the offsets on either side of a seam
_AT_ONCE = 4096


@dataclass(frozen=True)
class Neighbours:
    """`index` is (groups, count), nearest first; `close` and `even` are two weightings of it."""

    index: Tensor
    close: Tensor
    even: Tensor

    @classmethod
    def of(cls, positions: Floats, device: torch.device) -> Neighbours:
        tree = KDTree(positions)
        distance, index = tree.query(positions, _COUNT + 1, distance_upper_bound=_FURTHEST)
        distance = torch.as_tensor(distance[:, 1:], dtype=torch.float32, device=device)
        # Missing neighbours are infinitely far away, so any index will do for them.
        index = torch.as_tensor(index[:, 1:] % len(positions), dtype=torch.int32, device=device)
        even = distance.isfinite().float()
        close = (1 + (distance / _NEAR) ** 2) ** -_FALL
        close *= even.sum(1, keepdim=True) / close.sum(1, keepdim=True).clamp(min=1e-9)
        return cls(index, close, even)

    def sum(self, values: Tensor) -> Tensor:
        """Of (channels, groups) values, weighted by nearness, without the group's own."""
        return self._weighted(values.T.contiguous(), self.close).T

    def wide_sum(self, values: Tensor) -> Tensor:
        """Over the neighbours' neighbours, with a total weight of about twice their count."""
        once = self._weighted(values.T.contiguous(), self.even)
        twice = self._weighted(once, self.even)
        return twice.T * (2 / self.even.sum(1).clamp(min=1))

    def wide_mean(self, values: Tensor) -> Tensor:
        """Of (..., groups) values, with the group's own, so that it holds for one alone too."""
        channels = values.view(-1, values.shape[-1])
        sums = self.wide_sum(torch.cat([torch.ones_like(channels[:1]), channels]))
        return ((sums[1:] + 2 * channels) / (sums[0] + 2)).view(values.shape)

    def _weighted(self, table: Tensor, weights: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(
            self.index, table, mode="sum", per_sample_weights=weights
        )

    def split_at_seams(self, offsets: Tensor, trust: Tensor) -> tuple[Neighbours, Neighbours]:
        """Those whose local majority agrees with each group's own, and those beyond a seam."""
        own = torch.arange(len(trust), device=trust.device)[:, None]
        voters = torch.cat([own, self.index[:, :_VOTERS]], 1)
        reach = torch.cat([self.close[:, :1].clamp(min=1), self.close[:, :_VOTERS]], 1)
        majority = torch.cat(
            [
                _majority(offsets[:, some], trust[some] * weights)
                for some, weights in zip(voters.split(_AT_ONCE), reach.split(_AT_ONCE))
            ],
            1,
        )
        x, y = (axis[self.index] - axis[:, None] for axis in majority)
        same = 1 / (1 + ((x * x + y * y) / _SEAM**2) ** 3)
        beyond = replace(self, close=self.close * (1 - same))
        return Neighbours(self.index, self.close * same, self.even * same), beyond


def _majority(votes: Tensor, weights: Tensor) -> Tensor:
    """The centre of the densest cluster among (2, groups, voters) offsets."""
    x, y = (axis[:, None] - axis[..., None] for axis in votes)
    support = weights[:, None] / (1 + (x * x + y * y) / _AGREEMENT**2) ** 2
    backers = support[torch.arange(len(weights)), support.sum(-1).argmax(1)]
    return (votes * backers).sum(-1) / backers.sum(-1).clamp(min=1e-9)
