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
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)

from ...core.api.align import Translate
from ...core.api.errors import InputError
from ...core.api.files import staged
from ...core.api.locate import TROGEO_RESOLUTION, TROGEO_TILE_METRES, View
from ...core.api.locate_learning import EXAMPLES_VERSION, MANIFEST, Sighting, StoreTile
from ...core.pipeline.extent import Extent
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.reading import inspect
from ...core.pipeline.work import Work
from ..engine import engine_work
from ..footprints import Footprints
from ..ground import extent_of
from .result_layers import file_of, table_of
from .results import Results
from .sightings import StoredSighting, format_1_photo
from .tables import OBJECTS

_VALIDATION_SHARE = 0.15
_TILE_MARGIN = 0.04  # of a tile, to the west and north of the first footprints
_ACCEPTED_FIELDS = ("rp_photo", "rp_px", "rp_py", "rp_view", "rp_verdict")
ExampleTile = tuple[Extent, list[Sighting]]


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
    related = _sightings_in_file(layer, project)
    found = []
    for feature in layer.getFeatures(request):
        shape = feature.geometry().makeValid()
        if shape.area() <= 0:
            continue
        wkb = bytes(shape.asWkb())
        seen = _own_sighting(feature, layer, project) if related is None else related[feature.id()]
        for one in seen:
            sighting = Sighting(wkb, "train", View(one.view), str(one.photo), one.click)
            found.append(Accepted(shape, sighting))
    return found


def _sightings_in_file(
    layer: QgsVectorLayer, project: QgsProject
) -> dict[int, list[StoredSighting]] | None:
    """By feature id. None for format 1, and for a copy of the objects' layer alone."""
    results = Results(file_of(layer), project)
    if table_of(layer) != OBJECTS or results.path != file_of(layer) or not results.has_sightings():
        return None
    related = defaultdict(list)
    for sighting in results.sightings():
        related[sighting.object_id].append(sighting)
    return related


def _own_sighting(
    feature: QgsFeature, layer: QgsVectorLayer, project: QgsProject
) -> list[StoredSighting]:
    if not feature["rp_photo"]:
        return []
    photo = format_1_photo(feature["rp_photo"], file_of(layer).parent, project)
    click = feature["rp_px"], feature["rp_py"]
    return [StoredSighting(feature.id(), photo, click, feature["rp_view"])]


def write_examples(
    folder: Path,
    imagery: Imagery,
    accepted: list[Accepted],
    footprints: Footprints | None,
    second_date: Imagery | None,
    feedback: QgsProcessingFeedback,
) -> int:
    """Gives the number written. The folder changes only if all goes well."""
    if second_date is not None and second_date.crs != imagery.crs:
        raise InputError(f"{second_date.name} is not in the CRS of {imagery.name}; reproject it.")
    feedback.setProgressText("Writing the examples")
    work = engine_work(feedback)
    tiles = [*_accepted_tiles(accepted, imagery), *_footprint_tiles(footprints, imagery, work)]
    if download := imagery.download([window for window, _ in tiles], TROGEO_RESOLUTION):
        feedback.pushInfo(download.notice(imagery.name))
    entries = []
    with staged(folder / MANIFEST) as manifest:
        for number, (window, sightings) in enumerate(tiles):
            work.advance(number / len(tiles))
            patch = imagery.read(window, TROGEO_RESOLUTION, work)
            simulated = not sightings[0].photo
            later = (
                second_date.read(window, TROGEO_RESOLUTION, work)
                if second_date and simulated
                else None
            )
            name = f"tile-{number + 1}"
            entries += work.call(StoreTile(str(manifest.parent), name, patch, later, sightings))
        if not entries:
            raise InputError(f"None of the objects lies on {imagery.name}; check both layers' CRS.")
        manifest.write_text(json.dumps({"version": EXAMPLES_VERSION, "examples": entries}))
        work.check()
    return len(entries)


def _held_out(count: int) -> int:
    """How many to keep for validation; never the only one."""
    return min(math.ceil(_VALIDATION_SHARE * count), count - 1)


def _accepted_tiles(accepted: list[Accepted], imagery: Imagery) -> Iterator[ExampleTile]:
    """One tile each, with the object anywhere in it. Whole photos are held out, in each view."""
    held_out: set[str] = set()
    for view in View:
        photos = {one.sighting.photo for one in accepted if one.sighting.view is view}
        shuffled = sorted(photos, key=lambda photo: zlib.crc32(Path(photo).name.encode()))
        held_out.update(shuffled[: _held_out(len(photos))])
    rng = np.random.default_rng(0)
    for one in accepted:
        box = extent_of(one.shape.boundingBox())
        size = imagery.ground.square_around(box.centre, TROGEO_TILE_METRES).size
        middle = box.centre + np.maximum(size - box.size, 0) * (rng.random(2) - 0.5)
        split = "val" if one.sighting.photo in held_out else "train"
        yield Extent.centred(middle, size), [replace(one.sighting, split=split)]


def _footprint_tiles(
    footprints: Footprints | None, imagery: Imagery, work: Work
) -> Iterator[ExampleTile]:
    """A grid of tiles, with the footprints wholly inside each. The east is held out."""
    if footprints is None:
        return
    if imagery.is_service:  # no CRS maps the whole world
        shapes = footprints.read(imagery.crs, work).shapes
    else:
        shapes = footprints.read_within([imagery.extent], imagery.crs, work).shapes
    buildings = inspect(shapes, work)
    rows = np.flatnonzero(buildings.area > 0)
    if not len(rows):
        return
    rows = rows[np.argsort(buildings.middles[rows, 0], kind="stable")]
    valid = work.call(Translate(shapes[rows], np.zeros((len(rows), 2))))  # it also repairs them
    middle = tuple(buildings.middles[rows[len(rows) // 2]])
    step = imagery.ground.square_around(middle, TROGEO_TILE_METRES).size * (1, -1)
    everything = Extent.around(buildings.bounds[rows])
    corner = (everything.west, everything.north) - _TILE_MARGIN * step
    spans = (buildings.bounds[rows].reshape(-1, 2, 2) - corner) // step
    cells = defaultdict(list)
    for number, (wkb, (first, last)) in enumerate(zip(valid.split(), spans.tolist())):
        if first == last:
            split = "val" if number >= len(rows) - _held_out(len(rows)) else "train"
            cells[tuple(first)].append(Sighting(wkb, split))
    for cell, sightings in cells.items():
        yield Extent.around(corner + step * np.add(cell, [[0], [1]])), sightings
