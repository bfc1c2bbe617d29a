"""Training the network, by hiding half of the footprints and having it find their roofs.

The ground outside all footprints is unlabelled, not empty: the roofs that we are after lie there.
So the loss allows that only a share of all roofs is mapped, and what the network already takes for
an unmapped roof hardly counts.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ..api.missing import STEP_PIXELS, TRAITS, Role
from ..engine.job import Job
from ..geometry import rasterise
from .network import ROOF, UNMAPPED, GapNetwork, Weights
from .view import DOT_PIXELS, DOTS_PER_CELL, MappedView

_NO_FOOTPRINT, _UNSURE = 0, 1  # in a window's `owners`; sure ones have higher numbers
_DOUBT_PIXELS = 10  # how far beside a footprint that may be off its roof nothing is learnt
_MIDDLE_DOTS = 5.0  # from its edge, where the middle of a large roof begins
_CROPS, _CROP_STEPS = 8, 5  # of a batch, and STEP_PIXELS to a side of each
_HIDDEN = 0.5  # of the footprints
_DROPPED = 0.5  # of the features' channels; or the network would learn places by heart
_DECAY, _WARMING = 0.05, 0.15
_BELIEVED_SHARES = 0.25, 0.6  # of the roofs mapped: from a sample of them to nearly a whole layer
_LEAST_MAPPED = 0.3  # a lower share would leave nothing to keep neighbouring roofs apart
_FEWEST_STEPS, _LEAST_SHARE_OF_STEPS = 10, 0.3
_SUSPECT_WEIGHT = 0.1  # of ground that looks like an unmapped roof
_SUSPECT_DOTS = 5  # to a side of the square around such a dot that is spared too


@dataclass(frozen=True)
class Schedule:
    """`mapped` is the highest share of all roofs that is taken to have a footprint."""

    steps: int
    rate: float
    mapped: float


# The first only shows what to spare in the second: the shipped weights take many a pool for a roof.
_FIRST_LOOK, _MAIN_SCHEDULE = Schedule(45, 3e-3, 0.7), Schedule(100, 4e-3, 0.8)


@dataclass(frozen=True)
class TrainingWindow:
    """A window to learn from. Its maps are (rows, columns) dots.

    Attributes:
        levels: its standardised features.
        owners: the number of the footprint on each dot.
        middles: from 0 on a footprint's edge to 1 in its middle.
        weights: how much each dot counts.
        mapped: the share of its roofs that seem to have a footprint.
    """

    levels: list[torch.Tensor]
    owners: torch.Tensor
    middles: torch.Tensor
    weights: torch.Tensor
    mapped: float = 1.0

    @classmethod
    def of(cls, view: MappedView, levels: list[torch.Tensor]) -> "TrainingWindow":
        owners = np.where(view.mapped_dots, _UNSURE, _NO_FOOTPRINT)
        middles = np.zeros(owners.shape, np.float32)
        learnt_from = view.having(Role.ON_ROOF)
        for number, shape in enumerate(learnt_from[shapely.area(learnt_from) > 0], _UNSURE + 1):
            _draw(shape, number, owners, middles)
        doubtful = shapely.buffer(view.having(Role.NEAR_ROOF, Role.UNKNOWN), _DOUBT_PIXELS)
        counts = view.valid_dots & ((owners > _UNSURE) | ~view.dots_in(doubtful))
        tensor = functools.partial(torch.tensor, device=levels[0].device)
        return cls(levels, tensor(owners), tensor(middles), tensor(counts).float())

    def chances(self, network: GapNetwork) -> torch.Tensor:
        """The network's answer, as (4, rows, columns) cells."""
        covered = functional.avg_pool2d((self.owners > 0).float()[None], DOTS_PER_CELL)[0]
        return network.answer(self.levels, covered.cpu().numpy()).sigmoid()


def _draw(
    shape: shapely.Geometry, number: int, owners: NDArray[np.int_], middles: NDArray[np.float32]
) -> None:
    low, high = np.reshape(shape.bounds, (2, 2)) / DOT_PIXELS
    (left, top), (right, bottom) = np.maximum([low - 1, high + 2], 0).astype(int)
    box = np.s_[top:bottom, left:right]
    if owners[box].size:
        corner, step = DOT_PIXELS * np.array([left, top]), (DOT_PIXELS, DOT_PIXELS)
        inside = rasterise(shape, owners[box].shape, corner, step)
        depth = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 3) - 0.5
        owners[box][inside] = number
        middle = depth / np.clip(depth.max(), 0.5, _MIDDLE_DOTS)
        np.maximum(middles[box], middle.clip(0, 1), out=middles[box])


def learn(start: Weights, windows: Sequence[TrainingWindow], job: Job) -> GapNetwork:
    """The network with the weights `start`, refined.

    The more roofs the layer seems to lack, the less it is believed about where there are none.
    """
    network = GapNetwork.of(start, job.device)
    areas = np.array([_roof_areas(window, network) for window in windows])
    windows = [replace(one, mapped=area[0] / area.sum()) for one, area in zip(windows, areas)]
    belief = float(np.interp(areas[:, 0].sum() / areas.sum(), _BELIEVED_SHARES, (0, 1)))
    if (steps := round(belief * _FIRST_LOOK.steps)) >= _FEWEST_STEPS:
        train(network, windows, replace(_FIRST_LOOK, steps=steps), job)
    windows = [_sparing_suspects(one, network, belief * _SUSPECT_WEIGHT) for one in windows]
    network = GapNetwork.of(start, job.device)
    steps = round(max(belief, _LEAST_SHARE_OF_STEPS) * _MAIN_SCHEDULE.steps)
    train(network, windows, replace(_MAIN_SCHEDULE, steps=steps), job)
    fit_traits(network, windows)
    return network


