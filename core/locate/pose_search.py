"""Trying a photo at every place, heading, scale, tilt and roll.

Each cell of the photo is compared once with every cell of the area. A pose's score at all places
is then a sum of those maps, each shifted to where the pose puts its cell.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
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
    warp,
)
from .features import FeatureMap, Overhead, describe, tints
from .poses import Lens, Pose, distinct, is_near

_LENSES = (Lens(0), Lens(42, 2.0), Lens(42), Lens(60))
_HEADINGS = tuple(np.arange(7.5, 360, 15))
# Cells to a side of the photo, and the cells of the area that it is tried as covering: features
# compare best between pictures of one scale. The smallest serves the finest level alone.
_SPANS = {8: (6.1, 7.4, 9.0), 12: (11.0, 13.4), 17: (16.3,)}
_PEAKS = 8
_LEEWAY_CELLS = 2, 6  # the least and the most that a pose may lie from where its station puts it
_CELLS_AT_ONCE = 2**18  # of shifted maps, so that the sums stay in the processor's cache


@dataclass(frozen=True)
class Hints:
    """What to try. Lengths are in the imagery's pixels, and headings are from its top.

    Attributes:
        span: the side of the photo's footprint.
        station: x and y of the camera, and how far off that may be. Each pose then has one place
            to be tried at, so there is time for many more lenses.
    """

    lenses: tuple[Lens, ...] = _LENSES
    headings: tuple[float, ...] = _HEADINGS
    span: float | None = None
    station: tuple[float, float, float] | None = None

    def allows(self, span: float) -> bool:
        return self.span is None or 1 / 1.5 < span / self.span < 1.5


class PhotoFeatures:
    """A photo's features in four quarter turns, because DINOv2's change when a picture turns."""

    def __init__(self, rgb: NDArray[np.uint8], encoder: Encoder) -> None:
        self.rgb = stretch(rgb)
        self.size = np.array(rgb.shape[1::-1])
        self._encoder = encoder
        self._turned: dict[int, torch.Tensor] = {}
        self._upright: dict[tuple[int, tuple[int, ...]], torch.Tensor] = {}

    def upright(self, cells: int, box: tuple[int, ...] = ()) -> torch.Tensor:
        """(rows, columns, channels) with about `cells` squared cells, of a `box` or of it all."""
        left, top, right, bottom = box = box or (0, 0, *self.size)
        if (cells, box) not in self._upright:
            part = _on_grid(self.rgb[top:bottom, left:right], cells)
            self._upright[cells, box] = self._encoder(part[None])[0]
        return self._upright[cells, box]

    def view(self, to_photo: NDArray[np.float64], size: NDArray[np.int_]) -> NDArray[np.uint8]:
        """A picture of `size` that shows the photo at `to_photo`, a scaling and a shift."""
        shrink = np.maximum(np.diag(to_photo)[:2], 1)
        small = resize(self.rgb, self.size / shrink)
        to_small = scaling(*small.shape[1::-1] / self.size) @ to_photo
        return warp(small, to_small, size, border=cv2.BORDER_REFLECT)

    def turned(self, cells: int) -> torch.Tensor:
        """(4, rows, columns, channels), each laid out upright, for 0 to 3 clockwise turns."""
        if cells not in self._turned:
            small = _on_grid(self.rgb, cells)
            others = [self._encoder(np.rot90(small, -n)[None])[0].rot90(n) for n in (1, 2, 3)]
            self._turned[cells] = torch.stack([self.upright(cells), *others])
        return self._turned[cells]


def _on_grid(rgb: NDArray[np.uint8], cells: int) -> NDArray[np.uint8]:
    return resize(rgb, PATCH * grid_for(rgb, cells))


def search_poses(
    photo: PhotoFeatures, overhead: Overhead, hints: Hints, count: int, job: Job
) -> list[Pose]:
    """The likeliest poses. Scores are in standard deviations of all scores at that scale."""
    found: list[Pose] = []
    for scale, cells in itertools.product(overhead.scales, _SPANS):
        spans = [span for span in _SPANS[cells] if hints.allows(span * overhead.side / scale)]
        if spans and (cells != min(_SPANS) or scale == overhead.scales[0]):
            search = _LevelSearch(photo, cells, spans, overhead.level(scale, job), hints)
            found += (
                search.from_station(*hints.station, job) if hints.station else search.anywhere(job)
            )
    return distinct(found, count)


class _ShiftedMaps:
    """Each photo cell's likeness to the whole area, readable at any shift up to `reach` cells."""

    def __init__(self, photo: torch.Tensor, area: torch.Tensor, reach: int) -> None:
        self._reach = reach
        maps = photo.flatten(0, 1) @ area.flatten(0, 1).T
        self._padded = functional.pad(maps.view(-1, *area.shape[:2]), (reach,) * 4)

    def sum(
        self, cells: NDArray[np.int_], offsets: NDArray[np.float64], shape: tuple[int, ...]
    ) -> torch.Tensor:
        """Scores of the (n,) `cells` put at (poses, n, 2) `offsets` from each of the area's first
        `shape` rows and columns, as (poses, rows, columns)."""
        _, height, width = self._padded.shape
        last = np.array([width - shape[1], height - shape[0]])
        x, y = np.moveaxis((offsets.round().astype(int) + self._reach).clip(0, last), -1, 0)
        starts = torch.from_numpy((cells * height + y) * width + x).to(self._padded.device)
        # A window from every value onwards. One index picks them far faster than three would.
        count = self._padded.numel() - (shape[0] - 1) * width - (shape[1] - 1)
        windows = self._padded.as_strided((count, *shape), (1, width, 1))
        room = _CELLS_AT_ONCE * (256 if windows.is_cuda else 1)
        batch = max(1, room // (len(cells) * shape[0] * shape[1]))
        sums = [
            windows.index_select(0, some.flatten()).unflatten(0, some.shape).sum(dim=1)
            for some in starts.split(batch)
        ]
        return torch.cat(sums) / np.sqrt(len(cells))


@dataclass(frozen=True)
class _Trials:
    """Poses that share a lens and a quarter turn.

    Attributes:
        matrices: (poses, 3, 3), from the photo to the area's cells around the photo's middle.
        cells: (n,) indices of the photo's cells that are near enough to match.
        offsets: (poses, n, 2), where the matrices put those.
        stations: (poses, 2), where they put the camera.
    """

    maps: _ShiftedMaps
    matrices: NDArray[np.float64]
    cells: NDArray[np.int_]
    offsets: NDArray[np.float64]
    stations: NDArray[np.float64]


class _LevelSearch:
    """The photo at one size against the area at one scale."""

    def __init__(
        self, photo: PhotoFeatures, cells: int, spans: list[float], level: FeatureMap, hints: Hints
    ) -> None:
        self._photo, self._spans, self._level, self._hints = photo, spans, level, hints
        self._features = photo.turned(cells)
        self._shape = tuple(level.descriptors.shape[:2])

    def _trials(self, job: Job) -> Iterator[_Trials]:
        features, level, size = self._features, self._level, self._photo.size
        descriptors = describe(features, features.mean(dim=(0, 1, 2)), level.basis)
        colours = tints(self._photo.rgb, torch.ones_like(features[0, ..., 0], dtype=torch.bool))
        area = torch.cat([level.descriptors, level.tints], dim=-1)
        grid = np.array([features.shape[2], features.shape[1]])
        points = (cell_centres(*grid) * size / grid).reshape(-1, 2)
        for turn in range(4):
            placings = np.array(
                [
                    rotation(np.radians(heading)) @ scaling(unit, unit)
                    for unit in np.divide(self._spans, np.sqrt(size.prod()))
                    for heading in self._hints.headings
                    if round(heading / 90) % 4 == turn
                ]
            )
            if not len(placings):
                continue
            ours = torch.cat([descriptors[turn], colours], dim=-1)
            maps = _ShiftedMaps(ours, area, reach=int(1.3 * max(self._spans)) + _LEEWAY_CELLS[1])
            turns = placings[:, :2, :2].swapaxes(1, 2)
            for lens in self._hints.lenses:
                job.progress(0.7, "Placing the photo")
                flat = lens.to_ground(size)
                near = np.flatnonzero(is_near(flat, size, points))
                offsets = project(flat, points[near]) @ turns
                yield _Trials(maps, placings @ flat, near, offsets, lens.station(size) @ turns)

    def anywhere(self, job: Job) -> list[Pose]:
        best = torch.full(self._shape, -torch.inf, device=self._features.device)
        winners = torch.zeros_like(best, dtype=torch.long)
        total, energy = torch.zeros_like(best), 0.0
        matrices: list[NDArray[np.float64]] = []
        for trials in self._trials(job):
            scores = trials.maps.sum(trials.cells, trials.offsets, self._shape)
            top, which = scores.max(dim=0)
            winners = torch.where(top > best, which + len(matrices), winners)
            best = torch.maximum(best, top)
            total += scores.sum(dim=0)
            energy += float(scores.square().mean()) * len(scores)
            matrices += list(trials.matrices)
        # Ground that merely resembles the photo as a whole scores well in every pose.
        usual = total / len(matrices)
        variance = energy / len(matrices) - float(usual.square().mean())
        deviations = (best - usual).cpu().numpy() / np.sqrt(max(variance, 1e-12))
        return [
            self._pose(matrices[int(winners[y, x])], np.array([x, y]), deviations[y, x])
            for x, y in peaks(deviations, _PEAKS)
        ]

    def from_station(self, east: float, south: float, error: float, job: Job) -> list[Pose]:
        station = project(np.linalg.inv(self._level.to_pixels), (east, south)) - 0.5
        leeway = int(np.clip(1.5 + error / self._level.to_pixels[0, 0], *_LEEWAY_CELLS))
        side = 2 * leeway + 1
        found, energies = [], []
        for trials in self._trials(job):
            corners = (station - trials.stations).round() - leeway
            scores = trials.maps.sum(trials.cells, trials.offsets + corners[:, None], (side, side))
            best = int(scores.argmax())
            pose, y, x = np.unravel_index(best, scores.shape)
            found.append((float(scores.max()), trials.matrices[pose], corners[pose] + (x, y)))
            # Scores are measured against those at all places, of which one pose is a fair sample.
            everywhere = trials.maps.sum(trials.cells, trials.offsets[:1], self._shape)
            energies.append(float(everywhere.square().mean()))
        deviation = max(np.sqrt(np.mean(energies)), 1e-6)
        poses = [self._pose(matrix, cell, score / deviation) for score, matrix, cell in found]
        return distinct([pose for pose in poses if pose.score > 0], _PEAKS)

    def _pose(self, matrix: NDArray[np.float64], cell: NDArray[np.float64], score: float) -> Pose:
        to_pixels = self._level.to_pixels @ translation(*cell + 0.5) @ matrix
        return Pose(to_pixels, self._photo.size, float(score))
