"""Comparing footprints with a reference."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .align import Shapes
from .engine import Request


@dataclass(frozen=True)
class FootprintEvaluation:
    """A figure is None where there is nothing to compute it from. `report` is an HTML page."""

    figures: dict[str, float | None]
    report: str


FIGURES = {
    "MIOU": "Two-class mIoU (%)",
    "BUILDING_IOU": "IoU of the building class (%)",
    "MEAN_IOU": "Mean IoU per matched building",
    "ON_ROOF": "Share with an IoU of 0.75 or more",
    "MEDIAN_ERROR_M": "Median offset error (m)",
    "MEAN_ERROR_M": "Mean offset error (m)",
    "KL_DIVERGENCE": "KL divergence of found from true offsets",
    "MATCHED": "Buildings matched",
    "UNMATCHED": "Footprints without a reference",
    "MISSED": "References without a footprint",
}


@dataclass(frozen=True)
class EvaluateFootprints(Request[FootprintEvaluation]):
    """Shapes are usable polygons in one CRS.

    Attributes:
        names: of the two layers.
        labels: what to call each footprint in the report.
        pairs: (m, 2) indices of footprints and their references, or None to match by shape.
        offsets: (footprints, 2) metres that Align moved them, or None.
        to_ground: (references, 2, 2), from the CRS to metres.
        extent: west, south, east, north of the area that is scored.
    """

    service = "align.evaluation"
    names: tuple[str, str]
    labels: list[str]
    footprints: Shapes
    references: Shapes
    pairs: NDArray[np.int_] | None
    offsets: NDArray[np.float64] | None
    to_ground: NDArray[np.float64]
    extent: tuple[float, float, float, float]
