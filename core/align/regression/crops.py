"""Squares of imagery with the boxes of the footprints in them, as the network takes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader

from ...api.align import Shapes
from ...api.imagery import Patch
from ...api.offsets import CROP
from ...engine.device import fast_dtype
from ...engine.job import Job
from ...imagery import on_ground_grid
from ..outlines import centres, polygons_of
from .network import OffsetNetwork

CORE = 128  # pixels: the middle of a crop, whose footprints it answers for
_CROPS_AT_ONCE = 8


@dataclass(frozen=True)
class Sheet:
    """An image with a blank border, and footprints' (n, 4) boxes and (n, 2) centroids on it."""

    rgb: NDArray[np.uint8]
    boxes: NDArray[np.float64]
    centroids: NDArray[np.floating]

    @classmethod
    def of(cls, patch: Patch, shapes: Shapes, resolution: float) -> Sheet:
        image = on_ground_grid(patch, resolution, CORE)
        polygons = shapely.transform(polygons_of(shapes), lambda xy: image.to_pixels(xy) + CROP)
        rgb = np.pad(image.rgb, ((CROP, CROP), (CROP, CROP), (0, 0)))
        return cls(rgb, shapely.bounds(polygons), centres(polygons))

    def around(self, middle: NDArray[np.int_]) -> Crop:
        within = (self.centroids >= middle - CORE / 2) & (self.centroids < middle + CORE / 2)
        corner = (middle - CROP // 2).clip(0, np.array(self.rgb.shape[1::-1]) - CROP)
        return Crop(self, corner, np.flatnonzero(within.all(axis=1)))

    def crops(self) -> list[Crop]:
        """Each footprint in one, on a grid that overlapping sheets share."""
        cells = np.unique((self.centroids - CROP) // CORE, axis=0).astype(int)
        return [self.around(cell * CORE + CROP + CORE // 2) for cell in cells]


@dataclass(frozen=True)
class Crop:
    sheet: Sheet
    corner: NDArray[np.int_]
    rows: NDArray[np.int_]


def run(network: OffsetNetwork, crops: Sequence[Crop], device: torch.device) -> Tensor:
    """The offsets of each crop's rows, end to end."""
    images, boxes, centroids = [], [], []
    for number, crop in enumerate(crops):
        (x, y), sheet = crop.corner, crop.sheet
        low, high = np.hsplit(sheet.boxes[crop.rows], 2)
        images.append(sheet.rgb[y : y + CROP, x : x + CROP])
        local = (np.hstack([low, high]) - (x, y, x, y)).clip(0, CROP)
        boxes.append(np.insert(local, 0, number, axis=1))
        centroids.append((sheet.centroids[crop.rows] - low) / (high - low))
    geometry = [torch.as_tensor(np.vstack(v), dtype=torch.float32) for v in (boxes, centroids)]
    precision = fast_dtype(device)
    with torch.autocast(device.type, precision, enabled=precision is not torch.float32):
        return network(*(t.to(device) for t in (torch.from_numpy(np.stack(images)), *geometry)))


@torch.inference_mode()
def predict(network: OffsetNetwork, sheet: Sheet, job: Job) -> NDArray[np.floating]:
    """The (n, 2) offset of each of the sheet's footprints."""
    offsets = np.zeros((len(sheet.boxes), 2))
    size = job.batch_size(_CROPS_AT_ONCE)
    batches: DataLoader[Crop] = DataLoader(sheet.crops(), size, collate_fn=list)  # type: ignore[arg-type]
    for crops in batches:
        job.check()
        rows = np.concatenate([crop.rows for crop in crops])
        offsets[rows] = run(network, crops, job.device).cpu().numpy()
    return offsets
