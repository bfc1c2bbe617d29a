"""A rectangle in some CRS."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Extent(NamedTuple):
    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, corners: ArrayLike) -> Extent:
        """The smallest that holds some (n, 2) points or (n, 4) extents."""
        points = np.reshape(corners, (-1, 2))
        return cls(*points.min(axis=0).tolist(), *points.max(axis=0).tolist())

    @classmethod
    def centred(cls, centre: ArrayLike, size: ArrayLike) -> Extent:
        half = np.divide(size, 2)
        return cls.around([np.subtract(centre, half), np.add(centre, half)])

    @property
    def centre(self) -> tuple[float, float]:
        return (self.west + self.east) / 2, (self.south + self.north) / 2

    @property
    def size(self) -> NDArray[np.float64]:
        """Width and height."""
        return np.array([self.east - self.west, self.north - self.south])

    def buffered(self, distance: ArrayLike) -> Extent:
        """`distance` is one for both axes, or one for each."""
        return Extent.centred(self.centre, self.size + np.multiply(distance, 2))

    def contains(self, x: float, y: float) -> bool:
        return self.west <= x <= self.east and self.south <= y <= self.north

    def intersection(self, other: Extent) -> Extent | None:
        low, high = np.maximum(self[:2], other[:2]), np.minimum(self[2:], other[2:])
        return Extent.around([low, high]) if (low < high).all() else None
