"""The training loop, for one process or for several under torchrun.

Every random choice follows from the seed and the step, so a run that is killed and started again
ends with the same weights as one that was not.
"""

import contextlib
import shutil
import time
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import BatchSampler
from torchvision.ops import box_iou

from ...api.errors import InputError
from ...api.files import real_path, staged
from ...api.locate_learning import TrainedLocator, TrainLocator
from ...engine.device import fast_dtype
from ...engine.job import Job
from ...learning.processes import rank_and_count
from ...learning.resuming import TrainingState
from ..trogeo.boxes import best_boxes
from ..trogeo.checkpoint import write_checkpoint
from .batches import collate
from .examples import Example, Source
from .loading import Draw, FittedExamples
from .losses import total_loss
from .recipes import recipe_for, starting_network
from .sources import open_source

_REPORT_SECONDS = 0.5
_LOADING_PROCESSES = {"cuda": 4, "cpu": 0}  # a CPU's cores are busy with the network anyway
_LEAST_IOU_OF_A_HIT = 0.5


class LocatorTrainer:
    """Beside the output it keeps `.resume` and `.best`, until it has finished."""

    def __init__(self, request: TrainLocator, job: Job) -> None:
        self._request, self._job = request, job
        self._recipe = recipe = recipe_for(request)
        self._rank, self._processes = rank_and_count()
        if recipe.batch % self._processes:
            raise InputError(f"The batch must be a multiple of the {self._processes} processes.")
        self._chunk_size = job.batch_size(recipe.batch // self._processes)
        self._output, self._best = Path(request.output), Path(f"{request.output}.best")
        if request.start and real_path(request.start) in map(real_path, (self._output, self._best)):
            raise InputError("The output would replace the starting weights; choose another name.")
        open_source(request.examples, request.view, "val")  # refuses before any download
        torch.manual_seed(request.seed)
        self._network = network = starting_network(recipe.config, request.start, job).to(job.device)
        self._training, self._validation = self._examples("train"), self._examples("val")
        count = len(self._training.source)
        self._steps = max(1, count * recipe.repeats // recipe.batch)  # in an epoch
        self._optimiser = torch.optim.Adam(network.parameters(), recipe.rate, fused=True)
        self._schedule = StepLR(self._optimiser, recipe.decay_epochs * self._steps)
        # Cards without bfloat16 use float16, whose small gradients must be scaled up.
        self._on_gpu = job.device.type == "cuda"
        scaled = self._on_gpu and fast_dtype(job.device) is not torch.bfloat16
        self._half = torch.float16 if scaled else torch.bfloat16
        self._scaler = torch.GradScaler(enabled=scaled)
        self._state = TrainingState(
            self._output,
            settings={
                "view": request.view.value,
                "size": request.size,
                "seed": request.seed,
                "starting weights": (Path(request.start).name, asdict(network.config)),
                "batch": recipe.batch,
                "examples": _fingerprint(self._training.source),
            },
            parts={
                "network": network,
                "optimiser": self._optimiser,
                "schedule": self._schedule,
                "scaler": self._scaler,
            },
        )
        if self._state.notes and not self._best.exists():
            raise InputError(
                f"{self._best.name}, the best epoch of the unfinished run, is missing; "
                f"put it back, or delete {self._state.path.name}."
            )
        self._shared = DistributedDataParallel(network) if self._processes > 1 else None

    def run(self) -> TrainedLocator:
        state, total = self._state, self._recipe.epochs * self._steps
        first, started, reported = state.step, time.monotonic(), 0.0
        if first:
            self._job.progress(first / total, f"Resuming at step {first} of {total}")
        workers = _LOADING_PROCESSES[self._job.device.type]
        for examples in self._training.load(self._draws(first, total), workers):
            loss = self._step(examples)
            state.step += 1
            if state.step % self._steps == 0:
                self._end_epoch(state.step // self._steps, float(loss))
                reported = time.monotonic()  # or its text would be gone before it is shown
            elif self._job.cancelled.is_set() or state.is_due:
                self._save()
                self._job.check()
            if time.monotonic() > reported + _REPORT_SECONDS:
                reported = time.monotonic()
                self._job.report(state.step / total, "")
        speed = (state.step - first) * self._recipe.batch / (time.monotonic() - started)
        if self._rank == 0:
            # Copied and not moved, so that a failure to write the output loses nothing.
            with staged(self._output) as draft:
                shutil.copyfile(self._best, draft)
            state.remove()
            self._best.unlink()
        memory = torch.cuda.max_memory_allocated() / 1e6 if self._on_gpu else 0
        best = state.notes["best epoch"], state.notes["accuracy"]
        return TrainedLocator(*best, speed, memory, len(self._validation.source))

    def _examples(self, split: str) -> FittedExamples:
        request, config = self._request, self._network.config
        source = open_source(request.examples, request.view, split, config.photo)
        return FittedExamples(source, config, request.view, request.seed, augment=split == "train")

    def _draws(self, first: int, total: int) -> Iterator[list[Draw]]:
        """This process's share of each step's examples."""
        size, count = self._recipe.batch, len(self._training.source)
        for step in range(first, total):
            epoch, place = divmod(step, self._steps)
            order = np.random.default_rng([self._request.seed, epoch]).permutation(count)
            slots = range(place * size + self._rank, (place + 1) * size, self._processes)
            yield [(int(order[slot % count]), epoch, slot) for slot in slots]

    def _save(self) -> None:
        if self._rank == 0:
            self._state.save()

    def _mixed_precision(self) -> contextlib.AbstractContextManager[object]:
        return torch.autocast(self._job.device.type, self._half, enabled=self._on_gpu)

    def _step(self, examples: list[Example]) -> torch.Tensor:
        network, config = self._shared or self._network, self._network.config
        network.train()
        seeds = np.random.default_rng([self._request.seed, self._state.step, self._rank])
        torch.manual_seed(seeds.integers(2**62))
        self._optimiser.zero_grad()
        total = torch.zeros((), device=self._job.device)
        for start in range(0, len(examples), self._chunk_size):
            batch = collate(examples[start : start + self._chunk_size], self._job.device)
            with self._mixed_precision():
                outputs = network(batch.photos, batch.clicks, batch.overheads)
            losses = total_loss(outputs, batch.boxes, batch.masks, config.anchors, config.stride)
            loss = losses.sum() / len(examples)
            self._scaler.scale(loss).backward()
            total += loss.detach()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._schedule.step()
        return total

    def _end_epoch(self, number: int, loss: float) -> None:
        notes, accuracy = self._state.notes, self._validate()
        if accuracy >= notes.get("accuracy", 0):
            notes.update({"best epoch": number, "accuracy": accuracy})
            if self._rank == 0:
                write_checkpoint(self._best, self._network, self._request.view, epoch=number)
        self._save()
        epochs = self._recipe.epochs
        text = f"Epoch {number} of {epochs}: loss {loss:.2f}, validation Acc@0.5 {accuracy:.1%}"
        self._job.progress(number / epochs, text)

    @torch.no_grad()
    def _validate(self) -> float:
        network, config = self._network.eval(), self._network.config
        hits, count = torch.zeros((), device=self._job.device), len(self._validation.source)
        mine = BatchSampler(range(self._rank, count, self._processes), self._chunk_size, False)
        for examples in self._validation.load([(index,) for index in chunk] for chunk in mine):
            batch = collate(examples, self._job.device)
            with self._mixed_precision():
                head, _ = network(batch.photos, batch.clicks, batch.overheads)
            boxes = best_boxes(head, config.anchors, config.stride)
            hits += (box_iou(boxes, batch.boxes).diagonal() > _LEAST_IOU_OF_A_HIT).sum()
        if self._shared:
            distributed.all_reduce(hits)
        return float(hits) / count


def _fingerprint(source: Source) -> tuple[int, int]:
    """Not its folder, which is a new one for each run on layers."""
    return len(source), zlib.crc32(source.example(0, np.random.default_rng(0)).overhead.tobytes())
