"""The field of offsets: each district's own survey, weighed together with its neighbours'."""

import numpy as np
from scipy.spatial import KDTree

from ..api.align import Field, FitField, Survey
from ..engine.job import Job
from .outlines import Floats

_REACH = 400.0  # metres between the middles of districts that inform each other
_NEIGHBOURS = 8
_NEIGHBOURS_WEIGHT = 2.0  # of all of them together, since their errors are not independent
_UNSEEN = 10.0  # log-odds at most against an offset for which a district has no peak
_SEAM_CHANCE = 0.1  # that a neighbour has an offset of its own
_DRIFT = 4.0  # metres by which neighbours' offsets commonly differ
_USUAL_OFFSET = 10.0  # metres; larger ones get rarer with the cube of their length
_PEAK_AREA = 16.0  # square metres of offsets that a peak stands for
_BEYOND_LIMIT = -4.0  # log-odds of an offset beyond the analyst's limit
_HINT_ODDS = 1000.0  # for an offset that agrees with a hint, against one that does not
_SAME_ROOFS = 5.0  # metres within which two offsets are no rivals
_ECHO_POWER = 4
_DISTRICTS_AT_ONCE = 2048


def log_prior(lengths: Floats) -> Floats:
    """Of the offsets around one of this length, before anything is seen."""
    density = (1 + (lengths / _USUAL_OFFSET) ** 2) ** -1.5 / (2 * np.pi * _USUAL_OFFSET**2)
    return np.log(_PEAK_AREA * density)


def fit_field(request: FitField, job: Job) -> Field:
    positions, parts = request.positions, []
    tree = KDTree(positions)
    for start in range(0, len(positions), _DISTRICTS_AT_ONCE):
        job.check()
        rows = slice(start, start + _DISTRICTS_AT_ONCE)
        gaps, index = tree.query(positions[rows], _NEIGHBOURS + 1, distance_upper_bound=_REACH)
        # Where there are fewer neighbours, the district itself stands in, without any weight.
        around = request.survey[np.where(np.isfinite(gaps), index, index[:, :1])[:, 1:]]
        present = np.isfinite(gaps[:, 1:])
        weights = present / (present.sum(axis=1, keepdims=True) / _NEIGHBOURS_WEIGHT).clip(min=1)
        own, hints = request.survey[rows], request.hints[rows]
        parts.append(_settle(own, around, weights, hints, request.max_shift))
    return Field.concatenate(parts)


def _settle(own: Survey, around: Survey, weights: Floats, hints: Floats, max_shift: float) -> Field:
    """`around` and `weights` have a further axis after the first, for the neighbours."""
    peaks, rows = own.scores.shape[1], np.arange(len(own))
    fallback = np.nan_to_num(hints)
    # What is tried: the district's own peaks, and each neighbour's best.
    offsets = np.concatenate([own.offsets, around.offsets[:, :, 0]], axis=1)
    # An offset that is none of its peaks fits no better than the least of them.
    least = own.scores.min(axis=1, keepdims=True).clip(-_UNSEEN, 0)
    scores = np.hstack([own.scores, least.repeat(_NEIGHBOURS, axis=1)])
    is_new = _distances(offsets[:, peaks:], own.offsets).min(axis=-1) > _SAME_ROOFS
    scores[:, peaks:][~is_new | (weights == 0)] = -np.inf

    lengths = np.linalg.norm(offsets, axis=-1)
    log_odds = scores + log_prior(lengths) + _BEYOND_LIMIT * (lengths > max_shift + _DRIFT)
    to_hint = np.nan_to_num(_agreement(offsets, hints[:, None])[..., 0])
    log_odds += np.log1p(_HINT_ODDS * to_hint)
    support, unmatched = _neighbours_support(offsets, around, weights)
    log_odds += support

    best = log_odds.argmax(axis=1)
    chosen, top = offsets[rows, best], np.maximum(log_odds[rows, best], unmatched)
    odds, none = np.exp(log_odds - top[:, None]), np.exp(unmatched - top)
    apart = _distances(chosen[:, None], own.offsets)[:, 0] > _SAME_ROOFS
    best_odds, others = odds[rows, best], odds[:, :peaks] * apart
    # Other peaks are rivals where the pattern repeats, or where there are too few buildings for
    # them to be of two kinds. A pattern that repeats also hides its own peak among its echoes.
    echoes, chance = (others * own.repeats).sum(axis=1), others.sum(axis=1) / own.buildings
    rivalled = np.maximum(
        echoes / (echoes + best_odds + 1e-30), chance / (chance + best_odds + none)
    )
    stands_out = best_odds > none * (1 - own.repeats[:, 0]) ** _ECHO_POWER
    took_second = np.hypot(*(chosen - own.second).T) < _SAME_ROOFS
    columns = (
        np.where(stands_out[:, None], chosen, fallback),
        np.where(took_second[:, None], own.offsets[:, 0], own.second),
        1 - none / (odds.sum(axis=1) + none),
        rivalled,
    )
    return Field(*(column.astype(np.float32) for column in columns))


def _neighbours_support(offsets: Floats, around: Survey, weights: Floats) -> tuple[Floats, Floats]:
    """Log-likelihood ratios for (districts, n, 2) offsets, and (districts,) for no match at all."""
    ratios = np.exp(around.scores.astype(float))  # (districts, neighbours, peaks)
    overall = 1 + (ratios * np.exp(log_prior(np.linalg.norm(around.offsets, axis=-1)))).sum(axis=-1)
    agreement = _agreement(offsets[:, None], around.offsets)  # (districts, neighbours, n, peaks)
    there = 1 + (agreement * ratios[:, :, None]).sum(axis=-1)
    each, nowhere = (
        np.log(_SEAM_CHANCE + (1 - _SEAM_CHANCE) * likelihood)
        for likelihood in (there / overall[..., None], 1 / overall)
    )
    return (weights[..., None] * each).sum(axis=1), (weights * nowhere).sum(axis=1)


def _distances(first: Floats, second: Floats) -> Floats:
    """(..., m, n) between (..., m, 2) and (..., n, 2) offsets."""
    x, y = (first[..., :, None, axis] - second[..., None, :, axis] for axis in (0, 1))
    return np.hypot(x, y)


def _agreement(first: Floats, second: Floats) -> Floats:
    return np.exp(-0.5 * (_distances(first, second).astype(float) / _DRIFT) ** 2)
