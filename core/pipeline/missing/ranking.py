"""Ranking the open proposals anew from those that a person took or dismissed."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...api.missing import ProposedRoofs

_MOST_DECISIONS = 400  # the latest of each kind; the work grows with their cube
_SHARPNESS = 4.0  # of the likeness of two roofs, in the product of their traits
_LOCAL, _GENERAL = 4.0, 0.25  # prior variances of a correction to the odds' logarithm
_NEWTON_STEPS = 8
_AT_ONCE = 5000
_LEAST_CHANCE = 1e-3


def reranked(
    remaining: ProposedRoofs, taken: ProposedRoofs, dismissed: ProposedRoofs
) -> NDArray[np.float64]:
    """The (n,) confidences of the `remaining`: higher for those like the taken, and vice versa.

    All three hold the confidences that the search gave; their shapes are not read. It is a
    Gaussian process classifier of the search's errors, so a surprise counts for most.
    """
    took, refused = taken.traits[-_MOST_DECISIONS:], dismissed.traits[-_MOST_DECISIONS:]
    traits = np.concatenate([took, refused])
    if not len(traits) or not len(remaining):
        return remaining.confidence.copy()
    is_roof = np.arange(len(traits)) < len(took)
    before = _log_odds(
        np.append(taken.confidence[-_MOST_DECISIONS:], dismissed.confidence[-_MOST_DECISIONS:])
    )
    likeness, weights = _likeness(traits, traits), np.zeros(len(traits))
    for _ in range(_NEWTON_STEPS):
        chance = _chance(before + likeness @ weights)
        slope = np.maximum(chance * (1 - chance), 0.05)  # or a step from a sure error overshoots
        hessian = np.eye(len(traits)) + slope[:, None] * likeness
        weights += np.linalg.solve(hessian, is_roof - chance - weights)
    corrections = [
        _likeness(remaining.traits[at : at + _AT_ONCE], traits) @ weights
        for at in range(0, len(remaining), _AT_ONCE)
    ]
    return _chance(_log_odds(remaining.confidence) + np.concatenate(corrections))


def _likeness(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float64]:
    return _GENERAL + _LOCAL * np.exp(_SHARPNESS * (first @ second.T - 1))


def _log_odds(chance: NDArray[np.float64]) -> NDArray[np.float64]:
    chance = chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.log(chance / (1 - chance))


def _chance(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return (1 + np.tanh(log_odds / 2)) / 2
