"""Letting neighbours inform each other.

Each group's offset is drawn from a local prior: a Gaussian around its neighbours' mean offset,
shaped like the scatter of offsets nearby, so long and thin under oblique imagery and tight under a
georeferencing error. It starts from the field, and expectation-maximisation fits it to the peaks.

Groups are the last axis of every tensor here, and components the first.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..api.align import FULL_FIT, Solve
from ..engine.job import Job
from . import gaussians
from .crowding import Crowding
from .lean import tall_spread
from .neighbours import Neighbours
from .rectangles import Rectangles

ROUNDS = 8
SEAM_ROUNDS = (3,)
CROWDING_ROUNDS = (3, 5, 7)
# Metres between an outline as drawn and the edges in the image: at a perfect fit, and at none.
_DRAWING_NOISE, _MISFIT_NOISE = 0.1, 0.8
_LONG_OUTLINE, _LENGTH_POWER = 60.0, 0.3  # metres; on longer ones, a difference of score says more
_HIGHEST_SCORE = 30.0
# The tail is a wider Gaussian around the same mean: its share, and how its spread is made.
_TAIL_SHARE, _TAIL_SCALE, _TAIL_VARIANCE = 0.18, 3.5, 0.8
_STRAY_SHARE = 0.01  # of groups that have nothing to do with their neighbours
_TALL_SHARE, _MOST_TALL = (
    0.1,
    0.6,
)  # of the large buildings: until the neighbours show more, at most
_LARGER = 3.0  # log-odds of being large, per log of a building's area over its neighbours'
_SECOND_SHARE = 0.3  # at first, of the groups of a district that a seam runs through
_FIELD_ERROR = 0.3  # of the search's window
_USUAL_VARIANCE = 4.0  # m2, the spread assumed before any neighbour is known
_LEAST_VARIANCE = 0.03
# Weights in the local prior, where a neighbour that is sure of its roof has 1.
_TAIL_WEIGHT, _USUAL_WEIGHT, _FIELD_WEIGHT, _TALL_WEIGHT = 0.2, 0.3, 0.05, 1.0
_CONTROL_WEIGHT, _GUIDE_WEIGHT = 4.0, 2.0
_FAR, _WORTH_PAIRING = 8.0, 1e-3  # metres from the prior's mean, and the chance of such a peak
_AT_ONCE = {"cpu": 4096, "cuda": 1 << 20}


class _PerGroup:
    def part(self, groups: slice) -> Self:
        return type(self)(*(tensor[..., groups] for tensor in vars(self).values()))


@dataclass(frozen=True)
class Candidates(_PerGroup):
    """Peaks in metres.

    Attributes:
        offset, spread: (2, peaks, groups) and (3, peaks, groups).
        likelihood: (peaks, groups), against there being no roof.
        vacancy: (peaks, groups), the chance that no other building has that roof.
    """

    offset: Tensor
    spread: Tensor
    likelihood: Tensor
    vacancy: Tensor


@dataclass(frozen=True)
class Prior(_PerGroup):
    """Means are (2, groups), covariances (3, groups) and shares (groups,).

    Attributes:
        rival, rival_share: beside a seam, the mean on its other side.
        tall_mean, tall_spread, tall_share: of the roofs that lean much further than the rest.
        vague: the covariance of a group about which nothing is known.
    """

    mean: Tensor
    spread: Tensor
    rival: Tensor
    rival_share: Tensor
    tall_mean: Tensor
    tall_spread: Tensor
    tall_share: Tensor
    vague: Tensor

    def components(self) -> list[tuple[Tensor, Tensor, Tensor | float]]:
        """Mean, covariance and share of the core, the tail, the tall, the rival and the strays."""
        tail = gaussians.widened(_TAIL_SCALE * self.spread, _TAIL_VARIANCE)
        own = (1 - self.rival_share) * (1 - self.tall_share)
        return [
            (self.mean, self.spread, own * (1 - _TAIL_SHARE)),
            (self.mean, tail, own * _TAIL_SHARE),
            (self.tall_mean, self.tall_spread, self.tall_share),
            (self.rival, gaussians.widened(self.spread, _TAIL_VARIANCE), self.rival_share),
            (self.mean, self.vague, _STRAY_SHARE),
        ]


@dataclass(frozen=True)
class Posterior:
    """Attributes:
    chance: (peaks, groups).
    offset: (2, peaks, groups), each peak once drawn towards the prior.
    absent: (groups,), the chance that none of them is its roof.
    """

    chance: Tensor
    offset: Tensor
    absent: Tensor
    candidates: Candidates
    prior: Prior
    crowding: Crowding


def infer(request: Solve, rectangles: Rectangles, neighbours: Neighbours, job: Job) -> Posterior:
    fixed = _groups_last(request.fixed, job)
    decided = fixed[0].isfinite()
    decisions = _CONTROL_WEIGHT * _moments(torch.ones_like(fixed[:1]), fixed[:, None])
    candidates = _candidates(request, rectangles, fixed, job)
    start, guide_weight = _first_prior(request, job)
    largeness = _largeness(rectangles, neighbours, job)
    prior, near, beyond, crowding = start, neighbours, None, None

    def in_parts(work: Callable[[Candidates, Prior], tuple[Tensor, ...]]) -> list[Tensor]:
        size = job.batch_size(_AT_ONCE[job.device.type])
        parts = [slice(first, first + size) for first in range(0, len(decided), size)]
        results = [work(candidates.part(part), prior.part(part)) for part in parts]
        return [torch.cat(pieces, -1) for pieces in zip(*results)]

    for round_ in range(ROUNDS):
        job.check()
        chance, usual, tall = in_parts(_expect)
        if round_ in SEAM_ROUNDS or round_ in CROWDING_ROUNDS:
            certainty, index = chance.max(0)
            likeliest = candidates.offset.gather(1, index.expand(2, 1, -1))[:, 0]
        if round_ in SEAM_ROUNDS:
            near, beyond = neighbours.split_at_seams(likeliest, certainty * (1 - tall[0]))
        if round_ in CROWDING_ROUNDS:
            crowding = crowding or _crowding(rectangles, candidates, chance, prior)
            vacancy = crowding.vacancy(candidates.offset, likeliest, certainty)
            candidates = replace(candidates, vacancy=vacancy)
        prior = _maximise(usual.where(~decided, decisions), near, beyond, start, guide_weight)
        prior = _with_tall(prior, tall, largeness, neighbours)
    chance, offset, absent = in_parts(_conclude)
    crowding = crowding or _crowding(rectangles, candidates, chance, prior)
    return Posterior(chance, offset, absent, candidates, prior, crowding)


def _groups_last(values: NDArray[np.generic], job: Job) -> Tensor:
    return torch.from_numpy(values.T.copy()).float().to(job.device)


def _candidates(request: Solve, rectangles: Rectangles, fixed: Tensor, job: Job) -> Candidates:
    evidence = request.evidence
    perimeters = np.bincount(rectangles.groups, 4 * rectangles.half_sides.sum(axis=1))
    significance = _groups_last((perimeters / _LONG_OUTLINE) ** _LENGTH_POWER, job)
    scores = _groups_last(evidence.scores, job)
    best = scores.amax(0).clamp(min=-_HIGHEST_SCORE)
    scores = best.clamp(max=_HIGHEST_SCORE) + (scores - best) * significance
    offsets, likelihood = _groups_last(evidence.offsets, job), scores.clamp(min=-40).exp()
    # A decision is one certain peak.
    decided = fixed[0].isfinite()
    offsets[:, 0, decided] = fixed[:, decided]
    likelihood[:, decided] = 0
    likelihood[0, decided] = 1e25
    misfit = 1 - _groups_last(evidence.fits, job) / FULL_FIT
    noise = _DRAWING_NOISE**2 + (_MISFIT_NOISE * misfit) ** 2
    spreads = gaussians.widened(_groups_last(evidence.spreads, job), noise)
    return Candidates(offsets, spreads, likelihood, torch.ones_like(likelihood))


def _first_prior(request: Solve, job: Job) -> tuple[Prior, Tensor]:
    """From the guide where that agrees with the field, and the guide's (groups,) weight."""
    field, window = _groups_last(request.field.offsets, job), request.search.window
    guide_mean, guide_spread = (_groups_last(part, job) for part in request.guide.columns())
    guided = torch.hypot(*(guide_mean - field)) < window
    zero = torch.zeros_like(field)
    rough = gaussians.widened(gaussians.outer(zero), (_FIELD_ERROR * window) ** 2)
    vague = gaussians.widened(gaussians.outer(zero), (window / 2) ** 2)
    mean, spread = guide_mean.where(guided, field), guide_spread.where(guided, rough)
    second = _groups_last(request.field.second, job)
    rival = second.nan_to_num(), _SECOND_SHARE * second[0].isfinite()
    return Prior(mean, spread, *rival, mean, vague, zero[0], vague), _GUIDE_WEIGHT * guided


