"""The evidence of `auto`: a survey of each district, then a search for each group around it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..api.align import FULL_FIT, Evidence, Measure, Measurement
from ..engine.job import Job
from .cues import score
from .outlined import OutlinedImage
from .outlines import Floats
from .searcher import Matches, Searcher
from .survey import survey
from .widening import WIDE_RADIUS, Widening

PEAKS = 12  # that are judged, each against the others
_KEPT_PEAKS = 8  # of those, for the prior to choose from
_WELL_WITHIN = 7.0  # metres from the middle of the window
_SECOND_PEAKS = 4  # of PEAKS, beside a seam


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
    if request.search.window < WIDE_RADIUS <= request.search.reach:
        _search_beyond_seams(matches, searcher, middles, seconds)
        widening = Widening(matches, searcher, middles, seconds, request.districts)
        widening.for_tall_buildings()
        widening.for_laggards()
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


def _search_beyond_seams(
    matches: Matches, searcher: Searcher, middles: Floats, seconds: Floats
) -> None:
    """Add peaks around the (groups, 2) second offsets, where the window did not hold those."""
    groups = np.flatnonzero(np.hypot(*(seconds - middles).T) > _WELL_WITHIN)
    if len(groups):
        others = searcher.near(groups, seconds[groups], _SECOND_PEAKS, middles[groups])
        merit = matches.merit(searcher.tensor(middles), searcher.tensor(seconds))
        matches.replace_worst(groups, merit[groups], others)
