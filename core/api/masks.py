"""Polygons as pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .align import Shapes
from .engine import Request


@dataclass(frozen=True)
class Burn(Request[np.ndarray]):
    """Gives (rows, columns) pixels of `values`' type, with later shapes over earlier ones.

    Attributes:
        values: (n,), one for each shape.
        size: rows and columns.
        origin, step: the top-left corner, and the shapes' units per column and per row.
    """

    service, parallel = "masks", True
    shapes: Shapes
    values: np.ndarray
    background: int
    size: tuple[int, int]
    origin: tuple[float, float]
    step: tuple[float, float]
