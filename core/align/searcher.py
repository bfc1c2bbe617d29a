"""Finding groups' peaks around given offsets, and what speaks for each."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..api.align import Search
from ..engine.job import Job
from . import gaussians
from .cues import measure_cues, score
from .edge_maps import edge_maps, poolings
from .outlined import OutlinedImage
from .outlines import Floats, Indices
from .peaks import Peaks, Preference, find_peaks

_NEAR_DEVIATION = 0.9  # of the window: peaks further from its middle must be higher to be kept
_CLOSE = 3.0  # metres, the deviation of "close"


@dataclass(frozen=True)
class Matches:
    """Peaks in metres from the original position, as (groups, peaks, ...) tensors."""

    offsets: Tensor
    spreads: Tensor
    cues: Tensor
    fits: Tensor

    def merit(self, middles: Tensor, seconds: Tensor) -> Tensor:
        """(groups, peaks): the score, less for peaks far from both (groups, 2) offsets."""
        away = torch.fmin(*((self.offsets - at[:, None]).norm(dim=-1) for at in (middles, seconds)))
        return score(self.cues) - (away / _CLOSE).square().log1p()

    def best(self, merit: Tensor, count: int) -> Matches:
        """Each group's peaks with the most `merit`."""
        best = merit.topk(count).indices
        rows = torch.arange(len(best), device=best.device)[:, None]
        return Matches(*(own[rows, best] for own in vars(self).values()))

    def replace_worst(self, groups: Indices, merit: Tensor, others: Matches) -> None:
        """Put `others` in the place of those peaks of `groups` that have the least `merit`."""
        worst = merit.topk(others.fits.shape[1], largest=False).indices
        rows = torch.as_tensor(groups, device=worst.device)[:, None]
        for own, new in zip(vars(self).values(), vars(others).values()):
            own[rows, worst] = new


class Searcher:
    """Finds groups' peaks around (groups, 2) `middles`, which are offsets in metres."""

    def __init__(self, outlined: OutlinedImage, search: Search, job: Job) -> None:
        self._outlined, self._search, self._job = outlined, search, job
        self._pixel, self.window = outlined.image.resolution, search.window
        self.maps = edge_maps(outlined.image, job.device)
        self.areas = outlined.edges.areas() * self._pixel**2

    def in_pixels(self, offsets: Floats, pooling: int = 1) -> Floats:
        """To the nearest whole pixel, so that outlines keep their place on the grid."""
        pixels = offsets @ np.linalg.inv(self._outlined.image.to_ground).T
        return pooling * np.round(pixels / pooling)

    def near(
        self, groups: Indices, middles: Floats, count: int, searched: Floats | None = None
    ) -> Matches:
        """Within the window, but not in one around the offsets that were `searched` before."""
        radius, to_ground = self.window / self._pixel, self._outlined.image.to_ground

        def prefer(owners: Indices, offsets: Tensor) -> Tensor:
            nearness = (offsets * offsets).sum(0) * (-0.5 / (_NEAR_DEVIATION * radius) ** 2)
            if searched is None:
                return nearness
            from_there = self.tensor((middles - searched)[owners].T)[..., None]
            away = (self.tensor(to_ground) @ offsets.float())[:, None] + from_there
            return nearness.where(torch.hypot(*away) > self.window, -torch.inf)

        return self._find(groups, middles, 1, radius, count, prefer)

    def wide(
        self, groups: Indices, middles: Floats, lean: Tensor, radius: float, count: int
    ) -> Matches:
        """From the window out to `radius` metres, on a coarser grid, along (3, groups) `lean`."""
        pooling = poolings(self._pixel)[0]
        # The patch ends a window beyond the reach.
        furthest = self._search.reach + self.window - radius
        lengths = np.hypot(*middles.T)[:, None]
        inwards = middles * furthest / lengths.clip(min=furthest)
        to_ground, off_centre = self._outlined.image.to_ground * pooling, (inwards - middles).T

        def prefer(owners: Indices, offsets: Tensor) -> Tensor:
            metres = self.tensor(to_ground) @ offsets.float()
            away = metres[:, None] + self.tensor(off_centre[:, owners, None])
            stray = gaussians.mahalanobis_squared(lean[:, owners, None], away).clamp_(max=12)
            return (-0.5 * stray).where(torch.hypot(*away) > self.window, -torch.inf)

        return self._find(groups, inwards, pooling, radius / (pooling * self._pixel), count, prefer)

    def tensor(self, values: Floats) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._job.device)

    def _find(
        self,
        groups: Indices,
        middles: Floats,
        pooling: int,
        radius: float,
        count: int,
        prefer: Preference,
    ) -> Matches:
        shifts = self.in_pixels(middles, pooling)
        edges = self._outlined.edges.of_owners(groups).moved(shifts)
        maps = self.maps.pooled[pooling]
        found = find_peaks(maps, edges.scaled(1 / pooling), radius, count, prefer, self._job)
        peaks = Peaks(
            found.offset * pooling,
            found.spread * pooling**2,
            found.breadth + 2 * math.log(pooling),
            found.height,
            found.prominence,
        )
        cues, fits = measure_cues(self.maps.traits, peaks, edges, self._pixel, self._job)
        to_ground = self._outlined.image.to_ground
        offsets = peaks.offset.permute(1, 2, 0) + self.tensor(shifts)[:, None]
        spreads = peaks.spread.permute(1, 2, 0) @ self.tensor(gaussians.on_covariances(to_ground)).T
        return Matches(offsets @ self.tensor(to_ground).T, spreads, cues, fits)
