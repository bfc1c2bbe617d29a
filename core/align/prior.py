"""Letting neighbours inform each other.

Each group's offset is drawn from a local prior: a Gaussian around its neighbours' mean offset,
shaped like the scatter of offsets nearby, so long and thin under oblique imagery and tight under a
georeferencing error. Expectation-maximisation fits that prior to the peaks themselves.

Groups are the last axis of every tensor here, and components the first.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from ..api.align import Solve
from ..engine.job import Job
from . import gaussians
from .crowding import Crowding
from .neighbours import Neighbours

ROUNDS = 14
SEAM_ROUNDS = (3, 6)
CROWDING_ROUNDS = (6, 9, 12)
_PRUNING_ROUND, _KEPT_PEAKS = 2, 10
_DRAWING_NOISE = 0.15**2  # m2, between an outline as drawn and the edges in the image
_TAIL_SHARE, _TAIL_SCALE, _TAIL_VARIANCE, _TAIL_VOICE = 0.2, 3.0, 1.0, 0.35
_STRAY_SHARE = 0.01  # of groups that have nothing to do with their neighbours
_USUAL_VARIANCE, _USUAL_VOICE = 4.0, 0.3  # the spread assumed before any neighbour is heard
_LEAST_VARIANCE = 0.02
_CONTROL_VOICE, _GUIDE_VOICE = 4.0, 2.0  # in neighbours
_AT_ONCE = {"cpu": 4096, "cuda": 1 << 20}


class _PerGroup:
    def part(self, groups: slice) -> Self:
        return type(self)(*(tensor[..., groups] for tensor in vars(self).values()))


@dataclass(frozen=True)
class Candidates(_PerGroup):
    """Peaks in metres; `vacancy` is the chance that no other building stands there."""

    offset: Tensor
    spread: Tensor
    likelihood: Tensor
    vacancy: Tensor
    weakest_side: Tensor

    def best(self, weights: Tensor, count: int) -> Candidates:
        index = weights.topk(min(count, len(weights)), dim=0).indices
        columns = vars(self).values()
        return Candidates(*(c.gather(-2, index.expand(*c.shape[:-2], -1, -1)) for c in columns))


@dataclass(frozen=True)
class Prior(_PerGroup):
    """Beside a seam, the share `rival_share` of the prior lies around `rival`, the other side."""

    mean: Tensor
    spread: Tensor
    rival: Tensor
    rival_share: Tensor
    vague: Tensor  # the spread of a group about which nothing is known

    def components(self) -> list[tuple[Tensor, Tensor, Tensor | float]]:
        """Mean, covariance and share of the core, the tail, the rival and the strays."""
        tail = gaussians.widened(_TAIL_SCALE * self.spread, _TAIL_VARIANCE)
        own = 1 - self.rival_share
        return [
            (self.mean, self.spread, own * (1 - _TAIL_SHARE)),
            (self.mean, tail, own * _TAIL_SHARE),
            (self.rival, gaussians.widened(self.spread, _TAIL_VARIANCE), self.rival_share),
            (self.mean, self.vague, _STRAY_SHARE),
        ]


@dataclass(frozen=True)
class Posterior:
    """Each peak's chance, its offset once drawn towards the prior, and the chance of no roof."""

    chance: Tensor
    offset: Tensor
    absent: Tensor
    candidates: Candidates
    prior: Prior


