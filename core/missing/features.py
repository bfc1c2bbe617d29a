"""What SAM 2 and DINOv2 see in a window of imagery, cell by cell."""

import bisect
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ..api.errors import InputError
from ..api.locate import Models
from ..api.missing import STEP_PIXELS
from ..engine.job import Job
from ..vision.dino import PATCH, load_encoder
from ..vision.pictures import resize
from ..vision.segmenters import Sam2, load_segmenter

_DINO_CELL = 16  # pixels; finer cells cost twice as much and find no more
_SAM_BLOCK = 448  # the most pixels to a side that it is shown at once
_DINO_BLOCK = 224  # always the same, since a roof's features change with the size of its block
_SMALLEST_BLOCK = 0.6  # of the largest; less would be too little context


@dataclass(frozen=True)
class WindowFeatures:
    """Each is (rows, columns, channels): SAM's `stages`, and DINOv2's for cells of 16 pixels."""

    stages: list[torch.Tensor]
    meaning: torch.Tensor

    @property
    def levels(self) -> list[torch.Tensor]:
        """What the network takes: features for cells of 4, 8 and 16 pixels."""
        return [*self.stages[:2], torch.cat([self.stages[2], self.meaning], dim=-1)]


class Encoders:
    def __init__(self, models: Models, job: Job) -> None:
        sam = load_segmenter(models, job)
        if not isinstance(sam, Sam2):
            raise InputError("Finding missing roofs needs SAM 2.1; choose it as the segmenter.")
        self.sam, self._dino, self._job = sam, load_encoder(models.features_folder, job), job

    def __call__(self, rgb: NDArray[np.uint8]) -> WindowFeatures:
        """The picture's sides are multiples of STEP_PIXELS."""
        size = rgb.shape[:2]
        stages = self._in_blocks(rgb, self.sam.stages, _thriftiest_side(*size))
        (meaning,) = self._in_blocks(rgb, self._meaning, min(*size, _DINO_BLOCK))
        return WindowFeatures(stages, meaning.to(stages[0].dtype))

    def _meaning(self, rgb: NDArray[np.uint8]) -> list[torch.Tensor]:
        return [self._dino(resize(rgb, (len(rgb) // _DINO_CELL * PATCH,) * 2)[None])[0]]

    def _in_blocks(
        self,
        rgb: NDArray[np.uint8],
        encode: Callable[[NDArray[np.uint8]], list[torch.Tensor]],
        side: int,
    ) -> list[torch.Tensor]:
        """Encode square blocks and join their features. Attention makes large ones costly."""
        height, width, _ = rgb.shape
        joined = list[torch.Tensor]()
        for top, left in itertools.product(_starts(height, side), _starts(width, side)):
            self._job.check()
            found = encode(rgb[top : top + side, left : left + side])
            cells = [side // len(part) for part in found]
            joined = joined or [
                part.new_empty(height // cell, width // cell, part.shape[-1])
                for part, cell in zip(found, cells)
            ]
            for whole, part, cell in zip(joined, found, cells):
                whole[top // cell :, left // cell :][: len(part), : len(part)] = part
        return joined


def dino_block_at(point: NDArray[np.float64], size: NDArray[np.int_]) -> tuple[int, ...]:
    """The column and row of the block that DINOv2 saw a pixel in, for a picture of this size."""
    side = min(*size, _DINO_BLOCK)
    return tuple(bisect.bisect(_starts(length, side), at) for length, at in zip(size, point))


def _thriftiest_side(height: int, width: int) -> int:
    """That of SAM's blocks which cover the picture with the least overlap."""
    most = min(height, width, _SAM_BLOCK)
    sides = range(most, int(_SMALLEST_BLOCK * most) - 1, -STEP_PIXELS)
    return min(sides, key=lambda side: math.ceil(height / side) * math.ceil(width / side) * side**2)


def _starts(length: int, side: int) -> list[int]:
    return [*range(0, length - side, side), length - side]