def _crowding(
    rectangles: Rectangles, candidates: Candidates, chance: Tensor, prior: Prior
) -> Crowding:
    is_far = torch.hypot(*(candidates.offset - prior.mean[:, None])) > _FAR
    peak, group = (is_far & (chance > _WORTH_PAIRING)).nonzero().T
    far = group.cpu().numpy(), candidates.offset[:, peak, group].T.cpu().numpy()
    return Crowding(rectangles, prior.mean.T.cpu().numpy(), far, chance.device)


def _responsibilities(candidates: Candidates, prior: Prior) -> tuple[Tensor, Tensor]:
    """The (components, peaks, groups) posterior, and what is left of it for there being no roof."""
    densities = [
        share
        * gaussians.density(spread[:, None] + candidates.spread, candidates.offset - mean[:, None])
        for mean, spread, share in prior.components()
    ]
    joint = torch.stack(densities).mul_(candidates.likelihood * candidates.vacancy)
    absent = 1 / (1 + joint.sum((0, 1)))
    return joint.mul_(absent), absent


def _moments(weights: Tensor, offsets: Tensor) -> Tensor:
    """(6, groups): the sum of (peaks, groups) weights, and the weighted x, y, xx, xy and yy."""
    (x, y), (weighted_x, weighted_y) = offsets, weights * offsets
    terms = (weights, weighted_x, weighted_y, weighted_x * x, weighted_x * y, weighted_y * y)
    return torch.stack([term.sum(0) for term in terms])


