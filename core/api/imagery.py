"""Pixels on their way from QGIS to the engine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Patch:
    """A window of the imagery as QGIS displays it, in the imagery's own CRS.

    Attributes:
        pixels: (height, width, 4) uint8, in Qt's order: blue, green, red, alpha.
        origin: CRS coordinates of the top-left corner.
        step: CRS units per column and per row; the latter is negative.
        first_pixel: column and row of that corner on a grid that all patches of a layer share.
        to_ground: (2, 2) matrix that takes a CRS displacement here to metres east and north.
    """

    pixels: NDArray[np.uint8]
    origin: tuple[float, float]
    step: tuple[float, float]
    first_pixel: tuple[int, int]
    to_ground: NDArray[np.float64]

    @property
    def pixel_size(self) -> NDArray[np.float64]:
        """Ground metres per column and per row."""
        return np.linalg.norm(self.to_ground * self.step, axis=0)
