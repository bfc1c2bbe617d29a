"""Training as published: L1 against self-aligned offsets, weighted by their confidence.

There are no flips or turns, which would erase the direction of the offset.
"""

import hashlib
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.lr_scheduler import CosineAnnealingLR

from ...api.errors import CancelledError
from ...api.models import HubModel
from ...api.offsets import Examples, ModelInfo, TrainedOffsets, TrainOffsets
from ...engine.job import Job
from ...hub import download
from ...learning.resuming import TrainingState
from .crops import CORE, Crop, Sheet, predict, run
from .network import OffsetNetwork, save

PRETRAINED = {
    "resnet18": HubModel(
        "ResNet-18",
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",  # pragma: allowlist secret
        47,
    ),
    "resnet101": HubModel(
        "ResNet-101",
        "smp-hub/resnet101.imagenet",
        "cd7c15e8c51da86ae6a084515fdb962d0c94e7d1",  # pragma: allowlist secret
        179,
    ),
}
_RATE, _BACKBONE_RATE = 1e-4, 1e-5
_CROPS_PER_STEP = 4
_MOST_CHECKED = 2000  # examples on which the final error is measured


class _TrainingSet:
    """The footprints of all sheets end to end, with their (n, 2) offsets and (n,) weights."""

    def __init__(self, examples: list[Examples], resolution: float) -> None:
        self.sheets = [Sheet.of(part.patch, part.shapes, resolution) for part in examples]
        self.offsets = np.vstack([part.offsets for part in examples])
        self.weights = np.concatenate([part.weights for part in examples])
        self.first_rows = np.cumsum([0] + [len(sheet.boxes) for sheet in self.sheets])

    def draw(self, rng: np.random.Generator) -> tuple[list[Crop], list[int]]:
        """Crops around footprints chosen by their weight, and the rows of all that they hold."""
        crops, rows, chances = [], [], self.weights / self.weights.sum()
        for chosen in rng.choice(len(chances), _CROPS_PER_STEP, p=chances):
            number = np.searchsorted(self.first_rows, chosen, side="right") - 1
            sheet, first = self.sheets[number], self.first_rows[number]
            centroid = sheet.centroids[chosen - first].astype(int)
            crops.append(sheet.around(centroid + rng.integers(2, CORE - 1, 2) - CORE // 2))
            rows.extend(first + crops[-1].rows)
        return crops, rows


def train(request: TrainOffsets, job: Job) -> TrainedOffsets:
    examples = _TrainingSet(request.examples, request.resolution)
    network = _starting_network(request.backbone, examples, job)
    rest = [*network.decoder.parameters(), *network.head.parameters()]
    groups = [{"params": network.encoder.parameters(), "lr": _BACKBONE_RATE}, {"params": rest}]
    optimiser = torch.optim.AdamW(groups, _RATE, fused=True)
    schedule = CosineAnnealingLR(optimiser, request.steps)
    state = TrainingState(
        Path(request.path),
        _settings(request),
        parts={"network": network, "optimiser": optimiser, "schedule": schedule},
    )
    resumed_at = state.step
    try:
        while state.step < request.steps:
            job.progress(state.step / request.steps, "Training")
            # Seeded by the step, so that a resumed run is the run that was interrupted.
            torch.manual_seed(state.step)
            crops, rows = examples.draw(np.random.default_rng(state.step))
            predicted = run(network, crops, job.device)
            wanted = map(predicted.new_tensor, (examples.offsets[rows], examples.weights[rows]))
            optimiser.zero_grad()
            weighted_l1(predicted, *wanted).backward()
            optimiser.step()
            schedule.step()
            state.step += 1
            if state.is_due or state.step == request.steps:
                state.save()
        error, spread = _errors(network.eval(), examples, job)
    except CancelledError:
        state.save()
        raise
    save(network, ModelInfo(request.resolution, spread), Path(request.path))
    state.remove()
    return TrainedOffsets(error, resumed_at)


def weighted_l1(predicted: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    return ((predicted - offsets).abs().sum(1) * weights).sum() / weights.sum()


def _starting_network(backbone: str, examples: _TrainingSet, job: Job) -> OffsetNetwork:
    torch.manual_seed(0)
    network, pretrained = OffsetNetwork(backbone), PRETRAINED[backbone]
    if not pretrained.is_present():
        download(pretrained, job)
    weights = safetensors.torch.load_file(pretrained.folder() / "model.safetensors")
    network.encoder.load_state_dict(weights)
    network.usual[:] = torch.from_numpy(np.average(examples.offsets, 0, examples.weights))
    return network.to(job.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]


def _settings(request: TrainOffsets) -> dict[str, object]:
    digest = hashlib.sha256()
    for part in request.examples:
        for content in (part.patch.pixels, part.shapes.wkb, part.offsets, part.weights):
            digest.update(content)  # type: ignore[arg-type]
    return {
        "backbone": request.backbone,
        "resolution": request.resolution,
        "steps": request.steps,
        "footprints or imagery": digest.hexdigest(),
    }


def _errors(
    network: OffsetNetwork, examples: _TrainingSet, job: Job
) -> tuple[float, NDArray[np.floating]]:
    """Their weighted mean in metres, and their (3,) covariance as xx, xy, yy."""
    checked = examples.sheets[: np.searchsorted(examples.first_rows, _MOST_CHECKED)]
    found = np.vstack([predict(network, sheet, job) for sheet in checked])
    errors = found - examples.offsets[: len(found)]
    weights = examples.weights[: len(found)] + np.finfo(float).eps  # they might all be zero
    spread = (errors.T * weights) @ errors / weights.sum()
    return float(np.average(np.hypot(*errors.T), weights=weights)), spread[np.triu_indices(2)]
