"""Offset regression's requests and who answers them."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...api.errors import InputError
from ...api.offsets import DescribeModel, ModelInfo, PredictOffsets, TrainOffsets
from ...engine.job import Job
from .crops import Sheet, predict
from .network import OffsetNetwork, load
from .training import train


@functools.lru_cache(1)
def _loaded(path: Path, modified: int) -> tuple[OffsetNetwork, ModelInfo]:
    return load(path)


def _model(name: str) -> tuple[OffsetNetwork, ModelInfo]:
    path = Path(name)
    if not path.is_file():
        raise InputError(f"The offset model {path} does not exist; choose another.")
    return _loaded(path, path.stat().st_mtime_ns)


def describe(request: DescribeModel, job: Job) -> ModelInfo:
    return _model(request.path)[1]


def predict_offsets(request: PredictOffsets, job: Job) -> NDArray[np.floating]:
    network, info = _model(request.path)
    sheet = Sheet.of(request.patch, request.shapes, info.resolution)
    return predict(network.to(job.device), sheet, job)


HANDLERS = {TrainOffsets: train, DescribeModel: describe, PredictOffsets: predict_offsets}
