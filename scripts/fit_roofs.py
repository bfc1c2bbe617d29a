"""Fit the shipped roof head, and write core/roofs/weights.txt.

    scripts/run python -m roofpin.scripts.fit_roofs ../shared/align/banepa_town

The folder holds `image.tif` and the roofs as `truth.gpkg`, in one CRS. Banepa is the only scene
whose licence lets weights ship.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import torch
from numpy.typing import NDArray

from ..core.engine.job import Job
from ..core.geometry import rasterise
from ..core.roofs.roof_map import WEIGHTS_FILE, RoofExamples, RoofHead
from ..core.vision.dino import PATCH, load_encoder
from ..core.vision.pictures import resize, rotation, stretch, translation, warp

_HEADER = """\
The roof head: 384 weights on DINOv2 small's last layer, and a constant. See scripts/fit_roofs.py.
"""
CREDIT = """\
Fitted on Banepa, Nepal, from the sample data of the Humanitarian OpenStreetMap Team's fAIr
(hotosm/fAIr-models), CC BY 4.0: imagery from OpenAerialMap, buildings by OpenStreetMap
contributors."""
PIXEL_METRES = 0.132
_CROPS, _CROP_CELLS = 240, 16
_CELL_METRES = 1.2, 6.0
_PENALTY_PER_CELL = 1.0  # heavy, because the head must serve in towns that look nothing like this


def as_another_sensor(rgb: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.uint8]:
    """Blurred, and with other colours."""
    size = np.array(rgb.shape[:2])
    blurred = resize(resize(rgb, size / random.uniform(1, 3)), size) / 255
    grey = blurred.mean(axis=2, keepdims=True)
    faded = (grey + (blurred - grey) * random.uniform(0.2, 1.3)).clip(0, 1)
    gamma = random.uniform(0.7, 1.4) * random.uniform(0.9, 1.1, 3)
    return (255 * faded**gamma).astype(np.uint8)


@torch.inference_mode()
def main(scene: Path) -> None:
    with rasterio.open(scene / "image.tif") as raster:
        rgb, grid = stretch(np.dstack(raster.read())), raster.transform
    roofs = pyogrio.read_dataframe(scene / "truth.gpkg").geometry.to_numpy()
    is_roof = rasterise(roofs, rgb.shape, (grid.c, grid.f), (grid.a, grid.e)).astype(np.float32)
    encoder, random = load_encoder("", Job()), np.random.default_rng(0)
    examples = RoofExamples(RoofHead(np.zeros(385, np.float32)))
    for number in range(_CROPS):
        side = _CROP_CELLS * np.exp(random.uniform(*np.log(_CELL_METRES))) / PIXEL_METRES
        reach = side / np.sqrt(2)
        middle = random.uniform(reach, np.subtract(rgb.shape[1::-1], reach))
        turn = rotation(random.uniform(0, 2 * np.pi))
        to_scene = translation(*middle) @ turn @ translation(-side / 2, -side / 2)
        crop = resize(warp(rgb, to_scene, (side, side)), (PATCH * _CROP_CELLS,) * 2)
        shares = resize(warp(is_roof, to_scene, (side, side)), (_CROP_CELLS,) * 2)
        if number % 2:
            crop = as_another_sensor(crop, random)
        examples.add(encoder(crop[None])[0], shares, np.ones_like(shares))
    head = examples.fit(_PENALTY_PER_CELL * _CROPS * _CROP_CELLS**2)
    np.savetxt(WEIGHTS_FILE, head.weights, "%.6f", header=_HEADER + CREDIT)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
