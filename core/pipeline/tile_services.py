"""What is particular to imagery that comes as tiles from a service."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .extent import Extent

MERCATOR_WIDTH = 2 * math.pi * 6_378_137
MANY_TILES = 500
TILE = 256  # pixels
_PLAIN_SHARE = 0.85  # of a placeholder's pixels have one colour; the rest are its words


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


def blank_placeholders(pixels: NDArray[np.uint8]) -> None:
    """Make "no imagery here" tiles transparent. `pixels` holds whole tiles."""
    for top in range(0, pixels.shape[0], TILE):
        for left in range(0, pixels.shape[1], TILE):
            tile = pixels[top : top + TILE, left : left + TILE]
            colours = tile[::4, ::4].copy().view(np.uint32)
            # A photograph has noise, even of a plain roof.
            if np.unique(colours, return_counts=True)[1].max() > _PLAIN_SHARE * colours.size:
                tile[:] = 0
