"""What the review asks of the engine, beyond Align's own requests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

import numpy as np
from numpy.typing import NDArray

from .align import Shapes
from .engine import Request
from .imagery import Patch

SNAP_SEARCH = 8.0  # metres searched around a drop: enough ground to tell a roof from clutter


@dataclass(frozen=True)
class Snap(Request[NDArray[np.floating]]):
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

    mean: NDArray[np.floating]
    covariance: NDArray[np.floating]


@dataclass(frozen=True)
class FitPrior(Request[Gaussian]):
    """The Gaussian of (n, 2) offsets with (n,) weights, little swayed by strays."""

    service, parallel = "review.service", True
    offsets: NDArray[np.floating]
    weights: NDArray[np.floating]


@dataclass(frozen=True)
class FitGuide(Request[tuple[NDArray[np.floating], NDArray[np.floating]]]):
    """The `mean` and `spread` of the `Guide` that controls with these (n, 2) offsets gave a run."""

    service, parallel = "review.service", True
    offsets: NDArray[np.floating]


@dataclass(frozen=True)
class FitOutline(Request[Optional[bytes]]):
    """An outline with its sides moved onto the roof's edges; None if they are there already.

    Shapes are WKB in the imagery's CRS. Sides along one of the `neighbours` stay where they are.
    """

    service, parallel = "review.service", True
    patch: Patch
    shape: bytes
    neighbours: tuple[bytes, ...]
