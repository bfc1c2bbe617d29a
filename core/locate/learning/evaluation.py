"""Scoring a method on a source of examples, with a report to look at."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ... import report
from ...api.locate import LoadModels, Method
from ...api.locate_learning import RESULT, EvaluateLocator, LocatorEvaluation
from ...engine.job import Job
from ...pipeline import pages
from ...vision.pictures import resize
from ..service import load_models
from . import predictors
from .examples import RESOLUTION, Example
from .metrics import box_metrics, measure, upper_bounds
from .sources import open_source

_BOXES = "TROGeo's boxes, before the SAM stage"
_COLUMNS = {
    "Acc@0.25": ("Acc@0.25 (%)", 100),
    "Acc@0.5": ("Acc@0.5 (%)", 100),
    "mIoU": ("mIoU (%)", 100),
    "mDice": ("mDice (%)", 100),
    "AAE": ("AAE (m²)", 1),
    "ME": ("ME (m)", 1),
}
_SHOWN, _FAILURES_SHOWN = 24, 12
_PANEL = 256
_TRUTH, _PREDICTION, _OVERLAP = (255, 0, 0), (0, 255, 0), (0, 0, 255)


@torch.inference_mode()
def evaluate(request: EvaluateLocator, job: Job) -> LocatorEvaluation:
    source = open_source(request.examples, request.view, request.split)
    load_models(LoadModels(request.models), job)
    make = predictors.as_published if request.as_published else predictors.as_in_the_product
    predict = make(request, replace(job, report=lambda fraction, text: None))
    indices = _spread(len(source), request.limit or len(source))
    rows, pictures = defaultdict(list), []
    for number, index in enumerate(indices):
        job.progress(number / len(indices), "Evaluating")
        rng = np.random.default_rng(index)
        example = source.example(index, rng)
        if request.area:
            example = example.cropped(round(request.area / RESOLUTION), rng)
        prediction = predict(example)
        scores = measure(prediction.mask, example.mask, example.box)
        rows[RESULT].append(scores)
        if prediction.box is not None:
            rows[_BOXES].append(box_metrics(prediction.box, example.box))
        for name, bound in upper_bounds(example.mask, example.box).items():
            rows[name].append(bound)
        caption = f"{example.name}: IoU {scores['mIoU']:.2f}, {scores['ME']:.1f} m off"
        picture = report.figure(_comparison(example, prediction.mask), caption)
        pictures.append(((scores["mIoU"], -scores["ME"]), picture))
    figures = {
        name: {metric: float(np.mean([row[metric] for row in found])) for metric in found[0]}
        for name, found in rows.items()
    }
    return LocatorEvaluation(len(indices), figures, _page(request, figures, pictures))


def as_table(figures: dict[str, dict[str, float]]) -> tuple[list[str], list[list[str]]]:
    """Headings and rows, in the paper's units."""
    rows = [
        [name, *(f"{row[m] * unit:.2f}" if m in row else "" for m, (_, unit) in _COLUMNS.items())]
        for name, row in figures.items()
    ]
    return ["", *(title for title, _ in _COLUMNS.values())], rows


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _comparison(example: Example, predicted: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """The photo with its click, the whole search area, and a close view of the true object."""
    scale = _PANEL / len(example.photo)
    photo = resize(example.photo, np.multiply(example.photo.shape[1::-1], scale))
    for radius, colour in ((6, (255, 255, 255)), (4, _TRUTH)):
        cv2.circle(photo, (example.click * scale).astype(int).tolist(), radius, colour, -1)
    marked, true = example.overhead.copy(), example.mask
    for where, colour in (
        (true & ~predicted, _TRUTH),
        (predicted & ~true, _PREDICTION),
        (true & predicted, _OVERLAP),
    ):
        marked[where] = 0.35 * marked[where] + 0.65 * np.array(colour)
    box = example.box
    side = max(round(3 * (box[2:] - box[:2]).max()), 32)
    close = cv2.getRectSubPix(marked, (side, side), ((box[:2] + box[2:]) / 2).tolist())
    return np.hstack([photo, *(resize(view, (_PANEL, _PANEL)) for view in (marked, close))])


def _page(
    request: EvaluateLocator,
    figures: dict[str, dict[str, float]],
    pictures: list[tuple[tuple[float, float], str]],
) -> str:
    models = request.models
    method = "Matching"
    if models.method is Method.TROGEO:
        method = f"TROGeo ({Path(models.checkpoint).name})"
    procedure = "as published" if request.as_published else "as in the Locate tool"
    return pages.page(
        "RoofPin: evaluation of Locate",
        pages.paragraph(
            f"{method} with the segmenter '{models.segmenter.value}', {procedure}, on "
            f"{len(pictures)} {request.view.value} examples of the split '{request.split}'."
        ),
        pages.table(*as_table(figures)),
        pages.paragraph(
            "Acc@t is the share of results whose box has an IoU above t with the true box. AAE is "
            "the mean error of area, and ME the mean distance between centroids. The rows marked "
            "'at best' are what a perfect detector of boxes, or a perfect retrieval of squares of "
            "w pixels every s pixels, would score on the same masks."
        ),
        pages.heading("Examples"),
        pages.paragraph("Red is the truth, green the prediction, and blue their overlap."),
        *(pictures[index][1] for index in _spread(len(pictures), _SHOWN)),
        pages.heading("The worst results"),
        *(picture for _, picture in sorted(pictures)[:_FAILURES_SHOWN]),
    )