def infer(request: Solve, neighbours: Neighbours, crowding: Crowding, job: Job) -> Posterior:
    def tensor(values: Any) -> Tensor:
        return torch.from_numpy(values.T.copy()).float().to(job.device)

    evidence, fixed = request.evidence, tensor(request.fixed)
    guide = tensor(request.guide.mean), tensor(request.guide.spread)
    scores = tensor(evidence.scores)
    candidates = Candidates(
        tensor(evidence.offsets),
        gaussians.widened(tensor(evidence.spreads), _DRAWING_NOISE),
        scores.clamp(max=30).exp(),
        torch.ones_like(scores),
        tensor(evidence.weakest_side),
    )
    decided = fixed[0].isfinite()
    # A decision is one certain peak.
    candidates.offset[:, 0, decided] = fixed[:, decided]
    candidates.likelihood[:, decided] = 0
    candidates.likelihood[0, decided] = 1e20

    zero = torch.zeros_like(fixed)
    vague = gaussians.widened(gaussians.outer(zero), (request.search.max_shift / 2) ** 2 + 1)
    guided = guide[0][0].isfinite()
    mean, spread = torch.where(guided, guide[0], zero), torch.where(guided, guide[1], vague)
    start = prior = Prior(mean, spread, zero, zero[0], vague)
    near, beyond = neighbours, None

    def in_parts(work: Callable[[Candidates, Prior], tuple[Tensor, ...]]) -> list[Tensor]:
        size = job.batch_size(_AT_ONCE[job.device.type])
        parts = [slice(first, first + size) for first in range(0, len(decided), size)]
        results = [work(candidates.part(part), prior.part(part)) for part in parts]
        return [torch.cat(pieces, -1) for pieces in zip(*results)]

    for round_ in range(ROUNDS):
        job.check()
        chance, sums = in_parts(_expect)
        point = torch.cat([torch.ones_like(fixed[:1]), fixed, gaussians.outer(fixed)])
        sums = torch.where(decided, _CONTROL_VOICE * point, sums)
        if round_ in SEAM_ROUNDS or round_ in CROWDING_ROUNDS:
            certainty, index = chance.max(0)
            likeliest = candidates.offset.gather(1, index.expand(2, 1, -1))[:, 0]
        if round_ in SEAM_ROUNDS:
            near, beyond = neighbours.split_at_seams(likeliest, certainty)
        if round_ in CROWDING_ROUNDS:
            vacancy = crowding.vacancy(candidates.offset, likeliest, certainty)
            candidates = replace(candidates, vacancy=vacancy)
        if round_ == _PRUNING_ROUND:
            candidates = candidates.best(chance, _KEPT_PEAKS)
        prior = _maximise(sums, near, beyond, start, _GUIDE_VOICE * guided)
    chance, offset, absent = in_parts(_conclude)
    return Posterior(chance, offset, absent, candidates, prior)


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


def _expect(candidates: Candidates, prior: Prior) -> tuple[Tensor, Tensor]:
    """Each peak's chance, and each group's voice with the two moments of its offset."""
    joint, _ = _responsibilities(candidates, prior)
    voice = joint[0] + _TAIL_VOICE * joint[1]
    (x, y), (weighted_x, weighted_y) = candidates.offset, voice * candidates.offset
    terms = (voice, weighted_x, weighted_y, weighted_x * x, weighted_x * y, weighted_y * y)
    return joint.sum(0), torch.stack([term.sum(0) for term in terms])


def _maximise(
    sums: Tensor, near: Neighbours, beyond: Neighbours | None, start: Prior, guide_voice: Tensor
) -> Prior:
    voice, first, second = sums[:1], sums[1:3], sums[3:]
    heard = near.sum(sums[:3])
    support = heard[0] + guide_voice
    mean = (heard[1:] + (guide_voice + 1e-3) * start.mean) / (support + 1e-3)

    # Residuals are from the neighbours' mean, so they include that mean's own error.
    own = first / voice.clamp(min=1e-9)
    scatter = second - voice * (gaussians.outer(own) - gaussians.outer(own - mean))
    pooled = near.wide_sum(torch.cat([voice, scatter]))
    spread = gaussians.widened(
        pooled[1:] + guide_voice * start.spread, _USUAL_VOICE * _USUAL_VARIANCE
    )
    spread = gaussians.widened(spread / (pooled[0] + guide_voice + _USUAL_VOICE), _LEAST_VARIANCE)
    alone = 1 / (1 + (4 * support) ** 2)
    prior = replace(start, mean=mean, spread=spread + alone * (start.spread - spread))
    if beyond is None:
        return prior
    across = beyond.sum(sums[:3])
    rival = across[1:] / (across[0] + 1e-3)
    return replace(prior, rival=rival, rival_share=across[0] / (across[0] + support + 1))


def _conclude(candidates: Candidates, prior: Prior) -> tuple[Tensor, Tensor, Tensor]:
    joint, absent = _responsibilities(candidates, prior)
    chance = joint.sum(0)
    pull = torch.zeros_like(candidates.offset)
    for share, (mean, spread, _) in zip(joint, prior.components()):
        total, away = spread[:, None] + candidates.spread, candidates.offset - mean[:, None]
        pull += share * gaussians.times(candidates.spread, gaussians.solved(total, away))
    return chance, candidates.offset - pull / chance.clamp(min=1e-30), absent
