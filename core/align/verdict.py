"""From the posterior to a position, a confidence and a status for each group."""

import numpy as np
import torch
from torch import Tensor

from ..api.align import ALTERNATIVES, Solution, Solve
from ..api.statuses import REASONS, STATUSES, Reason, Status
from ..engine.job import Job
from .crowding import Boxes, Crowding, Site
from .neighbours import Neighbours
from .outlines import polygons_of
from .prior import Posterior, infer
from .separation import separate, within

PASS_CONFIDENCE = 0.95
# Log-odds of being on the roof per unit of each sign. tests/benchmarks/fit_align.py fits them.
WEIGHTS = {
    "constant": -2.1,
    "agreement": 0.39,
    "precision": 0.66,
    "neighbours": 1.89,
    "size": 0.48,
    "displaced": -10.56,
}
_OWN_AGREEMENT = 0.6  # sure neighbours are not enough to pass a group
_NO_ROOF = 0.7  # chance of absence from which a group follows its neighbours
_NO_MATCH = 0.55  # the neighbourhood's mean agreement below which nothing is passed
_FEW_SURE = 0.25
_SOUND_NEIGHBOURHOOD = 0.85  # above this, it says nothing more about the group itself
_BLEND = 0.3  # of a building's width: peaks this near each other are blended
_SETTLED_SPREAD = 1.2  # metres
_SETTLED_REACH, _SETTLED_DOUBT = 1.6, 0.1
_NUDGED, _PUSHED = 0.05, 0.15  # of a building's width


@torch.inference_mode()
def solve(request: Solve, job: Job) -> Solution:
    return solve_with_signs(request, job)[0]


def solve_with_signs(request: Solve, job: Job) -> tuple[Solution, dict[str, np.ndarray]]:
    site = Site(polygons_of(request.shapes), request.groups, request.to_ground)
    boxes = Boxes(site)
    widths = 4 * np.bincount(site.groups, boxes.area) / np.bincount(site.groups, boxes.perimeter)
    neighbours = Neighbours.of(request.positions, job.device)
    posterior = infer(request, neighbours, Crowding(site, boxes, job.device), job)

    width = torch.as_tensor(widths, dtype=torch.float32, device=job.device)
    best, agreement = _best_offsets(posterior, width)
    fits = _fits_already(posterior, min(request.search.looseness, 2 * request.min_shift))
    stays = fits | (torch.hypot(*best) < request.min_shift)
    nearby = _numpy(neighbours.wide_mean(agreement))

    decided = np.isfinite(request.fixed[:, 0])
    wanted = _numpy(best * ~stays).T
    reach = np.hypot(*wanted.T)
    wanted = within(wanted, request.max_shift)
    wanted[decided] = request.fixed[decided]
    agreed = _numpy(agreement)
    give = (1.02 - agreed) * ~(decided | _numpy(fits).astype(bool))  # the doubtful give way
    offsets = separate(site, wanted, give, request.max_shift)
    displaced = np.hypot(*(offsets - wanted).T) / widths

    signs = {
        "constant": np.ones(len(widths)),
        "agreement": _logit(agreed),
        "precision": _logit(_numpy(_precision(posterior, best, width))),
        "neighbours": _logit(nearby.clip(max=_SOUND_NEIGHBOURHOOD)),
        "size": np.log(widths.clip(3, 20)),
        "displaced": displaced.clip(0, 0.5),
    }
    confidence = 1 / (1 + np.exp(-sum(weight * signs[name] for name, weight in WEIGHTS.items())))
    confidence[decided] = 1
    doubtful = (confidence < PASS_CONFIDENCE) | (agreed < _OWN_AGREEMENT)
    # Among many failures, the odd good fit is chance: a like house a street away, say.
    sure_nearby = _numpy(neighbours.wide_mean(agreement.new_tensor(~doubtful)))
    likeliest = posterior.chance.argmax(0, keepdim=True)
    has_bare_side = _numpy(posterior.candidates.weakest_side.gather(0, likeliest)[0]) < 0
    limit = min(request.max_shift, request.search.max_shift - request.search.coarse)
    reasons = {
        Reason.NO_MATCH: (nearby < _NO_MATCH) | ~doubtful & (sure_nearby < _FEW_SURE),
        Reason.NO_ROOF: _numpy(posterior.absent) > _NO_ROOF,
        Reason.AT_LIMIT: reach > limit,
        Reason.OVERLAP: displaced > np.where(doubtful, _NUDGED, _PUSHED),
        Reason.SHAPE_MISMATCH: doubtful & has_bare_side,
        Reason.AMBIGUOUS: doubtful,
    }
    reasons = {reason: holds & ~decided for reason, holds in reasons.items()}
    return judged(offsets, confidence, reasons, _alternatives(posterior)), signs


