"""What is particular to imagery that comes as tiles from a service."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from qgis.core import QgsNetworkAccessManager, QgsNetworkReplyContent, QgsRectangle
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

MERCATOR_WIDTH = 2 * math.pi * 6_378_137
MANY_TILES = 500
TILE = 256  # pixels
_PLAIN_SHARE = 0.85  # of a placeholder's pixels have one colour; the rest are its words


@dataclass(frozen=True)
class Download:
    zoom: int
    tiles: int

    @classmethod
    def of(cls, windows: Iterable[QgsRectangle], step: float, world: float) -> Download:
        """For windows read at `step` CRS units a pixel, in a CRS that is `world` units around."""
        side, tiles = TILE * step, set()
        for window in windows:
            west, south, east, north = (int(edge // side) for edge in window.toRectF().getCoords())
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


@contextlib.contextmanager
def failed_requests() -> Iterator[list[int | None]]:
    """Collects the HTTP status of each of this thread's requests that fails; None for no answer."""
    statuses = []

    def note(reply: QgsNetworkReplyContent) -> None:
        if reply.error() != QNetworkReply.NetworkError.NoError:
            statuses.append(
                reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute) or None
            )

    finished = QgsNetworkAccessManager.instance().finished[QgsNetworkReplyContent]
    finished.connect(note, Qt.ConnectionType.DirectConnection)
    try:
        yield statuses
    finally:
        finished.disconnect(note)


def blank_placeholders(pixels: np.ndarray) -> None:
    """Make "no imagery here" tiles transparent. `pixels` holds whole tiles."""
    for top in range(0, pixels.shape[0], TILE):
        for left in range(0, pixels.shape[1], TILE):
            tile = pixels[top : top + TILE, left : left + TILE]
            colours = tile[::4, ::4].copy().view(np.uint32)
            # A photograph has noise, even of a plain roof.
            if np.unique(colours, return_counts=True)[1].max() > _PLAIN_SHARE * colours.size:
                tile[:] = 0
