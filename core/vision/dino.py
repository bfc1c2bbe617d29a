"""Dense DINOv2 features of a picture."""

import itertools
import math

import numpy as np
import torch
from numpy.typing import NDArray

from ..api.models import DINOV2
from ..engine.job import Job
from ..tensors import to_tensor
from .memo import Memo
from .weights import load_pretrained

PATCH = 14  # pixels to a cell of features
_TILE_CELLS = 24  # small tiles keep attention cheap, and look as much like a photo as possible
_TILE_MARGIN = 2
_encoders = Memo(2)


class Encoder:
    def __init__(self, folder: str, job: Job) -> None:
        self._network = load_pretrained("Dinov2Model", DINOV2, folder, job)
        self.device = job.device

    def __call__(self, rgb: NDArray[np.uint8]) -> torch.Tensor:
        """(n, 14 rows, 14 columns, 3) uint8 to (n, rows, columns, channels) float32."""
        pixels = to_tensor(rgb, self.device).to(self._network.dtype)
        tokens = self._network(pixels).last_hidden_state[:, 1:]
        return tokens.unflatten(1, (rgb.shape[1] // PATCH, -1)).float()

    def tiled(self, rgb: NDArray[np.uint8], job: Job) -> torch.Tensor:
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


def grid_for(picture: NDArray[np.generic], cells: float) -> NDArray[np.int_]:
    """The columns and rows of a grid of about `cells` squared square cells over `picture`."""
    size = np.array(picture.shape[1::-1])
    return np.maximum(np.round(size * cells / np.sqrt(size.prod())), 2).astype(int)
