"""Align's requests and who answers them."""

import numpy as np
import shapely

from ..api.align import (
    Buildings,
    FitField,
    Impose,
    Inspect,
    Join,
    Measure,
    Place,
    Shapes,
    Solve,
    Translate,
    Unite,
)
from ..engine.job import Job
from . import consensus, correlation, field, paper, search, verdict, walls
from .outlines import Floats, polygons_of, translated

_PLACERS = {"paper": paper.place, "correlation": correlation.place}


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


def place(request: Place, job: Job) -> Floats:
    return _PLACERS[request.search.method](request, job)


HANDLERS = {
    Inspect: inspect,
    Translate: translate,
    Join: walls.find_links,
    Measure: search.measure,
    Place: place,
    FitField: field.fit_field,
    Solve: verdict.solve,
    Impose: consensus.impose,
    Unite: consensus.unite,
}
