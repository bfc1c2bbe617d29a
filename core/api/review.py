"""What the review asks of the engine, beyond Align's own requests."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .align import Shapes
from .engine import Request
from .imagery import Patch

SNAP_SEARCH = 8.0  # metres searched around a drop: enough ground to tell a roof from clutter


@dataclass(frozen=True)
class Snap(Request[np.ndarray]):
    """The metres east and north from where one group was dropped to the roof that was meant.

    They are zero if nothing near looks like its roof. `resolution` is as in `Search`.
    """

    service, parallel = "review.service", True
    patch: Patch
    shapes: Shapes
    resolution: float


@dataclass(frozen=True)
class Gaussian:
    """`mean` is (2,) and `covariance` (2, 2), in metres east and north."""

    mean: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class FitPrior(Request[Gaussian]):
    """The Gaussian of (n, 2) offsets with (n,) weights, little swayed by strays."""

    service, parallel = "review.service", True
    offsets: np.ndarray
    weights: np.ndarray
