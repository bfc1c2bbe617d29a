"""Training as published: L1 against self-aligned offsets, weighted by their confidence.

There are no flips or turns, which would erase the direction of the offset.
"""

import hashlib
import math
import time
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ...api.errors import CancelledError
from ...api.models import HubModel
from ...api.offsets import ModelInfo, TrainedOffsets, TrainOffsets
from ...engine.job import Job
from ...hub import download
from .crops import CORE, Sheet, predict, run
from .network import OffsetNetwork, save, write_tensors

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
_SECONDS_BETWEEN_SAVES = 60
_MOST_CHECKED = 2000  # examples on which the final error is measured


def train(request: TrainOffsets, job: Job) -> TrainedOffsets:
    sheets = [Sheet.of(part.patch, part.shapes, request.resolution) for part in request.examples]
    offsets = np.vstack([part.offsets for part in request.examples])
    weights = np.concatenate([part.weights for part in request.examples])
    firsts = np.cumsum([0] + [len(sheet.boxes) for sheet in sheets])
    trainer = _Trainer(request, np.average(offsets, axis=0, weights=weights), job)
    network, resumed_at, saved = trainer.network, trainer.step, time.monotonic()
    try:
        while trainer.step < request.steps:
            job.progress(trainer.step / request.steps, "Training")
            # Seeded by the step, so that a resumed run is the run that was interrupted.
            rng = np.random.default_rng(trainer.step)
            torch.manual_seed(trainer.step)
            crops, rows = [], []
            for chosen in rng.choice(len(weights), _CROPS_PER_STEP, p=weights / weights.sum()):
                number = np.searchsorted(firsts, chosen, side="right") - 1
                centroid = sheets[number].centroids[chosen - firsts[number]].astype(int)
                crops.append(
                    sheets[number].around(centroid + rng.integers(2, CORE - 1, 2) - CORE // 2)
                )
                rows.extend(firsts[number] + crops[-1].rows)
            predicted = run(network, crops, job.device)
            trainer.descend(
                weighted_l1(predicted, *map(predicted.new_tensor, (offsets[rows], weights[rows])))
            )
            if time.monotonic() > saved + _SECONDS_BETWEEN_SAVES:
                trainer.save_state()
                saved = time.monotonic()
        checked = sheets[: np.searchsorted(firsts, _MOST_CHECKED)]
        found = np.vstack([predict(network.eval(), sheet, job) for sheet in checked])
    except CancelledError:
        trainer.save_state()
        raise
    errors, weights = found - offsets[: len(found)], weights[: len(found)] + 1e-9
    spread = (errors.T * weights) @ errors / weights.sum()
    save(network, ModelInfo(request.resolution, spread[np.triu_indices(2)]), Path(request.path))
    trainer.state_path.unlink(missing_ok=True)
    return TrainedOffsets(float(np.average(np.hypot(*errors.T), weights=weights)), resumed_at)


def weighted_l1(predicted: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    return ((predicted - offsets).abs().sum(1) * weights).sum() / weights.sum()


class _Trainer:
    """The network and its optimiser, taken up from a saved state if that is of the same run."""

    def __init__(self, request: TrainOffsets, usual: np.ndarray, job: Job) -> None:
        torch.manual_seed(0)
        self.network = network = OffsetNetwork(request.backbone)
        pretrained = PRETRAINED[request.backbone]
        if not pretrained.is_present():
            download(pretrained, job)
        network.encoder.load_state_dict(
            safetensors.torch.load_file(pretrained.folder() / "model.safetensors")
        )
        network.usual[:] = torch.from_numpy(usual)
        network.to(job.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        rest = [*network.decoder.parameters(), *network.head.parameters()]
        self._optimiser = torch.optim.AdamW(
            [{"params": network.encoder.parameters()}, {"params": rest}], fused=True
        )
        self.step, self._steps = 0, request.steps
        self.state_path = Path(f"{request.path}.resume")
        digest = hashlib.sha256(
            repr((request.backbone, request.resolution, request.steps)).encode()
        )
        for part in request.examples:
            for content in (part.patch.pixels, part.shapes.wkb, part.offsets, part.weights):
                digest.update(content)  # type: ignore[arg-type]
        self._run = digest.hexdigest()
        if self.state_path.exists():
            self._resume()
        self.save_state()  # finds a folder that cannot be written before the work is done

    def descend(self, loss: Tensor) -> None:
        decay = (1 + math.cos(math.pi * self.step / self._steps)) / 2
        for group, rate in zip(self._optimiser.param_groups, (_BACKBONE_RATE, _RATE)):
            group["lr"] = rate * decay
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self.step += 1

    def save_state(self) -> None:
        moments = {
            f"{index}/{name}": tensor
            for index, state in self._optimiser.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        metadata = {"run": self._run, "step": str(self.step)}
        write_tensors(self.state_path, self.network.state_dict() | moments, metadata)

    def _resume(self) -> None:
        with safetensors.safe_open(self.state_path, "pt") as file:
            metadata = file.metadata()
        if metadata["run"] != self._run:
            return
        tensors, state = safetensors.torch.load_file(self.state_path), self._optimiser.state_dict()
        parameters = [p for group in self._optimiser.param_groups for p in group["params"]]
        for key in [key for key in tensors if "/" in key]:
            index, name = key.split("/")
            moment = tensors.pop(key)
            if moment.ndim:  # the fused optimiser needs it laid out in memory like its parameter
                moment = torch.empty_like(parameters[int(index)]).copy_(moment)
            state["state"].setdefault(int(index), {})[name] = moment
        self.network.load_state_dict(tensors)
        self._optimiser.load_state_dict(state)
        self.step = int(metadata["step"])
