"""Requests for the outline of a roof. Places and shapes are in the imagery's CRS."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

from .engine import Request
from .imagery import Patch
from .locate import Bounds, Models, Point

# What to read around a point: enough for a large hall, and fine enough for a hut.
TRACE_METRES, TRACE_RESOLUTION = 160.0, 0.2


@dataclass(frozen=True)
class TraceRoof(Request[Optional[bytes]]):
    """The squared outline of one roof as WKB, or None if there is none to be seen there.

    Attributes:
        patch: TRACE_METRES around `point`, or at least twice the size of `box`.
        point, box: a place on the roof and the roof's rough extent; either or both.
        neighbours: polygons as WKB, which the outline must not overlap.
    """

    service = "roofs.service"
    patch: Patch
    point: Point | None = None
    box: Bounds | None = None
    neighbours: tuple[bytes, ...] = ()
    models: Models = Models()  # noqa: RUF009 - frozen
