"""From the posterior to a position, a confidence and a status for each group."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor

from ..api.align import ALTERNATIVES, FULL_FIT, Solution, Solve
from ..api.statuses import Reason, Status
from ..engine.job import Job
from . import gaussians
from .confidence import from_signs, logit, moved_to, with_statuses, within
from .neighbours import Neighbours
from .outlines import Floats, polygons_of
from .prior import Posterior, infer
from .rectangles import Rectangles
from .walls import outermost

_CONSIDERED = 5  # of a group's peaks, the likeliest
_BLEND = 0.25  # of a building's width: peaks this near each other are blended
_ABSENT_WEIGHT = 0.5  # of the prior's mean in that blend, per chance of there being no roof
_ROOF_EDGE = 20.0  # how steeply the chance of an IoU of 0.5 rises with the share that overlaps
# Where the signs level off.
_LEAST_STRAY, _MOST_DEVIATIONS, _BEST_FIT, _SCORES = 0.05, 7.0, 1.1, (-3.0, 12.0)
# Log-odds that a place matches: per log-odds of its buildings' agreement, and without any evidence.
_AGREEMENT_WEIGHT, _MATCH_BIAS = 3.0, -2.5
_SETTLED_SPREAD = 1.2  # metres
_SETTLED_REACH, _SETTLED_DOUBT = 1.6, 0.015
_MOST_AT_LIMIT = 0.9  # confidence of a group that the limit held back, however little
_CONFIRMING = 3.0  # metres from a decided neighbour's offset within which it confirms a group's
_NO_MATCH, _NO_ROOF, _LOST_SHARE = 0.5, 0.5, 0.3  # where these reasons begin
_GROSS_MISFIT = 1.4
_POOR_FIT = 0.8  # of the neighbours' mean fit, which depends on the imagery
_BARE_WEIGHT = 6.0  # log-odds against there being a roof, per share of the outline below that fit


def solve(request: Solve, job: Job) -> Solution:
    return solve_with_signs(request, job)[0]


@torch.inference_mode()
def solve_with_signs(request: Solve, job: Job) -> tuple[Solution, dict[str, Floats]]:
    """Also the (groups,) signs from which the confidence came, for fitting their weights."""
    polygons = polygons_of(request.shapes)
    shown = outermost(polygons, request.groups)
    rectangles = Rectangles.of(polygons[shown], request.groups[shown], request.to_ground)
    neighbours = Neighbours.of(request.positions, job.device)
    posterior = infer(request, rectangles, neighbours, job)
    judge = Judge(request, posterior, rectangles.typical(), neighbours)

    signs = judge.signs()
    solution = judge.solution(from_signs(signs))
    solution = _as_decided(_held_back(judge.left_alone(solution), request), request.fixed)
    return solution, signs


def _held_back(solution: Solution, request: Solve) -> Solution:
    """Within the largest shift. Those that it keeps from their roofs go to review."""
    allowed = within(solution.offsets, request.max_shift)
    at_limit = np.hypot(*(allowed - solution.offsets).T) > request.min_shift / 2
    solution = moved_to(solution, allowed, Reason.AT_LIMIT)
    solution.confidence[at_limit] = solution.confidence[at_limit].clip(max=_MOST_AT_LIMIT)
    return with_statuses(solution, {Reason.AT_LIMIT: at_limit & (solution.reason == 0)})


def _as_decided(solution: Solution, fixed: Floats) -> Solution:
    decided = np.isfinite(fixed[:, 0])
    solution.offsets[decided] = fixed[decided]
    solution.confidence[decided], solution.fit[decided] = 1, np.nan
    return with_statuses(solution, {Reason.NONE: decided})


class Judge:
    """Picks each group's position, and says what speaks for and against it.

    Tensors have the groups last, as in `Posterior`, and arrays are (groups,).
    """

    def __init__(
        self, request: Solve, posterior: Posterior, shapes: Rectangles, neighbours: Neighbours
    ) -> None:
        self._request, self._posterior, self._neighbours = request, posterior, neighbours
        self._axes, self._sides = (
            posterior.chance.new_tensor(values).movedim(0, -1)
            for values in (shapes.axes, 2 * shapes.half_sides)
        )
        self._width = self._sides.prod(0).sqrt()
        self._chance, self._peak = posterior.chance.topk(_CONSIDERED, dim=0)
        self._offset = posterior.offset.gather(1, self._peak.expand(2, -1, -1))
        blend = self._most_overlap()
        # Not always the likeliest peak, which several others close together can outweigh.
        at_blend = self._chance / (1 + torch.hypot(*(self._offset - blend[:, None]))) ** 2
        peak = self._peak.gather(0, at_blend.argmax(0, keepdim=True))[0]
        chosen = np.arange(len(shapes)), peak.cpu().numpy()
        self._score = request.evidence.scores[chosen].astype(float)
        self._fit = request.evidence.fits[chosen] / FULL_FIT
        self._usual_fit = _numpy(neighbours.wide_mean(self._chance.new_tensor(self._fit)))
        # Where all around fit well, the imagery is clear, and a bad fit says more.
        self._misfit = (self._usual_fit - self._fit).clip(min=0) / (_BEST_FIT - self._usual_fit)
        bare = (_POOR_FIT * self._usual_fit - self._fit).clip(min=0)
        self._present = expit(logit(1 - _numpy(posterior.absent)) - _BARE_WEIGHT * bare)

        self._best = blend.where(blend.new_tensor(self._present) >= _NO_ROOF, posterior.prior.mean)
        self._agreement = (self._chance * self._on_roof(self._offset)).sum(0)
        self._lost_share = _numpy(posterior.crowding.lost_share(self._best, self._agreement))
        self._nearby = logit(_numpy(neighbours.wide_mean(self._agreement)))
        self._matched = expit(
            logit(request.field.matched) + _AGREEMENT_WEIGHT * self._nearby + _MATCH_BIAS
        )

    def solution(self, confidence: Floats) -> Solution:
        """At the best positions, given the confidence that the signs alone would have."""
        reasons = self._reasons()
        # Of two groups on one roof, only one can be its owner. And an outline that plainly is not
        # its roof's is as likely as not to miss it by half.
        halved = np.maximum(
            _ramp(self._lost_share, _LOST_SHARE), _ramp(self._misfit, _GROSS_MISFIT)
        )
        confidence = confidence * (1 - self._rivalled()) * (1 - halved / 2)
        # A reason that says that there is no roof must not come with a fair chance of being on it.
        for reason, most in ((Reason.NO_ROOF, self._present**2), (Reason.NO_MATCH, self._matched)):
            confidence = np.where(reasons[reason], confidence.clip(max=most), confidence)
        solution = replace(
            Solution.unmoved(len(confidence), Status.REVIEW),
            offsets=_numpy(self._best).T.astype(np.float64),
            confidence=confidence.astype(np.float64),
            fit=self._fit.astype(np.float32),
            # Moved by a third of its side, a rectangle keeps an IoU of 0.5.
            tolerance=(self._sides.amin(0) / 3).cpu().numpy(),
            alternatives=self._alternatives(),
        )
        return with_statuses(solution, reasons)

    def left_alone(self, solution: Solution) -> Solution:
        """Without tiny shifts. Where the neighbours fit, a group moves only on clear evidence."""
        prior, min_shift = self._posterior.prior, self._request.min_shift
        loose = min(self._request.search.looseness, 2 * min_shift)
        xx, _, yy = prior.spread
        settled = (torch.hypot(*prior.mean) < loose) & (xx + yy < _SETTLED_SPREAD**2)
        is_close = torch.hypot(*self._offset) < _SETTLED_REACH * loose
        may_fit = (self._chance * is_close).sum(0) + self._posterior.absent > _SETTLED_DOUBT
        lengths = np.hypot(*solution.offsets.T)
        stays = (settled & may_fit).cpu().numpy() | (lengths < min_shift)
        # A shift within the looseness of any drawing is given up at no cost in confidence.
        solution.offsets[stays & (lengths < _SETTLED_REACH * loose)] = 0
        return moved_to(solution, np.where(stays[:, None], 0, solution.offsets), Reason.AMBIGUOUS)

    def signs(self) -> dict[str, Floats]:
        """For the weights in confidence.py."""
        prior = self._posterior.prior
        (xx, _, yy), away = prior.spread, self._best - prior.mean
        # How far off it could be, in its own widths, were the neighbours all there is to go by.
        stray = (away.square().sum(0) + xx + yy).sqrt() / self._width
        score = self._best.new_tensor(self._score).clamp(*_SCORES)
        deviations = gaussians.mahalanobis_squared(prior.spread, away)
        return {
            "constant": np.ones_like(self._fit),
            "agreement": logit(_numpy(self._agreement)),
            "expected": -np.log(_numpy(stray).clip(_LEAST_STRAY, 1)),
            "far": np.log1p(_numpy(deviations).clip(max=_MOST_DEVIATIONS**2)),
            "neighbours": self._nearby,
            "fainter": _numpy((score - self._neighbours.wide_mean(score)).clamp(max=0)),
            "matched": logit(self._request.field.matched),
            "lost_share": self._lost_share,
        }

    def _rivalled(self) -> Floats:
        """The field's doubt between like rows of roofs, unless a decision nearby settles it."""
        fixed = self._best.new_tensor(self._request.fixed.T)
        confirms = (torch.hypot(*(fixed - self._posterior.prior.mean)) < _CONFIRMING).float()
        confirmed = self._neighbours.wide_mean(confirms) > 0
        return self._request.field.rivalled * ~confirmed.cpu().numpy()

    def _reasons(self) -> dict[Reason, NDArray[np.bool_]]:
        """What explains each group's doubt, if it is in doubt; the first that holds counts."""
        return {
            Reason.NO_MATCH: self._matched < _NO_MATCH,
            Reason.NO_ROOF: self._present < _NO_ROOF,
            Reason.OVERLAP: self._lost_share > _LOST_SHARE,
            Reason.SHAPE_MISMATCH: self._fit < _POOR_FIT * self._usual_fit,
        }

    def _alternatives(self) -> NDArray[np.float32]:
        offsets = self._offset.where(self._chance > 1e-12, torch.nan)[:, :ALTERNATIVES]
        return offsets.permute(2, 1, 0).cpu().numpy()

    def _most_overlap(self) -> Tensor:
        """The (2, groups) offsets with the most overlap to expect: a blend of peaks close by."""
        posterior = self._posterior
        offset = torch.cat([self._offset, posterior.prior.mean[:, None]], 1)
        chance = torch.cat([self._chance, _ABSENT_WEIGHT * posterior.absent[None]])
        apart = torch.hypot(*(offset[:, :, None] - offset[:, None]))  # (peaks, peaks, groups)
        overlaps = chance * (-apart / (_BLEND * self._width)).clamp(min=-30).exp()
        choice = overlaps.sum(1).max(0).indices
        weights = overlaps.gather(0, choice.expand(1, *chance.shape))[0]
        return (weights * offset).sum(1) / weights.sum(0).clamp(min=1e-30)

    def _on_roof(self, roofs: Tensor) -> Tensor:
        """Near 1 where the best position has an IoU above 0.5 with (2, peaks, groups) roofs."""
        x, y = roofs - self._best[:, None]
        along_sides = self._axes[:, 0, None] * x + self._axes[:, 1, None] * y
        shared = (1 - along_sides.abs() / self._sides[:, None]).clamp(min=0).prod(0)
        return torch.sigmoid(_ROOF_EDGE * (shared - 2 / 3))


def _ramp(values: Floats, start: float) -> Floats:
    """0 up to `start`, and 1 from twice that."""
    return (values / start - 1).clip(0, 1)


def _numpy(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy().astype(float)
