"""Fit the shipped weights for finding missing roofs, and write core/missing/weights.txt.

    scripts/run python -m roofpin.scripts.fit_missing ../shared/align/banepa_town

The folder is as for fit_roofs.py. It takes about five minutes and 2 GB.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import rasterio
import shapely
import torch
from numpy.typing import NDArray

from ..core.align.outlines import translated
from ..core.api.locate import Models
from ..core.api.missing import PIXEL_METRES as _WORK_METRES
from ..core.api.missing import Role
from ..core.engine.job import Job
from ..core.missing.features import Encoders
from ..core.missing.learning import Schedule, TrainingWindow, fit_traits, train
from ..core.missing.network import WEIGHTS_FILE, GapNetwork
from ..core.missing.view import MappedView
from ..core.vision.pictures import project, resize, rotation, scaling, translation, warp
from .decoys import with_decoys
from .fit_roofs import CREDIT, PIXEL_METRES, as_another_sensor
from .town import CORNER, make_town

_HEADER = "The network that finds missing roofs, a tensor a line. See scripts/fit_missing.py."
_CROPS, _PLAIN_CROPS, _SIDE = 750, 600, 224
_PIXEL_METRES = 0.12, 0.42  # Banepa's houses are small, so it is mostly shown enlarged
_SCHEDULE = Schedule(steps=4000, rate=4e-3, mapped=0.97)
_TOWN_SEEDS, _CROPS_OF_TOWN = range(100, 106), 8
_HUE_TURN = 25  # of 256


def views_of(scene: Path) -> Iterator[MappedView]:
    """Crops at any scale and angle, and in other colours."""
    with rasterio.open(scene / "image.tif") as raster:
        rgb, grid = np.dstack(raster.read()), raster.transform
    roofs = shapely.make_valid(pyogrio.read_dataframe(scene / "truth.gpkg").geometry.to_numpy())
    roofs = shapely.transform(roofs, lambda points: (points - (grid.c, grid.f)) / (grid.a, grid.e))
    random, frame = np.random.default_rng(0), shapely.box(0, 0, _SIDE, _SIDE)
    for number in range(_CROPS):
        side = _SIDE * np.exp(random.uniform(*np.log(_PIXEL_METRES))) / PIXEL_METRES
        reach = side / np.sqrt(2)
        middle = random.uniform(reach, np.subtract(rgb.shape[1::-1], reach))
        turn = rotation(random.uniform(0, 2 * np.pi)) @ scaling(random.choice([-1, 1]), 1)
        to_scene = translation(*middle) @ turn @ translation(-side / 2, -side / 2)
        crop = resize(warp(rgb, to_scene, (side, side)), (_SIDE, _SIDE))
        to_crop = scaling(_SIDE / side, _SIDE / side) @ np.linalg.inv(to_scene)
        shapes = shapely.transform(roofs, functools.partial(project, to_crop))
        shapes = shapes[shapely.intersects(shapes, frame)]
        if number >= _PLAIN_CROPS:
            crop = with_decoys(crop, shapes, PIXEL_METRES * side / _SIDE, random)
        if number % 4:
            crop = as_another_sensor(crop, random)
        if number % 3 == 0:
            hues = cv2.cvtColor(crop, cv2.COLOR_RGB2HSV_FULL)
            hues[..., 0] += np.uint8(random.integers(-_HUE_TURN, _HUE_TURN) % 256)
            crop = cv2.cvtColor(hues, cv2.COLOR_HSV2RGB_FULL)
        if number % 10 == 1:
            crop = cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        yield _fully_mapped(crop, shapes)


def drawn_views() -> Iterator[MappedView]:
    """Crops of drawn towns. Without them, the painted decoys would make any drawn roof suspect."""
    generator, frame = np.random.default_rng(1), shapely.box(0, 0, _SIDE, _SIDE)
    for seed in _TOWN_SEEDS:
        town = make_town(seed=seed, blocks=(2, 2), resolution=generator.uniform(0.25, 0.5))
        rgb = resize(
            town.image, np.multiply(town.image.shape[1::-1], town.resolution / _WORK_METRES)
        )
        roofs = shapely.transform(
            town.roofs, lambda points: (points - CORNER) / _WORK_METRES * [1, -1]
        )
        for _ in range(_CROPS_OF_TOWN):
            left, top = generator.integers(np.subtract(rgb.shape[1::-1], _SIDE))
            shapes = translated(roofs, np.tile([-left, len(rgb) - top], (len(roofs), 1)))
            crop = rgb[top : top + _SIDE, left : left + _SIDE]
            yield _fully_mapped(
                np.ascontiguousarray(crop), shapes[shapely.intersects(shapes, frame)]
            )


def _fully_mapped(rgb: NDArray[np.uint8], roofs: NDArray[np.object_]) -> MappedView:
    roles = np.full(len(roofs), Role.ON_ROOF, np.uint8)
    return MappedView(rgb, np.ones(rgb.shape[:2], bool), roofs, roles, np.zeros(2), np.ones(2))


def fit(encoded: list[tuple[MappedView, list[torch.Tensor]]], job: Job) -> GapNetwork:
    torch.manual_seed(0)
    network = GapNetwork().to(job.device)
    for number, standardiser in enumerate(network.standardisers):
        cells = torch.cat([levels[number].flatten(0, 1)[::5].float() for _, levels in encoded])
        standardiser.mean, standardiser.deviation = cells.mean(dim=0), cells.std(dim=0) + 1e-3
    windows = [TrainingWindow.of(view, network.standardised(levels)) for view, levels in encoded]
    train(network, windows, _SCHEDULE, job)
    fit_traits(network, windows)
    return network


def write(network: GapNetwork) -> None:
    comments = [f"# {line}" for line in (_HEADER, *CREDIT.splitlines())]
    rows = [" ".join(f"{x:.3g}" for x in array.flat) for array in network.weights().values()]
    WEIGHTS_FILE.write_text("\n".join([*comments, *rows, ""]))


def main(scene: Path) -> None:
    job = Job()
    encoders = Encoders(Models(), job)
    with torch.no_grad():
        encoded = [(view, encoders(view.rgb).levels) for view in [*views_of(scene), *drawn_views()]]
    write(fit(encoded, job))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
