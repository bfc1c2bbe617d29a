"""What is particular to imagery that comes as tiles from a service."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .extent import Extent
from .pixels.raster import Plane

MERCATOR_WIDTH = 2 * math.pi * 6_378_137
MANY_TILES = 500
TILE = 256  # pixels
_PLAIN_SHARE = 0.85  # of a placeholder's pixels have one colour; the rest are its words
_PLAIN_RIM_SHARE = 0.9  # of those around its edge
_INSET = 2  # pixels, which leaves out a frame


@dataclass(frozen=True)
class Download:
    zoom: int
    tiles: int

    @classmethod
    def of(cls, windows: Iterable[Extent], step: float, world: float) -> Download:
        """For windows read at `step` CRS units a pixel, in a CRS that is `world` units around."""
        side, tiles = TILE * step, set()
        for window in windows:
            west, south, east, north = (int(edge // side) for edge in window)
            tiles |= {(x, y) for x in range(west, east + 1) for y in range(south, north + 1)}
        return cls(round(math.log2(world / side)), len(tiles))

    @property
    def is_large(self) -> bool:
        return self.tiles >= MANY_TILES

    def notice(self, name: str) -> str:
        if not self.is_large:
            return f"Reading {name} at zoom {self.zoom}."
        return (
            f"This reads about {self.tiles:,} tiles of {name} at zoom {self.zoom}; "
            "the provider's terms of use apply."
        )


def placeholders(planes: list[Plane]) -> NDArray[np.bool_]:
    """The pixels of "no imagery here" tiles, in (rows, columns) bands that hold whole tiles."""
    rows, columns = planes[0].shape
    found = np.zeros((rows, columns), bool)
    for top in range(0, rows - _INSET, TILE):
        for left in range(0, columns - _INSET, TILE):
            tile = np.s_[top : top + TILE, left : left + TILE]
            colours = np.stack([plane[tile][_INSET::4, _INSET::4] for plane in planes], axis=-1)
            # A photograph has noise. If a roof is too bright for that, its edge leaves the tile.
            plain = (colours == np.median(colours, axis=(0, 1))).all(axis=-1)
            rim = np.concatenate([*plain[[0, -1]], *plain[:, [0, -1]].T])
            found[tile] = plain.mean() > _PLAIN_SHARE and rim.mean() > _PLAIN_RIM_SHARE
    return found
