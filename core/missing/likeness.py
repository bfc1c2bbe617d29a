"""How much a thing looks like the roofs that the layer has."""

from collections.abc import Sequence

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from ..api.missing import Role
from ..geometry import rasterise
from ..vision.pictures import resize, sample
from .network import CHANNELS, MEANING
from .view import MappedView

_CELL_PIXELS, _SUBCELLS = 16, 4  # of the coarsest features, and of measuring a cell's share
_MOST_EXAMPLES = 800
_NEAREST = 3
_LEAST_SPREAD = 0.03  # of products of unit vectors; an estate of one design would have none
_CENTRING = 0.5  # of the examples' mean; taking all of it away would make a typical roof unusual
_UNLIKENESS = -1.0, 4.0  # the least and the most that counts, in deviations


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


def examples_in(views: Sequence[tuple[MappedView, torch.Tensor]]) -> NDArray[np.float32]:
    """The (n, channels) looks of some mapped roofs, in views that come with their features."""
    roofs = [
        (shape, coarse)
        for view, coarse in views
        for shape in view.having(Role.ON_ROOF)
        if shape.area and sample(view.valid, shapely.get_coordinates(shape.centroid)[0])
    ]
    some = roofs[:: len(roofs) // _MOST_EXAMPLES + 1]
    return np.array([looks_of(*roof) for roof in some], np.float32).reshape(-1, CHANNELS[-1])


class MappedLooks:
    """A yardstick: how near each of the layer's own roofs is to those most like it."""

    def __init__(self, examples: NDArray[np.float32]) -> None:
        self._examples = examples[:, MEANING]
        if len(examples) > _NEAREST + 1:
            self._centre = _CENTRING * self._examples.mean(axis=0)
            self._examples = unit(self._examples - self._centre)
            others = np.sort(self._examples @ self._examples.T)[:, -_NEAREST - 1 : -1].mean(axis=1)
            self._usual, self._spread = np.median(others), max(others.std(), _LEAST_SPREAD)

    def unlikeness(self, looks: NDArray[np.float32]) -> float:
        """0 for a usual roof, or if there are too few examples to tell."""
        if len(self._examples) <= _NEAREST + 1:
            return 0.0
        nearest = np.sort(self._examples @ unit(looks[MEANING] - self._centre))[-_NEAREST:].mean()
        return float(np.clip((self._usual - nearest) / self._spread, *_UNLIKENESS))


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
