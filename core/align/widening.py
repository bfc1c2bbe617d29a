"""Searching further than the window, for the few groups that need it."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..geometry import ranks_within
from . import gaussians
from .cues import score
from .lean import tall_spread
from .outlines import Floats, Indices
from .searcher import Matches, Searcher

WIDE_RADIUS = 48.0  # metres
_WIDE_PEAKS = 7  # that take the place of near ones, where the search was widened
_SMALLEST_TALL = 40.0  # square metres; nothing smaller is searched for widely
_GOOD_SCORE = 7.0  # a group with such a peak close to the expected offset has its roof
TRIED_FIRST = 3  # groups of a district, the largest; the rest are widened if one of these gains
_CLEAR_GAIN = 4.0  # in score
_LAG = 2.0  # in score, behind the district's mean
_FURTHER, _FURTHER_PEAKS = 1.8, 2  # windows, and peaks, for a group that lags so


class Widening:
    """Adds far peaks to `matches` for groups whose best peak within the window is in doubt."""

    def __init__(
        self,
        matches: Matches,
        searcher: Searcher,
        middles: Floats,
        seconds: Floats,
        districts: Indices,
    ) -> None:
        self._matches, self._searcher = matches, searcher
        self._middles, self._districts = middles, districts
        self._merit = matches.merit(searcher.tensor(middles), searcher.tensor(seconds))
        top, best = self._merit.max(1)
        self._lean = _lean_of_districts(
            matches.offsets[torch.arange(len(best)), best], top, districts
        )
        self._best = top.cpu().numpy()
        self._waiting = np.isfinite(self._best)  # seen, and not yet widened

    def for_tall_buildings(self) -> None:
        """Along the lean. That is costly, so each district's largest poor fits are tried first."""
        areas, districts = self._searcher.areas, self._districts
        poor = np.flatnonzero(
            self._waiting & (self._best < _GOOD_SCORE) & (areas >= _SMALLEST_TALL)
        )
        poor = poor[np.lexsort([-areas[poor].round(3), districts[poor]])]
        _, rank = ranks_within(np.bincount(districts[poor]))
        if not len(tried := np.sort(poor[rank < TRIED_FIRST])):
            return
        gained = tried[self._gains(tried, self._widen(tried, self._lean, WIDE_RADIUS, _WIDE_PEAKS))]
        followers = poor[(rank >= TRIED_FIRST) & np.isin(districts[poor], districts[gained])]
        if len(followers):
            self._widen(np.sort(followers), self._lean, WIDE_RADIUS, _WIDE_PEAKS)

    def for_laggards(self) -> None:
        """Those that fit worse than their district may have their roof just outside the window."""
        is_seen, districts = np.isfinite(self._best), self._districts
        seen = np.bincount(districts, is_seen).clip(min=1)
        usual = np.bincount(districts, np.where(is_seen, self._best, 0)) / seen
        lagging = np.flatnonzero(self._waiting & (self._best < usual[districts] - _LAG))
        if len(lagging):
            radius = _FURTHER * self._searcher.window
            any_way = gaussians.widened(0 * self._lean, radius**2)
            self._widen(lagging, any_way, radius, _FURTHER_PEAKS)

    def _widen(self, groups: Indices, along: Tensor, radius: float, count: int) -> Matches:
        far = self._searcher.wide(groups, self._middles[groups], along[:, groups], radius, count)
        self._matches.replace_worst(groups, self._merit[groups], far)
        self._waiting[groups] = False
        return far

    def _gains(self, groups: Indices, far: Matches) -> NDArray[np.bool_]:
        """Whether each has a far peak along the lean that is clearly better than its near ones."""
        middles = self._searcher.tensor(self._middles[groups].T)
        stray = far.offsets.permute(2, 0, 1) - middles[..., None]
        cost = gaussians.mahalanobis_squared(self._lean[:, groups, None], stray) / 2
        needed = np.maximum(self._best[groups] + _CLEAR_GAIN, _GOOD_SCORE)
        return (score(far.cues) - cost).amax(1).cpu().numpy() > needed


def _lean_of_districts(offsets: Tensor, merit: Tensor, districts: Indices) -> Tensor:
    """(3, groups) as `tall_spread` gives, from the (groups, 2) best offsets of the good fits."""
    district = torch.as_tensor(districts, device=offsets.device)
    weights = (merit - _GOOD_SCORE).sigmoid() + 1e-6
    terms = weights * torch.cat(
        [torch.ones_like(merit)[None], offsets.T, gaussians.outer(offsets.T)]
    )
    sums = terms.new_zeros(6, districts[-1] + 1).index_add_(1, district, terms)
    mean, second = sums[1:3] / sums[0], sums[3:] / sums[0]
    return tall_spread(mean, second - gaussians.outer(mean))[:, district]
