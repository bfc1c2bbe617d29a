"""The requests for training and evaluation."""

from typing import Any

from ...api.errors import RoofPinError
from ...api.locate_learning import EvaluateLocator, StoreTile, TrainedLocator, TrainLocator
from ...engine.job import Job
from .evaluation import evaluate
from .folder import store_tile
from .training import LocatorTrainer


def store(request: StoreTile, job: Job) -> list[dict[str, Any]]:
    try:
        return store_tile(request)
    except OSError as error:
        raise RoofPinError(
            f"The examples could not be written ({error}); choose a folder with free space."
        ) from error


def train(request: TrainLocator, job: Job) -> TrainedLocator:
    return LocatorTrainer(request, job).run()


HANDLERS = {StoreTile: store, TrainLocator: train, EvaluateLocator: evaluate}
