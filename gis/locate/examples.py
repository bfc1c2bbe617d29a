"""Writing a portable folder of examples from accepted locations, and from footprints."""

from __future__ import annotations

import json
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from qgis.core import (
    QgsFeatureRequest,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingFeedback,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)

from ...core.api.errors import InputError
from ...core.api.locate import TROGEO_RESOLUTION, TROGEO_TILE_METRES, View
from ...core.api.locate_learning import EXAMPLES_VERSION, MANIFEST, Sighting, StoreTile
from ..engine import ENGINE, check_cancelled
from ..imagery import Imagery
from ..output import staged
from .area import square_around
from .records import Records
from .results import photo_path

_VALIDATION_SHARE = 0.15
_ACCEPTED_FIELDS = ("rp_photo", "rp_px", "rp_py", "rp_view", "rp_verdict")
Tile = tuple[QgsRectangle, list[Sighting]]


@dataclass(frozen=True)
class Accepted:
    shape: QgsGeometry  # in the imagery's CRS
    sighting: Sighting


def read_accepted(layer: QgsVectorLayer, imagery: Imagery, project: QgsProject) -> list[Accepted]:
    """Call it on the layer's thread. Candidates that nobody accepted are left out."""
    if any(layer.fields().lookupField(name) < 0 for name in _ACCEPTED_FIELDS):
        raise InputError(f"{layer.name()} is not a results layer of the Locate dock; choose one.")
    request = QgsFeatureRequest().setFilterExpression("rp_verdict = 'accepted'")
    request.setDestinationCrs(imagery.crs, project.transformContext())
    found = []
    for feature in layer.getFeatures(request):
        shape = feature.geometry().makeValid()
        if shape.area() > 0:
            photo = str(photo_path(feature["rp_photo"], project))
            view, click = View(feature["rp_view"]), (feature["rp_px"], feature["rp_py"])
            found.append(
                Accepted(shape, Sighting(bytes(shape.asWkb()), "train", view, photo, click))
            )
    return found


def write_examples(
    folder: Path,
    imagery: Imagery,
    accepted: list[Accepted],
    footprints: Records | None,
    second_date: Imagery | None,
    feedback: QgsProcessingFeedback,
) -> int:
    """Gives the number written. The folder changes only if all goes well."""
    if second_date is not None and second_date.crs != imagery.crs:
        raise InputError(f"{second_date.name} is not in the CRS of {imagery.name}; reproject it.")
    feedback.setProgressText("Writing the examples")
    tiles = [*_accepted_tiles(accepted, imagery), *_footprint_tiles(footprints, imagery)]
    if download := imagery.download([window for window, _ in tiles], TROGEO_RESOLUTION):
        feedback.pushInfo(download.notice(imagery.name))
    entries = []
    with staged(folder / MANIFEST) as manifest:
        for number, (window, sightings) in enumerate(tiles):
            check_cancelled(feedback)
            feedback.setProgress(100 * number / len(tiles))
            patch = imagery.read(window, TROGEO_RESOLUTION)
            simulated = not sightings[0].photo
            later = (
                second_date.read(window, TROGEO_RESOLUTION) if second_date and simulated else None
            )
            name = f"tile-{number + 1}"
            entries += ENGINE.call(StoreTile(str(manifest.parent), name, patch, later, sightings))
        if not entries:
            raise InputError(f"None of the objects lies on {imagery.name}; check both layers' CRS.")
        manifest.write_text(json.dumps({"version": EXAMPLES_VERSION, "examples": entries}))
    return len(entries)


def _held_out(count: int) -> int:
    """How many to keep for validation; never the only one."""
    return min(math.ceil(_VALIDATION_SHARE * count), count - 1)


def _accepted_tiles(accepted: list[Accepted], imagery: Imagery) -> Iterator[Tile]:
    """One tile each, with the object anywhere in it. Whole photos are held out, in each view."""
    held_out: set[str] = set()
    for view in View:
        photos = {one.sighting.photo for one in accepted if one.sighting.view is view}
        shuffled = sorted(photos, key=lambda photo: zlib.crc32(Path(photo).name.encode()))
        held_out.update(shuffled[: _held_out(len(photos))])
    rng = np.random.default_rng(0)
    for one in accepted:
        box = one.shape.boundingBox()
        tile = square_around(imagery, box.center(), TROGEO_TILE_METRES)
        slack = np.maximum([tile.width() - box.width(), tile.height() - box.height()], 0)
        middle = QgsPointXY(*(box.center().x(), box.center().y()) + slack * (rng.random(2) - 0.5))
        split = "val" if one.sighting.photo in held_out else "train"
        window = QgsRectangle.fromCenterAndSize(middle, tile.width(), tile.height())
        yield window, [replace(one.sighting, split=split)]


def _footprint_tiles(footprints: Records | None, imagery: Imagery) -> Iterator[Tile]:
    """A grid of tiles, with the footprints wholly inside each. The east is held out."""
    area = QgsRectangle() if imagery.is_service else imagery.extent  # no CRS maps the whole world
    shapes = [r.shape for r in footprints.within(area, imagery.crs)] if footprints else []
    if not shapes:
        return
    shapes.sort(key=lambda shape: shape.boundingBox().center().x())
    west, middle = shapes[0].boundingBox().xMinimum(), shapes[len(shapes) // 2].boundingBox()
    north = max(shape.boundingBox().yMaximum() for shape in shapes)
    tile = square_around(imagery, middle.center(), TROGEO_TILE_METRES)
    width, height = tile.width(), tile.height()
    west, north = west - 0.04 * width, north + 0.04 * height
    cells = defaultdict(list)
    for number, shape in enumerate(shapes):
        box = shape.boundingBox()
        columns = {(x - west) // width for x in (box.xMinimum(), box.xMaximum())}
        rows = {(north - y) // height for y in (box.yMinimum(), box.yMaximum())}
        if len(columns) == len(rows) == 1:
            split = "val" if number >= len(shapes) - _held_out(len(shapes)) else "train"
            cells[columns.pop(), rows.pop()].append(Sighting(bytes(shape.asWkb()), split))
    for (column, row), sightings in cells.items():
        left, top = west + column * width, north - row * height
        yield QgsRectangle(left, top - height, left + width, top), sightings
