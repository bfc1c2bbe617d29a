"""Dense DINOv2 features of a photo and of the search area, made comparable."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ..align.outlines import polygons_of
from ..api.align import Shapes
from ..engine.job import Job
from ..imagery import GroundImage
from ..roofs.roof_map import RoofExamples, RoofHead, roof_shares, shipped_head
from ..vision.dino import PATCH, Encoder, grid_for
from ..vision.memo import Memo
from ..vision.pictures import cell_centres, resize, sample, scaling, stretch, warp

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
_FEWEST_FOOTPRINTS = 10


def describe(features: torch.Tensor, mean: torch.Tensor, basis: torch.Tensor) -> torch.Tensor:
    """Unit vectors whose dot products compare places.

    Taking off each picture's own mean removes what season and sensor add everywhere; the basis
    weakens what is common in this area, such as "tree", in favour of what is rare.
    """
    return functional.normalize((features - mean) @ basis, dim=-1)


def tints(rgb: NDArray[np.uint8], valid: torch.Tensor) -> torch.Tensor:
    """Each cell's colour beside the picture's own mean, for the (rows, columns) grid of `valid`.

    DINOv2 says little of colour, which is often all that tells one row of houses from the next.
    """
    lab = cv2.cvtColor(resize(rgb, valid.shape[::-1]), cv2.COLOR_RGB2LAB)
    cells = torch.from_numpy(lab).to(valid.device, torch.float32)
    deviations = (cells - cells[valid].mean(dim=0)) / (cells[valid].std(dim=0, correction=0) + 3)
    return 2 * torch.tanh(deviations / 2) * cells.new_tensor(_TINT_WEIGHTS) * valid[..., None]


def compare(
    descriptors: torch.Tensor, place: NDArray[np.float64], others: torch.Tensor
) -> NDArray[np.float32]:
    """How much each cell of `others` looks like `descriptors` around `place`, in deviations.

    `place` is x and y as shares of the width and height.
    """
    rows, columns, _ = descriptors.shape
    gaps = cell_centres(columns, rows) - place * (columns, rows)
    weights = torch.from_numpy(np.exp(-0.5 * np.square(gaps).sum(axis=-1))).to(descriptors)
    return standardised((others @ torch.tensordot(weights, descriptors, dims=2)).cpu().numpy())


def standardised(scores: NDArray[np.floating]) -> NDArray[np.float32]:
    """A map, smoothed, in standard deviations from its mean."""
    smooth = cv2.GaussianBlur(scores, (0, 0), 0.8)
    return (smooth - smooth.mean()) / max(smooth.std(), 1e-9)


@dataclass(frozen=True)
class FeatureMap:
    """The area's (rows, columns, n) descriptors at one scale; zero where there is no imagery."""

    features: torch.Tensor  # as DINOv2 gives them
    valid: NDArray[np.bool_]
    descriptors: torch.Tensor
    tints: torch.Tensor
    basis: torch.Tensor
    to_pixels: NDArray[np.float64]  # (3, 3), from cells


class Overhead:
    """The search area's features, at whichever scales turn out to be needed."""

    def __init__(self, image: GroundImage, encoder: Encoder) -> None:
        self.image = image
        self.encoder = encoder
        self.valid = image.valid
        self._pyramid = [stretch(image.rgb, self.valid)]
        while min(self._pyramid[-1].shape[:2]) > 64:
            self._pyramid.append(resize(self._pyramid[-1], np.divide(self._size(-1), 2)))
        self._levels = Memo(16)

    def _size(self, level: int) -> NDArray[np.int_]:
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

    def level(self, cells: float, job: Job) -> FeatureMap:
        return self._levels.get(cells, lambda: self._encode(cells, job))

    def _encode(self, cells: float, job: Job) -> FeatureMap:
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
        return FeatureMap(
            features,
            valid.cpu().numpy(),
            descriptors,
            colours,
            basis,
            scaling(*self._size(0) / grid),
        )

    def overview(self, job: Job) -> FeatureMap:
        return self.level(self.scales[-3], job)

    def roof_head(self, footprints: Shapes, cells: float, job: Job) -> RoofHead:
        """Refined at one scale on the footprints, if there are enough of them."""
        if len(footprints) < _FEWEST_FOOTPRINTS:
            return shipped_head()
        level, examples = self.level(cells, job), RoofExamples(shipped_head())
        shares = roof_shares(polygons_of(footprints), self.image, level.valid.shape)
        examples.add_mapped(level.features, shares, level.valid)
        return examples.fit()

    def covers(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of (..., 2) points have imagery."""
        return sample(self.valid, points)

    def view(
        self, to_pixels: NDArray[np.float64], backdrop: NDArray[np.uint8], shrink: float
    ) -> NDArray[np.uint8]:
        """The imagery seen through a homography that makes it about `shrink` times smaller.

        `backdrop` gives the size, and shows where there is no imagery.
        """
        level = int(np.clip(np.log2(shrink) + 0.3, 0, len(self._pyramid) - 1))
        to_level, size = scaling(*self._size(level) / self._size(0)), backdrop.shape[1::-1]
        is_covered = warp(self.valid.view(np.uint8), to_pixels, size)[..., None]
        return np.where(
            is_covered, warp(self._pyramid[level], to_level @ to_pixels, size), backdrop
        )
