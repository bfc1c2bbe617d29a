"""The chance that a group is on its own roof, and the status that follows from it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..api.align import PASS_CONFIDENCE, Solution
from ..api.statuses import Reason, Status
from .outlines import Floats

# Log-odds of being on the roof per unit of each sign. tests/benchmarks/fit_align.py fits them.
WEIGHTS = {
    "constant": 0.04,
    "agreement": 0.55,
    "expected": 0.58,
    "far": -0.32,
    "neighbours": 0.72,
    "fainter": 0.61,
    "matched": 0.19,
    "lost_share": -2.56,
}
_CERTAINTY = 1e-3  # no chance is taken to be nearer than this to 0 or 1
_ROOF_EDGE = 7.0  # how steeply the chance of being on the roof falls around the tolerance


def logit(chance: Floats) -> Floats:
    return np.log((chance + _CERTAINTY) / (1 + _CERTAINTY - chance))


def from_signs(signs: dict[str, Floats]) -> Floats:
    return expit(sum(weight * signs[name] for name, weight in WEIGHTS.items()))


def with_statuses(solution: Solution, reasons: dict[Reason, NDArray[np.bool_]]) -> Solution:
    """The confidence alone decides. A doubtful group gets the first of the reasons that holds."""
    doubtful = solution.confidence < PASS_CONFIDENCE
    codes = np.select(list(reasons.values()), [np.uint8(r.code) for r in reasons], solution.reason)
    reason = np.where(codes > 0, codes, Reason.AMBIGUOUS.code) * doubtful
    moved = np.where(solution.offsets.any(axis=1), Status.ALIGNED.code, Status.UNCHANGED.code)
    status = np.where(doubtful, Status.REVIEW.code, moved)
    return replace(solution, status=status.astype(np.uint8), reason=reason.astype(np.uint8))


def moved_to(solution: Solution, offsets: NDArray[np.float64], reason: Reason) -> Solution:
    """At other (groups, 2) offsets, with the confidence that is left there.

    Those that the move makes doubtful get this `reason`.
    """
    away = np.hypot(*(offsets - solution.offsets).T) / solution.tolerance
    kept = expit(_ROOF_EDGE * (1 - away)) / expit(_ROOF_EDGE)
    moved = replace(solution, offsets=offsets, confidence=solution.confidence * kept)
    was_sure = solution.confidence >= PASS_CONFIDENCE
    is_lost = np.isin(solution.reason, [Reason.NO_MATCH.code, Reason.NO_ROOF.code])
    return with_statuses(moved, {reason: was_sure | (away > 1) & ~is_lost})


def within(offsets: NDArray[np.float64], limit: float) -> NDArray[np.float64]:
    """(n, 2) offsets, shortened to `limit` metres."""
    return offsets * (limit / np.hypot(*offsets.T).clip(min=limit))[:, None]
