"""The portable folder of examples, which holds accepted locations and objects to simulate.

`examples.json` has a `version` and a list of `examples`. Each names its `overhead` picture, and has
an `outline` (WKT in that picture's pixels), a `view` and a `split`. An accepted location also has a
`photo` and a `click`; any other is simulated, from the picture `later` if there is one.
"""

import functools
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from ...api.errors import InputError
from ...api.locate import View
from ...api.locate_learning import EXAMPLES_VERSION, MANIFEST, StoreTile
from ...geometry import rasterise
from ...imagery import GroundImage, on_ground_grid
from ...vision.pictures import sample, scaling, translation, warp
from ..photos import read_photo
from .examples import RESOLUTION, Example, read_picture
from .simulation import simulate_view

_SMALLEST_PIXELS = 16


class Folder:
    """The split "test" is every example: keep a folder apart for it."""

    def __init__(self, root: Path, view: View, split: str, photo_side: int) -> None:
        self._root, self._photo_side = root, photo_side
        self._opened = time.monotonic_ns()
        try:
            manifest = json.loads((root / MANIFEST).read_bytes())
            if manifest["version"] > EXAMPLES_VERSION:
                raise InputError(f"{root} was written by a newer RoofPin; update the plugin.")
            self._entries = [
                {**entry, "outline": shapely.from_wkt(entry["outline"])}
                for entry in manifest["examples"]
                if entry["view"] == view.value and split in (entry["split"], "test")
            ]
        except (OSError, ValueError, LookupError, TypeError, shapely.errors.ShapelyError) as error:
            raise InputError(f"{root / MANIFEST} is damaged; copy the examples again.") from error

    def __len__(self) -> int:
        return len(self._entries)

    def example(self, index: int, rng: np.random.Generator) -> Example:
        entry = self._entries[index]
        overhead, outline = self._picture(entry["overhead"]), entry["outline"]
        mask, box = rasterise(outline, overhead.shape), np.array(outline.bounds)
        if "photo" in entry:
            photo, click = self._picture(entry["photo"]), np.array(entry["click"])
        else:
            ground = self._picture(entry.get("later", entry["overhead"]))
            photo, click = simulate_view(ground, mask, box, self._photo_side, rng)
        return Example(entry["name"], photo, click, overhead, mask, box)

    def _picture(self, name: str) -> NDArray[np.uint8]:
        return _cached_picture(self._root / name, self._opened)


@functools.lru_cache(32)
def _cached_picture(path: Path, opened: int) -> NDArray[np.uint8]:
    """`opened` keeps a folder that was written anew from getting its old pictures."""
    return read_picture(path)


def store_tile(request: StoreTile) -> list[dict[str, Any]]:
    """Objects that are tiny, or not on the imagery, are left out."""
    image, later = on_ground_grid(request.patch, RESOLUTION), None
    valid = image.valid
    if request.later is not None:
        later, later_valid = _onto(on_ground_grid(request.later, RESOLUTION), image)
        valid = valid & later_valid

    def save(rgb: NDArray[np.uint8], name: str) -> str:
        Image.fromarray(rgb).save(Path(request.folder, name), quality=95, compress_level=1)
        return name

    entries, frame = [], shapely.box(0, 0, *valid.shape[::-1])
    for number, sighting in enumerate(request.sightings):
        outline = shapely.transform(shapely.from_wkb(sighting.wkb), image.to_pixels) & frame
        inner = shapely.get_coordinates(outline.point_on_surface())
        if outline.area < _SMALLEST_PIXELS or not sample(valid, inner).all():
            continue
        entry: dict[str, Any] = {
            "name": Path(sighting.photo).name or f"{request.name}, object {number + 1}",
            "outline": shapely.to_wkt(outline, 2),
            "view": sighting.view.value,
            "split": sighting.split,
        }
        if sighting.photo:
            photo = read_photo(sighting.photo)
            entry["photo"] = save(photo.rgb, f"{request.name}-photo-{number}.jpg")
            entry["click"] = photo.to_working(sighting.click).tolist()
        entries.append(entry)
    if not entries:
        return []
    pictures = {"overhead": save(image.rgb, f"{request.name}.png")}
    if later is not None:
        pictures["later"] = save(later, f"{request.name}-later.png")
    return [{**entry, **pictures} for entry in entries]


def _onto(source: GroundImage, grid: GroundImage) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """`source`'s pixels and their validity on `grid`, which is in the same CRS."""
    matrix = translation(*source.to_pixels(grid.origin)) @ scaling(*grid.step / source.step)
    size = grid.valid.shape[::-1]
    return warp(source.rgb, matrix, size), warp(source.valid.astype(np.uint8), matrix, size) > 0
