"""A run's outcome in a sentence."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...api.align import LARGEST_MAX_SHIFT, Solution
from ...api.statuses import DECIDED, OPEN, Reason, Status
from .options import Options

_COMPASS = (
    "north",
    "north-east",
    "east",
    "south-east",
    "south",
    "south-west",
    "west",
    "north-west",
)
_LOST = (Reason.NO_MATCH, Reason.AT_LIMIT, Reason.NO_ROOF)
_NEARLY_ALL, _FEW = 0.9, 10
_WORDS = {
    (Status.ALIGNED,): "aligned",
    (Status.UNCHANGED,): "unchanged",
    (Status.REVIEW,): "to review",
    DECIDED: "already decided",
    (Status.NO_IMAGERY,): "without imagery",
    (Status.SKIPPED,): "skipped",
}


@dataclass(frozen=True)
class Summary:
    """`shift` is the median in metres east and north; `warning` is empty when all is well."""

    text: str
    warning: str
    shift: tuple[float, float]
    to_review: int


def summarise(
    solution: Solution, options: Options, census: NDArray[np.int_] | None = None
) -> Summary:
    """Where `solution` is only a sample, `census` has the true count for each status code."""
    together = options.move == "together"
    counts = {words: int(solution.has(*statuses).sum()) for statuses, words in _WORDS.items()}
    totals = counts
    if census is not None:
        totals = {words: census[[s.code for s in each]].sum() for each, words in _WORDS.items()}
    parts = [f"{count:,} {words}" for words, count in totals.items() if count]
    judged = solution.has(*OPEN)
    moved = solution.offsets[judged & solution.offsets.any(axis=1)]
    east, north = np.median(moved, axis=0).tolist() if len(moved) else (0.0, 0.0)
    if len(moved):
        length = np.median(np.hypot(*moved.T))
        point = _COMPASS[round(math.atan2(east, north) / (math.pi / 4)) % 8]
        direction = point if math.hypot(east, north) > length / 2 else "in various directions"
        parts.append(f"{'one shift of' if together else 'median shift'} {length:.1f} m {direction}")
    lost = np.isin(solution.reason, [reason.code for reason in _LOST])
    warning = ""
    if lost.sum() > judged.sum() / 2:
        cure = "check that the imagery shows this place and is free of cloud"
        if options.limit < LARGEST_MAX_SHIFT:
            cure = f"raise the largest shift, or {cure}"
        warning = f"Most footprints match nothing within {options.limit:g} m: {cure}."
    elif counts["to review"] > max(_NEARLY_ALL * judged.sum(), _FEW):
        warning = (
            "Nearly all footprints are in doubt, as in rows of identical houses: "
            "place a few in Review, or give controls, and align again."
        )
    return Summary(", ".join(parts), warning, (east, north), int(totals["to review"]))
