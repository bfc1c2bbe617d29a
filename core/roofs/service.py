"""The roof tools' requests."""

import shapely
import torch

from ..api.errors import InputError
from ..api.roofs import TraceRoof
from ..engine.job import Job
from ..imagery import own_grid
from ..vision.segmenters import load_segmenter
from .tracing import Tracer


@torch.inference_mode()
def trace_roof(request: TraceRoof, job: Job) -> bytes | None:
    network = load_segmenter(request.models, job)
    if network is None:
        raise InputError("Tracing needs a segmenter; choose SAM 2.1 under Models in Locate.")
    neighbours = shapely.union_all(shapely.make_valid(shapely.from_wkb(request.neighbours)))
    tracer = Tracer(network, request.models.features_folder, job)
    roof = tracer.roof(own_grid(request.patch), request.point, request.box, neighbours)
    return None if roof is None else roof.wkb


HANDLERS = {TraceRoof: trace_roof}