def _expect(candidates: Candidates, prior: Prior) -> tuple[Tensor, Tensor, Tensor]:
    """Each peak's chance, the moments of the usual offsets, and the tall ones' about the mean."""
    joint, _ = _responsibilities(candidates, prior)
    core, tail, tall, rival, _ = joint
    usual = _moments(core + rival + _TAIL_WEIGHT * tail, candidates.offset)
    away = candidates.offset - prior.mean[:, None]
    return joint.sum(0), usual, _moments(tall * (torch.hypot(*away) > _FAR), away)


def _maximise(
    moments: Tensor, near: Neighbours, beyond: Neighbours | None, start: Prior, guide_weight: Tensor
) -> Prior:
    weight, first, second = moments[:1], moments[1:3], moments[3:]
    around = near.sum(moments[:3])
    support = around[0] + guide_weight
    mean = (around[1:] + (guide_weight + _FIELD_WEIGHT) * start.mean) / (support + _FIELD_WEIGHT)

    # Residuals are from the neighbours' mean, so they include that mean's own error.
    own = first / weight.clamp(min=1e-9)
    scatter = second - weight * (gaussians.outer(own) - gaussians.outer(own - mean))
    pooled = near.wide_sum(torch.cat([weight, scatter]))
    spread = gaussians.widened(
        pooled[1:] + guide_weight * start.spread, _USUAL_WEIGHT * _USUAL_VARIANCE
    )
    spread = gaussians.widened(spread / (pooled[0] + guide_weight + _USUAL_WEIGHT), _LEAST_VARIANCE)
    alone = 1 / (1 + (4 * support) ** 2)  # half, with a quarter of a neighbour
    prior = replace(start, mean=mean, spread=spread + alone * (start.spread - spread))
    if beyond is None:
        return replace(prior, rival_share=start.rival_share * _STRAY_SHARE)
    across = beyond.sum(moments[:3])
    rival = across[1:] / (across[0] + 1e-3)
    return replace(prior, rival=rival, rival_share=across[0] / (across[0] + support + 1))


def _with_tall(prior: Prior, moments: Tensor, largeness: Tensor, neighbours: Neighbours) -> Prior:
    """Tall buildings nearby make another likelier, and show the line along which they lean."""
    pooled = neighbours.wide_sum(torch.cat([largeness[None], moments]))
    room, weight = pooled[0], pooled[1]
    assumed = _TALL_WEIGHT * tall_spread(neighbours.wide_mean(prior.mean), prior.spread)
    lean = pooled[2:4] / (weight + _TALL_WEIGHT)
    spread = (pooled[4:] + assumed) / (weight + _TALL_WEIGHT) - gaussians.outer(lean)
    share = largeness * (_TALL_SHARE + weight / (room + _TALL_WEIGHT)).clamp(max=_MOST_TALL)
    return replace(prior, tall_mean=prior.mean + lean, tall_spread=spread, tall_share=share)


def _largeness(rectangles: Rectangles, neighbours: Neighbours, job: Job) -> Tensor:
    """(groups,) from 0 to 1. A tall building is seldom one of the smaller ones around."""
    size = _groups_last(np.log(np.bincount(rectangles.groups, rectangles.areas)), job)
    return torch.sigmoid(_LARGER * (size - neighbours.wide_mean(size)))


def _conclude(candidates: Candidates, prior: Prior) -> tuple[Tensor, Tensor, Tensor]:
    joint, absent = _responsibilities(candidates, prior)
    chance = joint.sum(0)
    pull = torch.zeros_like(candidates.offset)
    for share, (mean, spread, _) in zip(joint, prior.components()):
        total, away = spread[:, None] + candidates.spread, candidates.offset - mean[:, None]
        pull += share * gaussians.times(candidates.spread, gaussians.solved(total, away))
    return chance, candidates.offset - pull / chance.clamp(min=1e-30), absent
