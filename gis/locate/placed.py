"""Placed photos in QGIS: placing a folder or one photo by hand, and the views of a building."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from qgis.core import QgsGeometry

from ...core.api.align import Shapes
from ...core.api.locate import Method, Segmenter, View
from ...core.api.placements import Glimpse, PlaceByPoints, Placement, SeeFootprints
from ...core.pipeline.extent import Extent
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.survey import PhotoSurvey
from ..engine import ENGINE
from ..ground import extent_of
from ..settings import profile_folder
from .models import choose_models
from .workspace import Corrections


def survey_of(imagery: Imagery, area: Extent) -> PhotoSurvey:
    models = choose_models(View.DRONE, Method.MATCH.value, segmenter=Segmenter.NONE)
    return PhotoSurvey(imagery, area, models, profile_folder() / "placements")


def place_by_points(corrections: Corrections, imagery: Imagery) -> Placement:
    points, (width, height) = np.array(corrections.points), corrections.size
    places = [imagery.ground.projection.from_degrees(*degrees) for degrees in points[:, 2:]]
    return ENGINE.call(PlaceByPoints((width, height), points[:, :2], np.array(places)))


def glimpses_of(shapes: list[QgsGeometry], placements: list[Placement]) -> list[list[Glimpse]]:
    """For each placement, those of the shapes that it shows. They are in the imagery's CRS."""
    straight = [QgsGeometry(shape.constGet().segmentize()).asWkb().data() for shape in shapes]
    return ENGINE.call(SeeFootprints(placements, Shapes.of(straight)))


def photos_showing(shape: QgsGeometry, placements: dict[Path, Placement]) -> list[Path]:
    """Best view first."""
    box = extent_of(shape.boundingBox())
    near = {path: one for path, one in placements.items() if box.intersection(Extent(*one.bounds))}
    seen = glimpses_of([shape], list(near.values()))
    quality = {path: glimpses[0].quality for path, glimpses in zip(near, seen) if glimpses}
    return sorted(quality, key=quality.__getitem__, reverse=True)
