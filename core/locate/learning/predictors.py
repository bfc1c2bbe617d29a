"""Running a method on one example: as the product does, or as the paper did."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ...api.errors import InputError
from ...api.locate import Basis, Camera, Method, PhotoSearch
from ...api.locate_learning import EvaluateLocator
from ...engine.job import Job
from ...geometry import rasterise
from ...imagery import own_grid
from ...vision.pictures import box_of, resize
from ...vision.segmenters import Canvas, load_segmenter
from ..outlines import draw_outlines
from ..photos import Photo
from ..service import make_locator
from ..trogeo.boxes import best_boxes
from ..trogeo.checkpoint import read_checkpoint
from ..windows import as_patch, window_of
from .batches import collate, fitted
from .examples import RESOLUTION, Example
from .metrics import box_mask


@dataclass(frozen=True)
class Prediction:
    mask: NDArray[np.bool_]
    box: NDArray[np.float64] | None = None  # TROGeo's, before the SAM stage


Predictor = Callable[[Example], Prediction]


def as_in_the_product(request: EvaluateLocator, job: Job) -> Predictor:
    def predict(example: Example) -> Prediction:
        patch, (rows, columns) = as_patch(example.overhead, RESOLUTION), example.mask.shape
        area, camera, view = (0, -rows, columns, 0), Camera(), request.view
        search = PhotoSearch(example.name, view, camera, None, patch, area, request.models)
        size = example.photo.shape[1], example.photo.shape[0]
        photo = Photo(size, example.photo, example.photo, camera, view)
        x, y = example.click - 0.5
        leads = make_locator(search, photo, job).leads((x, y), 1, job)
        windows = [window_of(patch, lead.window) for lead in leads.ranked]
        outlines = draw_outlines(leads, windows, request.models, 1, job)
        image = own_grid(patch)
        shape = shapely.from_wkb(outlines[0].wkb) if outlines else shapely.Polygon()
        boxes = [
            box_of(image.to_pixels(lead.silhouettes[0].ring))
            for lead in leads.ranked
            if lead.basis is Basis.BOX
        ]
        return Prediction(
            rasterise(shape, image.valid.shape, image.origin, image.step),
            boxes[0] if boxes else None,
        )

    return predict


def as_published(request: EvaluateLocator, job: Job) -> Predictor:
    """The best box and its middle prompt SAM on the whole tile, and its mask is left as it is."""
    if request.models.method is not Method.TROGEO:
        raise InputError("The published procedure is TROGeo's; give a checkpoint.")
    network = read_checkpoint(request.models.checkpoint)[0].eval().to(job.device)
    segmenter, config = load_segmenter(request.models, job), network.config

    def predict(example: Example) -> Prediction:
        side = round(config.tile * config.resolution / RESOLUTION)
        if not all(abs(length - side) <= 0.03 * side for length in example.mask.shape):
            raise InputError(
                "The published procedure searches one tile; "
                f"set the search area to {side * RESOLUTION:g} m."
            )
        # Any spare rows and columns are squeezed in, so that pixels stay easy to map back.
        whole = Example(
            example.name,
            example.photo,
            example.click,
            resize(example.overhead, (side, side)),
            np.zeros((side, side), bool),
            example.box,
        )
        ready = fitted(whole, config, request.view, np.random.default_rng(0), augment=False)
        batch = collate([ready], job.device)
        head, _ = network(batch.photos, batch.clicks, batch.overheads)
        box = best_boxes(head, config.anchors, config.stride)[0].clamp(0, config.tile)
        size = example.mask.shape[::-1]
        box = box.cpu().numpy() * np.tile(size, 2) / config.tile
        if segmenter is None:
            return Prediction(box_mask(box, example.mask.shape), box)
        canvas = Canvas(segmenter, example.overhead, 1024, job)
        corners = box.reshape(2, 2) * canvas.scale
        (mask,) = canvas.predict([corners.mean(axis=0)], box=corners, several=False)
        return Prediction(resize(mask.logits, size) > 0, box)

    return predict
