"""From any depth to the 256 levels of a picture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .bands import BandBlock
from .masks import widened
from .raster import Plane

WHITE = 255
_PERCENTILES = (0.5, 99.5)  # a few bright pixels would leave the rest almost black
_LEAST_PLAIN_SHARE = 0.002  # of a sample, for one colour to sway those percentiles
_LEAST_JOINED_SHARE = 1 / 3


@dataclass(frozen=True)
class Stretch:
    """
    Attributes:
        low, high: (bands,) the values that become black and white.
        plain: (n, bands) the colours that cover whole areas of the raster, and were left out.
    """

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    plain: NDArray[np.float64]

    @classmethod
    def none(cls) -> Stretch:
        return cls(np.zeros(3), np.full(3, WHITE, float), np.empty((0, 3)))

    @classmethod
    def of(cls, sample: BandBlock) -> Stretch:
        filled, colours = ~sample.valid, []
        for colour, pixels in _plain_areas(sample):
            filled |= pixels
            colours.append(colour)
        count = len(sample.values)
        plain = np.reshape(colours, (-1, count))
        # Widened, since resampling blurs a collar into the pixels beside it. A drawing has
        # nothing but plain areas, and perhaps very little of one of them.
        attempts = [(~widened(filled), _PERCENTILES), (sample.valid, (0, 100))]
        for used, percentiles in attempts:
            if used.any():
                values = np.array([plane[used] for plane in sample.values], float)
                low, high = np.percentile(values, percentiles, axis=1)
                if (low < high).any():
                    return cls(low, np.where(low < high, high, low + 1), plain)
        return cls(np.zeros(count), np.full(count, WHITE, float), plain)

    def apply(self, values: list[Plane]) -> list[Plane]:
        return list(map(_stretched, values, self.low.tolist(), self.high.tolist()))


def _plain_areas(sample: BandBlock) -> Iterator[tuple[list[float], NDArray[np.bool_]]]:
    """Each colour that covers whole areas, and all of its pixels."""
    same = sample.valid[:-1, :-1].copy()
    for plane in sample.values:
        here = plane[:-1, :-1]
        same &= (here == plane[1:, :-1]) & (here == plane[:-1, 1:]) & (here == plane[1:, 1:])
    plain = [plane[:-1, :-1][same] for plane in sample.values]
    _, firsts, counts = np.unique(plain[0], return_index=True, return_counts=True)
    large = counts >= _LEAST_PLAIN_SHARE * np.count_nonzero(sample.valid)
    for first, count in zip(firsts[large], counts[large]):
        colour = [values[first] for values in plain]
        pixels = np.all([plane == value for plane, value in zip(sample.values, colour)], axis=0)
        # Where a photograph repeats a value by chance, most pixels of that value stand alone.
        if count >= _LEAST_JOINED_SHARE * np.count_nonzero(pixels):
            yield list(map(float, colour)), pixels


def _stretched(plane: Plane, low: float, high: float) -> Plane:
    if plane.dtype == np.uint8 and (low, high) == (0, WHITE):
        return plane
    with np.errstate(over="ignore", invalid="ignore"):  # where there is no data
        levels = plane - np.float32(low)
        levels = np.multiply(levels, WHITE / (high - low), dtype=np.float32)
        return np.clip(levels + 0.5, 0, WHITE).astype(np.uint8)
