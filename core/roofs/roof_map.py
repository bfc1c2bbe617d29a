"""A map of the chance of roof: a linear head on DINOv2's features.

The shipped head is a start. `RoofExamples` refines it on footprints of the imagery in hand.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ..geometry import Geometries, rasterise
from ..imagery import GroundImage
from ..vision.pictures import resize

WEIGHTS_FILE = Path(__file__).with_name("weights.txt")
CELL_METRES = 2.8  # the usual; the head was fitted on cells of 1.2 to 6 m
LIKELY = 0.5  # the chance that best parts roofs from the rest, in imagery that it has not seen
_CHANNELS = 384
_SUBCELLS = 4  # to a side of a cell, for measuring its share of roof
_PENALTY = 3000.0  # on leaving the head that is refined, in squared errors of one cell
_UNMAPPED_WEIGHT = 0.2


@dataclass(frozen=True)
class RoofHead:
    """`weights` is (385,): one for each feature, and then a constant."""

    weights: NDArray[np.float32]

    def chance(self, features: torch.Tensor) -> NDArray[np.float32]:
        """From 0 to 1, for (..., 384) features."""
        weights = torch.from_numpy(self.weights).to(features)
        return (features @ weights[:-1] + weights[-1]).clamp(0, 1).cpu().numpy()


@functools.cache
def shipped_head() -> RoofHead:
    return RoofHead(np.loadtxt(WEIGHTS_FILE, np.float32))


def roof_shares(
    footprints: Geometries, image: GroundImage, grid: tuple[int, ...]
) -> NDArray[np.float32]:
    """How much of each cell of a (rows, columns) `grid` over `image` the footprints cover.

    They are in the imagery's CRS.
    """
    fine = _SUBCELLS * grid[0], _SUBCELLS * grid[1]
    step = image.step * image.valid.shape[::-1] / fine[::-1]
    covered = rasterise(footprints, fine, image.origin, step)
    return resize(covered.astype(np.float32), grid[1::-1])


class RoofExamples:
    """Cells whose share of roof is known. Only their sums are kept, so there may be any number."""

    def __init__(self, start: RoofHead) -> None:
        self._start = start
        self._products = np.zeros((_CHANNELS + 1, _CHANNELS + 1))
        self._targets = np.zeros(_CHANNELS + 1)

    def add(
        self, features: torch.Tensor, shares: NDArray[np.float32], weights: NDArray[np.float32]
    ) -> None:
        """(..., 384) features, with the (...) shares of roof and how much each cell counts."""
        cells = features.reshape(-1, _CHANNELS).cpu().numpy()
        cells = np.column_stack([cells, np.ones(len(cells), np.float32)])
        weighted = cells.T * weights.ravel()
        self._products += weighted @ cells
        self._targets += weighted @ shares.ravel()

    def add_mapped(
        self, features: torch.Tensor, shares: NDArray[np.float32], usable: NDArray[np.bool_]
    ) -> None:
        """The same from a layer that may lack roofs: what looks like one is not firmly ground."""
        perhaps_unmapped = (shares == 0) & (self._start.chance(features) > LIKELY)
        weights = np.where(perhaps_unmapped, _UNMAPPED_WEIGHT, 1) * usable
        self.add(features, shares, weights.astype(np.float32))

    def fit(self, penalty: float = _PENALTY) -> RoofHead:
        """Ridge regression towards the head that it started from. The constant is nearly free."""
        start = self._start.weights
        penalties = np.diag([penalty] * _CHANNELS + [1.0])
        change = np.linalg.solve(self._products + penalties, self._targets - self._products @ start)
        return RoofHead((start + change).astype(np.float32))
