"""Footprints against a reference: the figures, and a report of them."""

import numpy as np
import shapely
from numpy.typing import NDArray

from .. import geometry
from ..api.evaluation import FIGURES, EvaluateFootprints, FootprintEvaluation
from ..engine.job import Job
from ..pipeline import pages, plots
from .metrics import class_ious, gaussian, kl_divergence
from .outlines import centres, polygons_of
from .pairing import possible_pairs

_REACH = 15.0  # metres within which outlines without ids may be the same building
_LEAST_LIKENESS = 0.3
_ON_ROOF = 0.75
_WORST_LISTED = 20
_LARGEST_ERROR_PLOTTED = 8  # metres
_ORANGE, _BLUE = "#e07b00", "#0077b6"


def evaluate(request: EvaluateFootprints, job: Job) -> FootprintEvaluation:
    found, true = polygons_of(request.footprints), polygons_of(request.references)
    building, background = class_ious(found, true, shapely.box(*request.extent))
    job.progress(0.5)
    own, other = _by_shape(found, true, request) if request.pairs is None else request.pairs.T
    figures: dict[str, float | None] = dict.fromkeys(FIGURES)
    figures |= {"MIOU": 50 * (building + background), "BUILDING_IOU": 100 * building}
    figures |= {
        "MATCHED": len(own),
        "UNMATCHED": len(found) - len(own),
        "MISSED": len(true) - len(own),
    }
    details = []
    if len(own):
        iou = geometry.iou(found[own], true[other])
        gaps = centres(true[other]) - centres(found[own])
        misses = np.einsum("nij,nj->ni", request.to_ground[other], gaps)
        errors = np.hypot(*misses.T)
        figures |= {"MEAN_IOU": iou.mean(), "ON_ROOF": (iou >= _ON_ROOF).mean()}
        figures |= {"MEDIAN_ERROR_M": np.median(errors), "MEAN_ERROR_M": errors.mean()}
        details += [
            pages.plot(plots.histogram(iou, 1, _BLUE), "Buildings by IoU"),
            pages.plot(
                plots.histogram(errors, _LARGEST_ERROR_PLOTTED, _BLUE),
                "Buildings by offset error (m); the last bar holds the rest",
            ),
        ]
        if request.offsets is not None and len(own) > 2:
            true_and_found = request.offsets[own] + misses, request.offsets[own]
            figures["KL_DIVERGENCE"] = kl_divergence(*true_and_found)
            details += _offset_plots(*true_and_found)
        worst = [
            (request.labels[own[row]], f"{iou[row]:.2f}", f"{errors[row]:.2f}")
            for row in np.argsort(iou, kind="stable")[:_WORST_LISTED]
        ]
        details += [
            pages.heading("Worst buildings"),
            pages.table(("Id", "IoU", "Error (m)"), worst),
        ]
    rows = [
        (FIGURES[name], f"{round(value, 3):,.10g}")
        for name, value in figures.items()
        if value is not None
    ]
    title = f"{request.names[0]} against {request.names[1]}"
    return FootprintEvaluation(
        figures,
        pages.page(
            title, pages.table(("Figure", "Value"), rows), pages.heading("Buildings"), *details
        ),
    )


def _offset_plots(true: NDArray[np.float64], found: NDArray[np.float64]) -> list[str]:
    clouds = [(true, _ORANGE), (found, _BLUE)]
    fits = [(gaussian(offsets), colour) for offsets, colour in clouds]
    return [
        pages.plot(
            plots.scatter(clouds, fits),
            "True (orange) and found (blue) offsets, with ellipses at one and two deviations",
        ),
        pages.plot(plots.rose(clouds), "Directions of true (orange) and found (blue) offsets"),
    ]


def _by_shape(
    found: NDArray[np.object_], true: NDArray[np.object_], request: EvaluateFootprints
) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    pairs = possible_pairs(true, found, request.to_ground, _REACH)
    pairs = pairs[pairs.likeness >= _LEAST_LIKENESS]
    pairs = pairs.one_to_one(pairs.likeness - np.hypot(*pairs.offset.T) / _REACH / 2)
    return pairs.other, pairs.own


HANDLERS = {EvaluateFootprints: evaluate}
