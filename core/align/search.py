"""The evidence of `auto`: a survey of each district, then a search for each group around it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..api.align import FULL_FIT, Evidence, Measure, Measurement, Search
from ..engine.job import Job
from ..geometry import ranks_within
from . import gaussians
from .cues import measure_cues, score
from .edge_maps import edge_maps, poolings
from .lean import tall_spread
from .outlined import OutlinedImage
from .outlines import Floats, Indices
from .peaks import Peaks, Preference, find_peaks
from .survey import survey

PEAKS = 12  # that are judged, each against the others
_KEPT_PEAKS = 8  # of those, for the prior to choose from
_NEAR_DEVIATION = 0.9  # of the window: peaks further from its middle must be higher to be kept
_WELL_WITHIN = 7.0  # metres from the middle of the window
_SECOND_PEAKS = 4  # of PEAKS, beside a seam
_WIDE_RADIUS = 48.0  # metres
_WIDE_PEAKS = 7  # of PEAKS, where the search was widened
_SMALLEST_TALL = 40.0  # square metres; nothing smaller is searched for widely
_GOOD_SCORE = 7.0  # a group with such a peak close to the expected offset has its roof
_CLOSE = 3.0  # metres, the deviation of "close"
TRIED_FIRST = 3  # groups of a district, the largest; the rest are widened if one of these gains
_CLEAR_GAIN = 4.0  # in score
_LAG = 2.0  # in score, behind the district's mean
_FURTHER, _FURTHER_PEAKS = 1.8, 2  # windows, and of PEAKS, for a group that lags so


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


def measure(request: Measure, job: Job) -> Measurement:
    return measure_with_cues(request, job)[0]


@torch.inference_mode()
def measure_with_cues(request: Measure, job: Job) -> tuple[Measurement, Tensor]:
    """Also the (groups, peaks, cues) from which the scores came, for fitting their weights."""
    outlined = OutlinedImage.of(request)
    searcher = Searcher(outlined, request.search, job)
    surveyed = survey(outlined, searcher.maps, request.districts, request.search.reach, job)
    expected = np.where(np.isnan(request.expected), surveyed.searched, request.expected)
    middles = expected[request.districts].astype(float)
    matches = searcher.near(np.arange(len(middles)), middles, PEAKS)
    seconds = surveyed.second[request.districts].astype(float)
    if request.search.window < _WIDE_RADIUS <= request.search.reach:
        _search_beyond_seams(matches, searcher, middles, seconds)
        _widen_poor_fits(matches, searcher, middles, seconds, request.districts)
    merit = matches.merit(searcher.tensor(middles), searcher.tensor(seconds))
    matches = matches.best(merit, _KEPT_PEAKS)

    scores = score(matches.cues)
    seen = scores.isfinite().any(1).cpu().numpy() & outlined.covered(searcher.in_pixels(middles))
    offsets, spreads, halved = (
        part.half().cpu().numpy() for part in (matches.offsets, matches.spreads, scores)
    )
    evidence = Evidence(
        offsets, spreads, halved, (FULL_FIT * matches.fits).byte().cpu().numpy(), seen
    )
    return Measurement(evidence, replace(surveyed, searched=expected)), matches.cues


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


def _search_beyond_seams(
    matches: Matches, searcher: Searcher, middles: Floats, seconds: Floats
) -> None:
    """Add peaks around the (groups, 2) second offsets, where the window did not hold those."""
    groups = np.flatnonzero(np.hypot(*(seconds - middles).T) > _WELL_WITHIN)
    if len(groups):
        others = searcher.near(groups, seconds[groups], _SECOND_PEAKS, middles[groups])
        merit = matches.merit(searcher.tensor(middles), searcher.tensor(seconds))
        matches.replace_worst(groups, merit[groups], others)


def _widen_poor_fits(
    matches: Matches, searcher: Searcher, middles: Floats, seconds: Floats, districts: Indices
) -> None:
    """Add far peaks for groups that may be tall. That is costly, so a few are tried first.

    Others that fit worse than their district does may have their roof just outside the window.
    """
    merit = matches.merit(searcher.tensor(middles), searcher.tensor(seconds))
    top, best = merit.max(1)
    lean = _lean_of_districts(matches.offsets[torch.arange(len(best)), best], top, districts)
    own = top.cpu().numpy()
    is_seen = np.isfinite(own)
    poor = np.flatnonzero(is_seen & (own < _GOOD_SCORE) & (searcher.areas >= _SMALLEST_TALL))
    poor = poor[np.lexsort([-searcher.areas[poor].round(3), districts[poor]])]
    _, rank = ranks_within(np.bincount(districts[poor]))

    def widen(groups: Indices, along: Tensor, radius: float, count: int) -> Indices:
        """Returns those that gain."""
        if not len(groups):
            return groups
        far = searcher.wide(groups, middles[groups], along[:, groups], radius, count)
        matches.replace_worst(groups, merit[groups], far)
        stray = far.offsets.permute(2, 0, 1) - searcher.tensor(middles[groups].T)[..., None]
        found = score(far.cues) - gaussians.mahalanobis_squared(along[:, groups, None], stray) / 2
        needed = np.maximum(own[groups] + _CLEAR_GAIN, _GOOD_SCORE)
        return groups[found.amax(1).cpu().numpy() > needed]

    tried = np.sort(poor[rank < TRIED_FIRST])
    gained = widen(tried, lean, _WIDE_RADIUS, _WIDE_PEAKS)
    followers = np.sort(poor[(rank >= TRIED_FIRST) & np.isin(districts[poor], districts[gained])])
    widen(followers, lean, _WIDE_RADIUS, _WIDE_PEAKS)

    seen = np.bincount(districts, is_seen).clip(min=1)
    usual = (np.bincount(districts, np.where(is_seen, own, 0)) / seen)[districts]
    lagging = np.setdiff1d(np.flatnonzero(is_seen & (own < usual - _LAG)), [*tried, *followers])
    radius = _FURTHER * searcher.window
    widen(lagging, gaussians.widened(0 * lean, radius**2), radius, _FURTHER_PEAKS)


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
