"""Align's requests and who answers them."""

import numpy as np
import shapely

from ..api.align import (
    Buildings,
    Evidence,
    Inspect,
    Join,
    Measure,
    Shapes,
    Solution,
    Solve,
    Translate,
    Unite,
)
from ..engine.job import Job
from . import consensus, correlation, paper, pyramid, verdict, walls
from .outlines import polygons_of, translated

_MEASURES = {"auto": pyramid.measure, "paper": paper.measure, "correlation": correlation.measure}


def inspect(request: Inspect, job: Job) -> Buildings:
    polygons = polygons_of(request.shapes)
    counts = shapely.get_num_coordinates(polygons)
    points = np.vstack([shapely.get_coordinates(polygons), [np.nan, np.nan]])
    return Buildings(
        shapely.bounds(polygons), shapely.area(polygons), points[np.cumsum(counts) - counts]
    )


def translate(request: Translate, job: Job) -> Shapes:
    moved = translated(polygons_of(request.shapes), request.shifts)
    return Shapes.of(shapely.to_wkb(moved).tolist())


def measure(request: Measure, job: Job) -> Evidence:
    return _MEASURES[request.search.method](request, job)


def solve(request: Solve, job: Job) -> Solution:
    method = verdict.solve if request.search.method == "auto" else consensus.solve_singly
    return method(request, job)


HANDLERS = {
    Inspect: inspect,
    Translate: translate,
    Join: walls.join_in_strips,
    Measure: measure,
    Solve: solve,
    Unite: consensus.unite,
}
