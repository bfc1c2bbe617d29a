"""How much a thing looks like the roofs that the layer has."""

from collections.abc import Sequence

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from ..api.missing import ExampleLooks, Role
from ..geometry import rasterise
from ..vision.pictures import resize, sample
from .features import dino_block_at
from .network import CHANNELS, MEANING
from .view import MappedView

_CELL_PIXELS, _SUBCELLS = 16, 4  # of the coarsest features, and of measuring a cell's share
_MOST_EXAMPLES = 800
_NEAREST = 3
_LEAST_SPREAD = 0.03  # of products of unit vectors; an estate of one design would have none
_CENTRING = 0.5  # of the examples' mean; taking all of it away would make a typical roof unusual
_MOST_UNLIKENESS = 5.0


def looks_of(shape: shapely.Geometry, coarse: torch.Tensor) -> NDArray[np.float32]:
    """The mean of the coarsest level's features over a shape in pixels."""
    low, high = np.reshape(shape.bounds, (2, 2)) / _CELL_PIXELS
    left, top = low.astype(int).clip(0, np.subtract(coarse.shape[1::-1], 1))
    right, bottom = np.maximum(high.astype(int), (left, top)) + 1
    cells = coarse[top:bottom, left:right].float().cpu().numpy()
    corner, step = _CELL_PIXELS * np.array([left, top]), (_CELL_PIXELS / _SUBCELLS,) * 2
    inside = rasterise(shape, (_SUBCELLS * len(cells), _SUBCELLS * cells.shape[1]), corner, step)
    weights = resize(inside.astype(np.float32), cells.shape[1::-1]) ** 2 + 1e-6
    return np.tensordot(weights / weights.sum(), cells, 2)


def examples_in(views: Sequence[tuple[MappedView, torch.Tensor]]) -> ExampleLooks:
    """Some of the mapped roofs, in views that come with their features."""
    roofs = [
        (shape, coarse, (number, *dino_block_at(middle, view.size)))
        for number, (view, coarse) in enumerate(views)
        for shape in view.having(Role.ON_ROOF)
        if shape.area and sample(view.valid, middle := shapely.get_coordinates(shape.centroid)[0])
    ]
    some = roofs[:: len(roofs) // _MOST_EXAMPLES + 1]
    looks = np.array([looks_of(shape, coarse) for shape, coarse, _ in some], np.float32)
    blocks = np.array([block for _, _, block in some], int)
    return ExampleLooks(looks.reshape(-1, CHANNELS[-1]), blocks.reshape(-1, 3))


class MappedLooks:
    """A yardstick: how near each of the layer's own roofs is to those most like it.

    Roofs that were encoded in one block look alike for that reason alone. A new roof has no such
    help, so an example is compared only with those of other blocks, where there are enough.
    """

    def __init__(self, examples: ExampleLooks) -> None:
        self._examples = examples.looks[:, MEANING]
        if len(self._examples) <= _NEAREST + 1:
            return
        self._centre = _CENTRING * self._examples.mean(axis=0)
        self._examples = unit(self._examples - self._centre)
        compared = (examples.blocks[:, None] != examples.blocks).any(axis=2)
        compared[compared.sum(axis=1) < _NEAREST] = True
        np.fill_diagonal(compared, False)
        nearness = _nearness(np.where(compared, self._examples @ self._examples.T, -1))
        self._usual, self._spread = np.median(nearness), max(nearness.std(), _LEAST_SPREAD)

    def unlikeness(self, looks: NDArray[np.float32]) -> float:
        """In deviations, from 0; a usual roof has 1. It is 0 if there are too few examples."""
        if len(self._examples) <= _NEAREST + 1:
            return 0.0
        nearness = _nearness(self._examples @ unit(looks[MEANING] - self._centre))
        return float(np.clip(1 + (self._usual - nearness) / self._spread, 0, _MOST_UNLIKENESS))


def _nearness(products: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean of the highest few along the last axis."""
    return np.sort(products)[..., -_NEAREST:].mean(axis=-1)


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
