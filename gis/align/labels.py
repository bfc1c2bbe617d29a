"""Chips of imagery and building masks for training a segmentation model."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsFeedback

from ...core.api import fields
from ...core.api.bounds import reach_into
from ...core.api.errors import InputError
from ...core.api.files import staged
from ...core.api.imagery import Patch
from ...core.api.masks import Burn
from ...core.api.statuses import REMOVED, Status
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.reading import inspect
from ..engine import engine_work
from ..footprints import Footprints
from ..output.crs import output_crs
from ..output.geotiff import GeoTiff

FOLDERS = ("images", "masks", "confidence")
_UNVERIFIED = (Status.REVIEW, Status.REJECTED, Status.CANT_TELL, Status.NO_IMAGERY)
_GROUND = -1  # burnt where no building is: the sign tells it apart, and the size is its confidence
_SERVICE_RESOLUTION = 0.3  # metres a pixel, where the imagery has none of its own


def export_labels(
    footprints: Footprints,
    imagery: Imagery,
    size: int,
    resolution: float,
    skip_review: bool,
    folder: Path,
    feedback: QgsFeedback,
) -> tuple[int, int]:
    """Write the chips that hold a building. Returns the numbers written and left out."""
    if any((folder / name).exists() for name in FOLDERS):
        raise InputError(f"{folder} already holds chips; choose an empty folder.")
    work = engine_work(feedback)
    reading = footprints.read(imagery.crs, work)
    buildings = inspect(reading.shapes, work)
    standing = (buildings.area > 0) & ~reading.has(*REMOVED)
    rows = np.flatnonzero(standing & reach_into(buildings.bounds, imagery.extent))
    if not len(rows):
        raise InputError(
            f"{footprints.name} and {imagery.name} do not overlap; check each layer's CRS."
        )
    trust = (
        reading.trust if fields.is_result(footprints.fields.names()) else np.ones(len(reading.ids))
    )
    unverified = reading.has(*_UNVERIFIED)
    resolution = resolution or (_SERVICE_RESOLUTION if imagery.is_service else 1e-6)
    x, y = buildings.vertex[rows[0]]
    corner, step = imagery.grid(x, y, resolution)

    chips = collections.defaultdict(list)
    spans = (buildings.bounds[rows].reshape(-1, 2, 2) - corner) // (size * step)
    for row, ((west, south), (east, north)) in zip(rows, spans.astype(int).tolist()):
        for column in range(west, east + 1):
            for line in range(north, south + 1):
                chips[line, column].append(row)
    wanted = sorted(c for c, held in chips.items() if not (skip_review and unverified[held].any()))

    def requests() -> Iterator[tuple[tuple[str, Patch], Burn]]:
        for line, column in wanted:
            patch = imagery.read_pixels(np.array([column, line]) * size, size, step, work)
            held = np.array(chips[line, column])
            held = held[np.argsort(trust[held])]  # where two overlap, the more trusted is on top
            grid = patch.pixels.shape[:2], patch.origin, patch.step
            burn = Burn(reading.shapes[held], trust[held].astype(np.float32), _GROUND, *grid)
            yield (f"chip_{line}_{column}.tif", patch), burn

    written, crs = 0, output_crs(imagery.crs)
    with staged(folder / FOLDERS[0]) as draft:
        for number, ((name, patch), burnt) in enumerate(work.call_each(requests(), ahead=4), 1):
            layers = _layers(patch, burnt[None])
            if layers[1].any():
                for kind, pixels in zip(FOLDERS, layers):
                    path = draft.with_name(kind) / name
                    path.parent.mkdir(exist_ok=True)
                    chip = GeoTiff(pixels, patch.origin, patch.step, crs)
                    chip.write(path, is_crs_proven=written > 0)
                written += 1
            work.advance(number / len(wanted))
        work.check()
        if not written:
            raise InputError(
                "No chip is left to write; review the buildings, use smaller chips, "
                "or keep the chips with buildings under review."
            )
    return written, len(chips) - len(wanted)


def _layers(patch: Patch, burnt: NDArray[np.float32]) -> tuple[NDArray[np.generic], ...]:
    """Image, mask and confidence as (bands, height, width). Without imagery, all are 0."""
    valid = patch.pixels[..., 3] == 255
    image = patch.pixels[..., 2::-1].transpose(2, 0, 1)
    return image, ((burnt >= 0) & valid).astype(np.uint8), abs(burnt) * valid
