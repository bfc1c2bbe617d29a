"""Loading examples in batches. Each follows from the seed and its place in the run alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from torch.utils.data import DataLoader, Dataset

from ...api.errors import RoofPinError
from ...api.locate import View
from ..trogeo.network import Config
from .batches import fitted
from .examples import Example, Source

Draw = tuple[int, ...]  # an example's index, and then whatever sets this use of it apart


@dataclass(frozen=True)
class FittedExamples(Dataset[Example | RoofPinError]):
    source: Source
    config: Config
    view: View
    seed: int
    augment: bool

    def __getitem__(self, draw: Draw) -> Example | RoofPinError:
        rng = np.random.default_rng([self.seed, *draw])
        try:
            example = self.source.example(draw[0], rng)
        except RoofPinError as error:
            return error  # if it were raised, DataLoader would put a traceback into its text
        return fitted(example, self.config, self.view, rng, self.augment)

    def load(self, batches: Iterable[list[Draw]], workers: int = 0) -> Iterator[list[Example]]:
        for examples in DataLoader(
            self,
            batch_sampler=batches,
            collate_fn=list,
            num_workers=workers,
            # A fork of a process with threads can hang.
            multiprocessing_context="spawn" if workers else None,
        ):
            for example in examples:
                if isinstance(example, RoofPinError):
                    raise example
            yield examples