def _roof_areas(window: TrainingWindow, network: GapNetwork) -> tuple[int, int]:
    """The dots of its mapped roofs, and of what looks like an unmapped one."""
    unmapped = DOTS_PER_CELL**2 * (window.chances(network)[UNMAPPED] > 0.5).sum()
    return int((window.owners > _NO_FOOTPRINT).sum()) + 1, int(unmapped)


def _sparing_suspects(window: TrainingWindow, network: GapNetwork, weight: float) -> TrainingWindow:
    """Ground that looks like an unmapped roof gets this `weight`."""
    chance = window.chances(network)[None, UNMAPPED, None]
    chance = functional.interpolate(chance, scale_factor=DOTS_PER_CELL, mode="bilinear")[0]
    nearby = functional.max_pool2d(chance, _SUSPECT_DOTS, 1, _SUSPECT_DOTS // 2)[0]
    suspicion = (2 * nearby).clamp(0, 1) * (window.owners == _NO_FOOTPRINT)
    return replace(window, weights=window.weights * (1 - (1 - weight) * suspicion))


def train(
    network: GapNetwork, windows: Sequence[TrainingWindow], schedule: Schedule, job: Job
) -> None:
    """The same windows always give the same network."""
    generator = np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, schedule.rate, schedule.steps, pct_start=_WARMING, cycle_momentum=False
    )
    side = min(_CROP_STEPS, *(min(_steps_of(window)) for window in windows))
    for _ in range(schedule.steps):
        job.check()
        chosen = [windows[row] for row in generator.integers(len(windows), size=_CROPS)]
        *levels, maps = map(torch.stack, zip(*(_crop(one, side, generator) for one in chosen)))
        answers, weights, shown = functional.avg_pool2d(maps, DOTS_PER_CELL).split([4, 1, 1], 1)
        shares = np.clip([one.mapped for one in chosen], _LEAST_MAPPED, schedule.mapped)
        mapped = torch.where(
            answers[:, ROOF, None] > 0, schedule.mapped, maps.new_tensor(shares).view(-1, 1, 1, 1)
        )
        logits = network(levels, shown)
        # A roof is labelled only with the chance `mapped`, so no label is weak evidence of no roof.
        unlabelled = torch.log1p(-mapped * logits.sigmoid())
        likelihood = answers * functional.logsigmoid(logits) + (1 - answers) * unlabelled
        optimiser.zero_grad()
        (-likelihood * weights).mean().backward()
        optimiser.step()
        rates.step()


def _steps_of(window: TrainingWindow) -> NDArray[np.int_]:
    """Its rows and columns, in STEP_PIXELS."""
    return np.array(window.owners.shape) * DOT_PIXELS // STEP_PIXELS


def _crop(window: TrainingWindow, side: int, generator: np.random.Generator) -> list[torch.Tensor]:
    """A random square's levels, and its (6, rows, columns) answers, weights and footprints."""
    steps = _steps_of(window)
    corner = generator.integers(-(side // 2), steps - side // 2).clip(0, steps - side)

    def cut(cells: torch.Tensor) -> torch.Tensor:
        (top, left), (bottom, right) = np.array([corner, corner + side]) * (len(cells) // steps[0])
        return cells[top:bottom, left:right]

    def thinned(level: torch.Tensor) -> torch.Tensor:
        return level * level.new_tensor(
            (generator.random(level.shape[-1]) > _DROPPED) / (1 - _DROPPED)
        )

    owners, middles = cut(window.owners), cut(window.middles)
    is_roof = owners > _UNSURE
    hidden = is_roof & is_roof.new_tensor(generator.random(int(owners.max()) + 1) < _HIDDEN)[owners]
    shown = (owners > _NO_FOOTPRINT) & ~hidden
    maps = [is_roof, middles, hidden, hidden * middles, cut(window.weights), shown]
    return [*(thinned(cut(level)) for level in window.levels), torch.stack(maps)]


@torch.no_grad()
def fit_traits(network: GapNetwork, windows: Sequence[TrainingWindow]) -> None:
    """Find the directions in which the things that look like roofs here differ most."""
    rows, weights = [], []
    for window in windows:
        coarse = window.levels[-1]
        chance = functional.adaptive_avg_pool2d(
            window.chances(network)[None, ROOF], (len(coarse), coarse.shape[1])
        )
        rows.append(coarse.flatten(0, 1).float())
        weights.append(chance.flatten())
    cells, weight = torch.cat(rows), torch.cat(weights)[:, None]
    network.trait_mean = (weight * cells).sum(dim=0) / weight.sum()
    spread = (cells - network.trait_mean) * weight.sqrt()
    network.trait_axes = torch.linalg.eigh(spread.T @ spread)[1][:, -TRAITS:]
