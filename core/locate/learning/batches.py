"""From examples to the network's tensors, with the published augmentation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...api.locate import View
from ...tensors import to_tensor
from ...vision.pictures import resize
from ..trogeo.locator import fit_photo
from ..trogeo.network import Config
from .examples import RESOLUTION, Example

_CROP_CHANCE = 0.4
_SMALLEST_CROP = 0.6


@dataclass(frozen=True)
class Batch:
    photos: torch.Tensor
    clicks: torch.Tensor
    overheads: torch.Tensor
    masks: torch.Tensor
    boxes: torch.Tensor


def fitted(
    example: Example, config: Config, view: View, rng: np.random.Generator, augment: bool
) -> Example:
    """At the network's sizes. Its click is then in the network's terms: (0, 0) is a pixel."""
    side = config.tile * config.resolution / RESOLUTION
    if augment and rng.random() < _CROP_CHANCE:
        longest = (example.box[2:] - example.box[:2]).max()
        side = min(side, max(side * rng.uniform(_SMALLEST_CROP, 1), longest + 2))
    example, size = example.cropped(round(side), rng), (config.tile, config.tile)
    photo, click = fit_photo(example.photo, example.click, config.photo_size(view))
    example = Example(
        example.name,
        photo,
        click,
        resize(example.overhead, size),
        resize(example.mask * np.uint8(255), size) > 127,
        example.box * config.tile / len(example.mask),
    )
    return _turned_and_flipped(example, rng) if augment else example


def _turned_and_flipped(example: Example, rng: np.random.Generator) -> Example:
    """A transposition and two flips, each at even odds, give all four turns and their mirrors."""
    transpose, flip_x, flip_y, flip_photo = rng.random(4) < 0.5
    overhead, mask, corners = example.overhead, example.mask, example.box.reshape(2, 2).copy()
    if transpose:
        overhead, mask, corners = overhead.swapaxes(0, 1), mask.T, corners[:, ::-1]
    for axis in np.flatnonzero([flip_x, flip_y]).tolist():
        overhead, mask = np.flip(overhead, 1 - axis), np.flip(mask, 1 - axis)
        corners[:, axis] = len(mask) - corners[::-1, axis]
    example = replace(example, overhead=overhead, mask=mask, box=corners.ravel())
    if flip_photo:
        click = np.array([example.photo.shape[1] - 1 - example.click[0], example.click[1]])
        example = replace(example, photo=example.photo[:, ::-1], click=click)
    return example


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    def stacked(name: str) -> NDArray[Any]:
        return np.stack([getattr(example, name) for example in examples])

    def numbers(name: str) -> torch.Tensor:
        return torch.from_numpy(stacked(name).astype(np.float32)).to(device)

    photos, overheads = (to_tensor(stacked(name), device) for name in ("photo", "overhead"))
    return Batch(photos, numbers("click"), overheads, numbers("mask"), numbers("box"))
