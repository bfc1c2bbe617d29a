"""The training loop, for one process or for several under torchrun.

Every random choice follows from the seed and the step, so a run that is killed and started again
ends with the same weights as one that was not.
"""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torchvision.ops import box_iou

from ...api.errors import InputError
from ...api.locate_learning import TrainedLocator, TrainLocator
from ...engine.device import fast_dtype
from ...engine.job import Job
from ..trogeo.boxes import best_boxes
from ..trogeo.checkpoint import read_checkpoint, write_checkpoint
from .batches import collate, fitted
from .examples import Example, Source
from .losses import total_loss
from .recipes import recipe_for, starting_network
from .sources import open_source

_SAVE_SECONDS = 120
_REPORT_SECONDS = 0.5
_LOADING_THREADS = 8


@dataclass
class _Progress:
    step: int = 0
    best_epoch: int = 0
    best_accuracy: float = -1.0


class Trainer:
    """Beside the output it keeps `.resume` and `.best`, until it has finished."""

    def __init__(self, request: TrainLocator, job: Job) -> None:
        self._request, self._job, self._recipe = request, job, recipe_for(request)
        together = distributed.is_available() and distributed.is_initialized()
        self._rank = distributed.get_rank() if together else 0
        self._world = distributed.get_world_size() if together else 1
        if self._recipe.batch % self._world:
            raise InputError(f"The batch must be a multiple of the {self._world} processes.")
        self._output = Path(request.output)
        if request.start and Path(request.start).resolve() == self._output.resolve():
            raise InputError("The output would replace the starting weights; choose another name.")
        self._resume, self._best = (Path(f"{request.output}.{end}") for end in ("resume", "best"))
        open_source(request.examples, request.view, "val")  # refuses before any download
        torch.manual_seed(request.seed)
        if self._resume.exists():
            self._network, notes = read_checkpoint(self._resume, trained=False)
        else:
            self._network, notes = starting_network(self._recipe.config, request.start, job), {}
        self._network.to(job.device)
        self._train, self._validation = (
            open_source(request.examples, request.view, split, self._network.config.photo)
            for split in ("train", "val")
        )
        self._steps = max(1, len(self._train) * self._recipe.repeats // self._recipe.batch)
        self._optimizer = torch.optim.Adam(self._network.parameters(), fused=True)
        # Cards without bfloat16 use float16, whose small gradients must be scaled up.
        self._on_gpu = job.device.type == "cuda"
        native = fast_dtype(job.device) is torch.bfloat16
        self._half = torch.bfloat16 if native or not self._on_gpu else torch.float16
        self._scaler = torch.GradScaler(enabled=self._on_gpu and not native)
        self._progress = _Progress()
        if notes:
            self._restore(notes)
        self._shared = DistributedDataParallel(self._network) if together else None

    def _identity(self) -> list[object]:
        request = self._request
        start = Path(request.start).name
        return [
            request.view.value,
            request.size,
            request.seed,
            start,
            self._recipe.batch,
            len(self._train),
        ]

    def _restore(self, notes: dict[str, Any]) -> None:
        if notes.get("run") != self._identity():
            raise InputError(
                f"{self._resume.name} is from an unfinished run with other settings; "
                "repeat those, delete it, or choose another output."
            )
        self._optimizer.load_state_dict(notes["optimizer"])
        if notes["scaler"]:
            self._scaler.load_state_dict(notes["scaler"])
        self._progress = _Progress(**notes["progress"])

    def _save(self) -> None:
        if self._rank == 0:
            write_checkpoint(
                self._resume,
                self._network,
                self._request.view,
                run=self._identity(),
                optimizer=self._optimizer.state_dict(),
                scaler=self._scaler.state_dict(),
                progress=asdict(self._progress),
            )
        self._saved_at = time.monotonic()

    def run(self) -> TrainedLocator:
        progress, total = self._progress, self._recipe.epochs * self._steps
        self._save()  # an output that cannot be written should fail now, not in hours
        first, started, reported = progress.step, time.monotonic(), 0.0
        if first:
            self._job.progress(first / total, f"Resuming at step {first} of {total}")
        for examples in self._batches(first, total):
            epoch = progress.step // self._steps
            loss = self._step(examples, epoch)
            progress.step += 1
            if progress.step % self._steps == 0:
                self._end_epoch(epoch + 1, float(loss))
            elif self._job.cancelled.is_set() or time.monotonic() > self._saved_at + _SAVE_SECONDS:
                self._save()
                self._job.check()
            if time.monotonic() > reported + _REPORT_SECONDS:
                reported = time.monotonic()
                self._job.report(progress.step / total, "")
        speed = (progress.step - first) * self._recipe.batch / (time.monotonic() - started)
        if self._rank == 0:
            with contextlib.suppress(FileNotFoundError):  # it was killed between these two steps
                self._best.replace(self._output)
            self._resume.unlink()
        memory = torch.cuda.max_memory_allocated() / 1e6 if self._on_gpu else 0
        return TrainedLocator(progress.best_epoch, progress.best_accuracy, speed, memory)

    def _load(self, source: Source, index: int, *seed: int) -> Example:
        rng = np.random.default_rng([self._request.seed, index, *seed])
        example, augment = source.example(index, rng), source is self._train
        return fitted(example, self._network.config, self._request.view, rng, augment)

    def _batches(self, first: int, total: int) -> Iterator[list[Example]]:
        """This process's share of each step's examples."""
        size, count = self._recipe.batch, len(self._train)

        def load(step: int) -> list[Example]:
            epoch, place = divmod(step, self._steps)
            order = np.random.default_rng([self._request.seed, epoch]).permutation(count)
            slots = range(place * size + self._rank, (place + 1) * size, self._world)
            return [self._load(self._train, int(order[s % count]), epoch, s) for s in slots]

        if not self._on_gpu:  # the cores are busy with the network anyway
            yield from map(load, range(first, total))
            return
        with ThreadPoolExecutor(_LOADING_THREADS) as pool:
            ahead = [pool.submit(load, step) for step in range(first, first + _LOADING_THREADS)]
            for step in range(first, total):
                ahead.append(pool.submit(load, step + _LOADING_THREADS))
                yield ahead.pop(0).result()

    def _chunks(self, examples: list[Example]) -> list[list[Example]]:
        size = self._job.batch_size(self._recipe.batch // self._world)
        return [examples[start : start + size] for start in range(0, len(examples), size)]

    def _mixed_precision(self) -> contextlib.AbstractContextManager[object]:
        return torch.autocast(self._job.device.type, self._half, enabled=self._on_gpu)

    def _step(self, examples: list[Example], epoch: int) -> torch.Tensor:
        network, config = self._shared or self._network, self._network.config
        network.train()
        seeds = np.random.default_rng([self._request.seed, self._progress.step, self._rank])
        torch.manual_seed(seeds.integers(2**62))
        self._optimizer.param_groups[0]["lr"] = self._recipe.rate_in(epoch)
        self._optimizer.zero_grad()
        total = torch.zeros((), device=self._job.device)
        for chunk in self._chunks(examples):
            batch = collate(chunk, self._job.device)
            with self._mixed_precision():
                outputs = network(batch.photos, batch.clicks, batch.overheads)
            losses = total_loss(outputs, batch.boxes, batch.masks, config.anchors, config.stride)
            loss = losses.sum() / len(examples)
            self._scaler.scale(loss).backward()
            total += loss.detach()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return total

    def _end_epoch(self, number: int, loss: float) -> None:
        progress, accuracy = self._progress, self._validate()
        if accuracy >= progress.best_accuracy:
            progress.best_epoch, progress.best_accuracy = number, accuracy
            if self._rank == 0:
                write_checkpoint(self._best, self._network, self._request.view, epoch=number)
        self._save()
        epochs = self._recipe.epochs
        text = f"Epoch {number} of {epochs}: loss {loss:.2f}, validation Acc@0.5 {accuracy:.1%}"
        self._job.progress(number / epochs, text)

    @torch.no_grad()
    def _validate(self) -> float:
        network, config = self._network.eval(), self._network.config
        hits = torch.zeros((), device=self._job.device)
        mine = range(self._rank, len(self._validation), self._world)
        size = self._job.batch_size(self._recipe.batch // self._world)
        for start in range(0, len(mine), size):
            examples = [self._load(self._validation, index) for index in mine[start : start + size]]
            batch = collate(examples, self._job.device)
            with self._mixed_precision():
                head, _ = network(batch.photos, batch.clicks, batch.overheads)
            boxes = best_boxes(head, config.anchors, config.stride)
            hits += int((box_iou(boxes, batch.boxes).diagonal() > 0.5).sum())
        if self._shared:
            distributed.all_reduce(hits)
        return float(hits) / len(self._validation)
