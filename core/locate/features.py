"""Dense DINOv2 features of a photo and of the search area, made comparable."""

import functools
import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch.nn import functional

from ..api.models import DINOV2
from ..engine.job import Job
from ..imagery import GroundImage
from ..tensors import to_tensor
from .memo import Memo
from .pictures import cell_centres, resize, sample, scaling, stretch, warp
from .weights import load_pretrained

PATCH = 14  # pixels to a cell of features
_TILE_CELLS = 24  # small tiles keep attention cheap, and look as much like a photo as possible
_TILE_MARGIN = 2
_DIMENSIONS = 160
_WHITENING = 0.75  # 0 leaves the principal components as they are; 1 makes them equal
_TINT_WEIGHTS = (
    0.175,
    0.35,
    0.35,
)  # of lightness and the two colour axes, beside a unit descriptor
_FINEST_CELLS = 72
_COARSEST_FINE_CELL_METRES = 14.0
_LEVEL_RATIO = 1.8
_encoders = Memo(2)


class Encoder:
    def __init__(self, folder: str, job: Job) -> None:
        self._network = load_pretrained("Dinov2Model", DINOV2, folder, job)
        self.device = job.device

    def __call__(self, rgb: np.ndarray) -> torch.Tensor:
        """(n, 14 rows, 14 columns, 3) uint8 to (n, rows, columns, channels) float32."""
        pixels = to_tensor(rgb, self.device).to(self._network.dtype)
        tokens = self._network(pixels).last_hidden_state[:, 1:]
        return tokens.unflatten(1, (rgb.shape[1] // PATCH, -1)).float()

    def tiled(self, rgb: np.ndarray, job: Job) -> torch.Tensor:
        """The same for one picture of any size."""
        rows, columns = (_spans(side // PATCH) for side in rgb.shape[:2])
        strips = []
        for number, (top, bottom) in enumerate(rows):
            tiles = []
            for left, right in columns:
                job.progress(number / len(rows), "Studying the imagery")
                y, x = max(top - _TILE_MARGIN, 0), max(left - _TILE_MARGIN, 0)
                down = slice(PATCH * y, PATCH * (bottom + _TILE_MARGIN))
                across = slice(PATCH * x, PATCH * (right + _TILE_MARGIN))
                tile = self(rgb[None, down, across])[0]
                tiles.append(tile[top - y : bottom - y, left - x : right - x])
            strips.append(torch.cat(tiles, dim=1))
        return torch.cat(strips)


def load_encoder(folder: str, job: Job) -> Encoder:
    return _encoders.get((folder, job.device), lambda: Encoder(folder, job))


def _spans(cells: int) -> list[tuple[int, int]]:
    cuts = np.linspace(0, cells, math.ceil(cells / _TILE_CELLS) + 1).round().astype(int)
    return list(itertools.pairwise(cuts.tolist()))


def grid_for(picture: np.ndarray, cells: float) -> np.ndarray:
    """The columns and rows of a grid of about `cells` squared square cells over `picture`."""
    size = np.array(picture.shape[1::-1])
    return np.maximum(np.round(size * cells / np.sqrt(size.prod())), 2).astype(int)


def describe(features: torch.Tensor, mean: torch.Tensor, basis: torch.Tensor) -> torch.Tensor:
    """Unit vectors whose dot products compare places.

    Taking off each picture's own mean removes what season and sensor add everywhere; the basis
    weakens what is common in this area, such as "tree", in favour of what is rare.
    """
    return functional.normalize((features - mean) @ basis, dim=-1)


def tints(rgb: np.ndarray, valid: torch.Tensor) -> torch.Tensor:
    """Each cell's colour beside the picture's own mean, for the (rows, columns) grid of `valid`.

    DINOv2 says little of colour, which is often all that tells one row of houses from the next.
    """
    lab = cv2.cvtColor(resize(rgb, valid.shape[::-1]), cv2.COLOR_RGB2LAB)
    cells = torch.from_numpy(lab).to(valid.device, torch.float32)
    deviations = (cells - cells[valid].mean(dim=0)) / (cells[valid].std(dim=0, correction=0) + 3)
    return 2 * torch.tanh(deviations / 2) * cells.new_tensor(_TINT_WEIGHTS) * valid[..., None]


def compare(descriptors: torch.Tensor, place: np.ndarray, others: torch.Tensor) -> np.ndarray:
    """How much each cell of `others` looks like `descriptors` around `place`, in deviations.

    `place` is x and y as shares of the width and height.
    """
    rows, columns, _ = descriptors.shape
    gaps = cell_centres(columns, rows) - place * (columns, rows)
    weights = torch.from_numpy(np.exp(-0.5 * np.square(gaps).sum(axis=-1))).to(descriptors)
    return standardised((others @ torch.tensordot(weights, descriptors, dims=2)).cpu().numpy())


def standardised(scores: np.ndarray) -> np.ndarray:
    """A map, smoothed, in standard deviations from its mean."""
    smooth = cv2.GaussianBlur(scores, (0, 0), 0.8)
    return (smooth - smooth.mean()) / max(smooth.std(), 1e-9)


@dataclass(frozen=True)
class Level:
    """The area's (rows, columns, n) descriptors at one scale; zero where there is no imagery."""

    descriptors: torch.Tensor
    tints: torch.Tensor
    basis: torch.Tensor
    to_pixels: np.ndarray  # (3, 3), from cells


class Overhead:
    """The search area's features, at whichever scales turn out to be needed."""

    def __init__(self, image: GroundImage, encoder: Encoder) -> None:
        self.image = image
        self.encoder = encoder
        self.valid = image.valid & (image.rgb.max(axis=2) > 0)  # collars are often plain black
        self._pyramid = [stretch(image.rgb, self.valid)]
        while min(self._pyramid[-1].shape[:2]) > 64:
            self._pyramid.append(resize(self._pyramid[-1], np.divide(self._size(-1), 2)))
        self._levels = Memo(16)

    def _size(self, level: int) -> np.ndarray:
        return np.array(self._pyramid[level].shape[1::-1])

    @property
    def side(self) -> float:
        """In pixels, were the area a square."""
        return math.sqrt(self.valid.size)

    @functools.cached_property
    def scales(self) -> list[float]:
        """The cells to a side of each level, finest first."""
        metres = self.side * self.image.resolution
        steps = math.log(metres / _COARSEST_FINE_CELL_METRES / _FINEST_CELLS, _LEVEL_RATIO)
        finer = max(0, round(steps))
        return [_FINEST_CELLS / _LEVEL_RATIO**step for step in range(-finer, 4)]

    def level(self, cells: float, job: Job) -> Level:
        return self._levels.get(cells, lambda: self._encode(cells, job))

    def _encode(self, cells: float, job: Job) -> Level:
        grid = grid_for(self.valid, cells)
        features = self.encoder.tiled(resize(self._pyramid[0], PATCH * grid), job)
        covered = cv2.resize(np.float32(self.valid), grid.tolist(), interpolation=cv2.INTER_AREA)
        valid = torch.from_numpy(covered >= covered.max() / 2).to(features.device)
        mean = features[valid].mean(dim=0)
        centred = features[valid] - mean
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        kept = variances[-_DIMENSIONS:].clamp(min=1e-3 * float(variances[-1]) + 1e-6)
        basis = axes[:, -_DIMENSIONS:] * (kept + kept[0]) ** (-_WHITENING / 2)
        descriptors = describe(features, mean, basis) * valid[..., None]
        colours = tints(self._pyramid[0], valid)
        return Level(descriptors, colours, basis, scaling(*self._size(0) / grid))

    def overview(self, job: Job) -> Level:
        return self.level(self.scales[-3], job)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Which of (..., 2) points have imagery."""
        return sample(self.valid, points)

    def view(self, to_pixels: np.ndarray, size: np.ndarray, shrink: float) -> np.ndarray:
        """The imagery seen through a homography that makes it about `shrink` times smaller."""
        level = int(np.clip(np.log2(shrink) + 0.3, 0, len(self._pyramid) - 1))
        to_level = scaling(*self._size(level) / self._size(0))
        return warp(self._pyramid[level], to_level @ to_pixels, size, fill=(110, 110, 110))
