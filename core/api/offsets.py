"""OMAF's later stages: the prior from controls, and offset regression."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .align import Shapes
from .engine import Request
from .imagery import Patch

BACKBONES = ("resnet18", "resnet101")
TRAINING_RESOLUTION = 0.5  # metres a pixel, as in the paper
CROP = 192  # pixels: the side of the squares that the network sees


@dataclass(frozen=True)
class ControlFit:
    """A Gaussian over offsets, and the footprints that the controls turned out to be.

    Attributes:
        mean, spread: (2,) and (3,) as xx, xy, yy.
        footprints, offsets: (m,) indices into the request's footprints, and their (m, 2) offsets.
    """

    mean: NDArray[np.floating]
    spread: NDArray[np.floating]
    footprints: NDArray[np.int_]
    offsets: NDArray[np.floating]


@dataclass(frozen=True)
class FitControls(Request[ControlFit]):
    """`to_ground` is (controls, 2, 2). `known` holds the (controls, 2) offsets of those that were
    fixed in review, and NaN for independent outlines."""

    service = "align.controls"
    controls: Shapes
    known: NDArray[np.floating]
    to_ground: NDArray[np.floating]
    footprints: Shapes
    max_shift: float


@dataclass(frozen=True)
class Examples:
    """Footprints at their original positions, with (n, 2) offsets and (n,) confidences."""

    patch: Patch
    shapes: Shapes
    offsets: NDArray[np.floating]
    weights: NDArray[np.floating]


@dataclass(frozen=True)
class ModelInfo:
    """`spread` is the (3,) covariance of the model's errors on its own examples."""

    resolution: float
    spread: NDArray[np.floating]


@dataclass(frozen=True)
class TrainedOffsets:
    error: float  # metres, the weighted mean on the examples
    resumed_at: int


@dataclass(frozen=True)
class TrainOffsets(Request[TrainedOffsets]):
    service = "align.regression.service"
    examples: list[Examples]
    resolution: float
    backbone: str
    steps: int
    path: str


@dataclass(frozen=True)
class DescribeModel(Request[ModelInfo]):
    service = "align.regression.service"
    path: str


@dataclass(frozen=True)
class PredictOffsets(Request[NDArray[np.floating]]):
    """The (n, 2) offset of each shape. The patch reaches half a CROP beyond their centres."""

    service = "align.regression.service"
    path: str
    patch: Patch
    shapes: Shapes
