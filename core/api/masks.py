"""Polygons as pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .align import Shapes
from .engine import Request


@dataclass(frozen=True)
class Burn(Request[NDArray[Any]]):
    """Gives (rows, columns) pixels of `values`' type, with later shapes over earlier ones.

    Attributes:
        values: (n,), one for each shape.
        size: rows and columns.
        origin, step: the top-left corner, and the shapes' units per column and per row.
    """

    service, parallel = "masks", True
    shapes: Shapes
    values: NDArray[Any]
    background: int
    size: tuple[int, int]
    origin: tuple[float, float]
    step: tuple[float, float]
