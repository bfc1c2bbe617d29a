"""Trying a photo at every place, heading, scale and tilt.

Each cell of the photo is compared once with every cell of the area. A pose's score at all places
is then a sum of those maps, each shifted to where the pose puts its cell.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ..engine.job import Job
from ..vision.dino import PATCH, Encoder, grid_for
from ..vision.pictures import (
    cell_centres,
    peaks,
    project,
    resize,
    rotation,
    scaling,
    stretch,
    translation,
)
from .features import FeatureMap, Overhead, describe, tints
from .poses import Lens, Pose, distinct, is_near

_LENSES = (Lens(0), Lens(42, 2.0), Lens(42), Lens(60))
_HEADINGS = tuple(np.arange(7.5, 360, 15))
# Cells to a side of the photo, and the cells of the area that it is tried as covering: features
# compare best between pictures of one scale. The smallest serves the finest level alone.
_SPANS = {8: (6.1, 7.4, 9.0), 12: (11.0, 13.4), 17: (16.3,)}
_PEAKS = 8
_CELLS_AT_ONCE = 2**20  # of shifted maps, so that the sums stay in the processor's cache


@dataclass(frozen=True)
class Hints:
    """What to try. Lengths are in the imagery's pixels, and headings are from its top.

    Attributes:
        span: the side of the photo's footprint.
        middle: x and y of the footprint's middle, and how far off that may be.
    """

    lenses: tuple[Lens, ...] = _LENSES
    headings: tuple[float, ...] = _HEADINGS
    span: float | None = None
    middle: tuple[float, float, float] | None = None

    def allows(self, span: float) -> bool:
        return self.span is None or 1 / 1.5 < span / self.span < 1.5


class PhotoFeatures:
    """A photo's features in four quarter turns, because DINOv2's change when a picture turns."""

    def __init__(self, rgb: np.ndarray, encoder: Encoder) -> None:
        self.rgb = stretch(rgb)
        self.size = np.array(rgb.shape[1::-1])
        self._encoder = encoder
        self._turned: dict[int, torch.Tensor] = {}

    def turned(self, cells: int) -> torch.Tensor:
        """(4, rows, columns, channels), each laid out upright, for 0 to 3 clockwise turns."""
        if cells not in self._turned:
            small = resize(self.rgb, PATCH * grid_for(self.rgb, cells))
            even, odd = (
                self._encoder(np.stack([np.rot90(small, -turn), np.rot90(small, -turn - 2)]))
                for turn in (0, 1)
            )
            turns = (even[0], odd[0], even[1], odd[1])
            self._turned[cells] = torch.stack([f.rot90(turn) for turn, f in enumerate(turns)])
        return self._turned[cells]


def search_poses(
    photo: PhotoFeatures, overhead: Overhead, hints: Hints, count: int, job: Job
) -> list[Pose]:
    """The likeliest poses. Scores are in standard deviations of all scores at that scale."""
    found: list[Pose] = []
    for scale, cells in itertools.product(overhead.scales, _SPANS):
        spans = [span for span in _SPANS[cells] if hints.allows(span * overhead.side / scale)]
        if spans and (cells != min(_SPANS) or scale == overhead.scales[0]):
            level = overhead.level(scale, job)
            found += _search_level(photo, cells, spans, level, hints, job)
    return distinct(found, count)


def _search_level(
    photo: PhotoFeatures, cells: int, spans: list[float], level: FeatureMap, hints: Hints, job: Job
) -> list[Pose]:
    features = photo.turned(cells)
    descriptors = describe(features, features.mean(dim=(0, 1, 2)), level.basis)
    colours = tints(photo.rgb, torch.ones_like(features[0, ..., 0], dtype=torch.bool))
    area = torch.cat([level.descriptors, level.tints], dim=-1)
    grid = np.array([features.shape[2], features.shape[1]])
    points = (cell_centres(*grid) * photo.size / grid).reshape(-1, 2)
    matrices: list[np.ndarray] = []
    best = torch.full(level.descriptors.shape[:2], -torch.inf, device=features.device)
    winners, energy = torch.zeros_like(best, dtype=torch.long), 0.0
    for turn in range(4):
        headings = [heading for heading in hints.headings if round(heading / 90) % 4 == turn]
        if not headings:
            continue
        ours = torch.cat([descriptors[turn], colours], dim=-1)
        maps = _ShiftedMaps(ours, area, reach=int(1.3 * max(spans)))
        for lens in hints.lenses:
            job.progress(0.7, "Placing the photo")
            flat = lens.to_ground(photo.size)
            near = np.flatnonzero(is_near(flat, photo.size, points))
            tried = [
                rotation(np.radians(heading)) @ scaling(unit, unit) @ flat
                for unit in np.divide(spans, np.sqrt(photo.size.prod()))
                for heading in headings
            ]
            scores = maps.sum(near, np.stack([project(m, points[near]) for m in tried]))
            top, which = scores.max(dim=0)
            winners = torch.where(top > best, which + len(matrices), winners)
            best = torch.maximum(best, top)
            energy += float(scores.square().mean()) * len(tried)
            matrices += tried
    deviations = best.cpu().numpy() / max(np.sqrt(energy / len(matrices)), 1e-6)
    if hints.middle is not None:
        places = project(level.to_pixels, cell_centres(best.shape[1], best.shape[0]))
        deviations[np.linalg.norm(places - hints.middle[:2], axis=-1) > hints.middle[2]] = 0
    return [
        Pose(
            level.to_pixels @ translation(x + 0.5, y + 0.5) @ matrices[int(winners[y, x])],
            photo.size,
            float(deviations[y, x]),
        )
        for x, y in peaks(deviations, _PEAKS)
    ]


class _ShiftedMaps:
    """Each photo cell's likeness to the whole area, readable at any shift up to `reach` cells."""

    def __init__(self, photo: torch.Tensor, area: torch.Tensor, reach: int) -> None:
        self._reach = reach
        rows, columns, _ = area.shape
        maps = photo.flatten(0, 1) @ area.flatten(0, 1).T
        padded = functional.pad(maps.view(-1, rows, columns), (reach,) * 4)
        self._windows = padded.unfold(1, rows, 1).unfold(2, columns, 1)

    def sum(self, cells: np.ndarray, offsets: np.ndarray) -> torch.Tensor:
        """(poses, rows, columns) scores of the (n,) `cells` put at (poses, n, 2) `offsets`."""
        device = self._windows.device
        shifts = torch.from_numpy(offsets.round().astype(int) + self._reach).to(device)
        x, y = shifts.clamp(0, 2 * self._reach).unbind(dim=-1)
        which = torch.from_numpy(cells).to(device)
        room = _CELLS_AT_ONCE * (64 if device.type == "cuda" else 1)
        batch = max(1, room // (len(cells) * self._windows[0, 0, 0].numel()))
        sums = [
            self._windows[which, down, across].sum(dim=1)
            for down, across in zip(y.split(batch), x.split(batch))
        ]
        return torch.cat(sums) / np.sqrt(len(cells))