def judged(
    offsets: np.ndarray,
    confidence: np.ndarray,
    reasons: dict[Reason, np.ndarray],
    alternatives: np.ndarray | None = None,
) -> Solution:
    """Groups with a reason go to review, under the first that holds; the others are passed."""
    solution = Solution.unmoved(len(offsets), Status.UNCHANGED)
    solution.offsets[:], solution.confidence[:] = offsets, confidence
    solution.reason[:] = np.select(list(reasons.values()), [REASONS.index(r) for r in reasons])
    solution.status[offsets.any(axis=1)] = STATUSES.index(Status.ALIGNED)
    solution.status[solution.reason > 0] = STATUSES.index(Status.REVIEW)
    if alternatives is not None:
        solution.alternatives[:] = alternatives
    return solution


def _best_offsets(posterior: Posterior, width: Tensor) -> tuple[Tensor, Tensor]:
    """The offset with the most overlap to expect, and the chance that it is on the roof."""
    offset, chance = posterior.offset, posterior.chance
    overlaps = [
        chance * (-torch.hypot(*(offset - one[:, None])) / (_BLEND * width)).clamp(min=-30).exp()
        for one in offset.unbind(1)
    ]
    choice = torch.stack([overlap.sum(0) for overlap in overlaps]).max(0).indices
    weights = torch.stack(overlaps).gather(0, choice.expand(1, *chance.shape))[0]
    best = (weights * offset).sum(1) / weights.sum(0).clamp(min=1e-30)
    best = torch.where(posterior.absent > _NO_ROOF, posterior.prior.mean, best)
    # Moved by a third of its width, a square keeps an IoU of 0.5.
    on_roof = torch.sigmoid(6 - 20 * torch.hypot(*(offset - best[:, None])) / width)
    return best, (chance * on_roof).sum(0)


def _precision(posterior: Posterior, best: Tensor, width: Tensor) -> Tensor:
    """Near 1 where the posterior is within a small share of the building's width of `best`."""
    xx, _, yy = posterior.candidates.spread
    squared = (posterior.offset - best[:, None]).square().sum(0) + xx + yy
    return (posterior.chance * (-squared / (0.15 * width) ** 2).clamp(min=-30).exp()).sum(0)


def _fits_already(posterior: Posterior, tolerance: float) -> Tensor:
    """Where the neighbours are within `tolerance`, a group moves only on clear evidence."""
    xx, _, yy = posterior.prior.spread
    settled = (torch.hypot(*posterior.prior.mean) < tolerance) & (xx + yy < _SETTLED_SPREAD**2)
    close = torch.hypot(*posterior.offset) < _SETTLED_REACH * tolerance
    return settled & ((posterior.chance * close).sum(0) + posterior.absent > _SETTLED_DOUBT)


def _alternatives(posterior: Posterior) -> np.ndarray:
    chance, index = posterior.chance.topk(ALTERNATIVES, dim=0)
    offsets = posterior.offset.gather(1, index.expand(2, -1, -1))
    return _numpy(torch.where(chance > 0, offsets, torch.nan)).T


def _logit(chance: np.ndarray) -> np.ndarray:
    return np.log((chance + 1e-3) / (1.001 - chance))


def _numpy(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy().astype(float)
