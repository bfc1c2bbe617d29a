"""Requests for the roofs that a layer lacks: LearnRoofs once, then FindRoofs for each tile.

Places and shapes are in the imagery's CRS.
"""

from __future__ import annotations

import base64
import enum
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .align import Shapes
from .engine import Request
from .fields import CONFIDENCE
from .imagery import Patch
from .locate import Bounds, Models
from .rows import Rows

PIXEL_METRES = 0.3  # of the grid that the work is done on, whatever the imagery's own
CELL_PIXELS = 4  # to a side of a cell of the roof map
STEP_PIXELS = 32  # the sides of windows are multiples of this
TRAITS = 16
NO_CHANCE = 255  # in a roof map, where there is no imagery
TRAITS_FIELD = "rp_traits"
PROPOSAL_FIELDS: dict[str, type] = {CONFIDENCE: float, TRAITS_FIELD: str}
NO_SHAPES = Shapes.of([])
LEARNING = "Learning from the footprints"  # the first stage of a search
_STORED = "<f2"  # the type of traits in that field, before Base64


class Role(enum.IntEnum):
    """What a shape says of the ground under it. No proposal overlaps a footprint."""

    ON_ROOF = 0
    NEAR_ROOF = 1  # a footprint whose roof, if it has one, may lie beside it
    UNKNOWN = 2  # a footprint that teaches nothing, such as that of a building that is gone
    DISMISSED = 3  # a proposal that a person refused


@dataclass(frozen=True)
class MappedWindow:
    """A window of `size` columns and rows, its imagery, and the shapes that reach into it."""

    bounds: Bounds
    size: tuple[int, int]
    patch: Patch
    shapes: Shapes
    roles: NDArray[np.uint8]


@dataclass(frozen=True)
class ProposedRoofs(Rows):
    """Squared outlines of roofs that have no footprint.

    Attributes:
        confidence: (n,), the chance that each is such a roof.
        traits: (n, TRAITS) of unit length; roofs that look alike have a product near 1.
    """

    shapes: Shapes
    confidence: NDArray[np.float64]
    traits: NDArray[np.float32]

    @classmethod
    def concatenate(cls, parts: Sequence[ProposedRoofs]) -> ProposedRoofs:
        """Of any number of parts, none included."""
        return cls(
            Shapes.of([shape for part in parts for shape in part.shapes.split()]),
            np.concatenate([np.zeros(0), *(part.confidence for part in parts)]),
            np.concatenate([np.zeros((0, TRAITS), np.float32), *(part.traits for part in parts)]),
        )

    def likeliest_first(self) -> ProposedRoofs:
        return self[np.argsort(-self.confidence, kind="stable")]

    def field_values(self) -> dict[str, list[float] | list[str]]:
        """A column for each of PROPOSAL_FIELDS."""
        texts = [base64.b64encode(row.tobytes()).decode() for row in self.traits.astype(_STORED)]
        return {CONFIDENCE: self.confidence.tolist(), TRAITS_FIELD: texts}


def traits_in(value: object) -> list[float]:
    """Of a value of TRAITS_FIELD; none for anything else."""
    try:
        traits = np.frombuffer(base64.b64decode(str(value), validate=True), _STORED)
    except ValueError:
        return []
    return traits.tolist() if len(traits) == TRAITS and np.isfinite(traits).all() else []


@dataclass(frozen=True)
class ExampleLooks:
    """
    Attributes:
        looks: (n, channels), the features of some mapped roofs.
        blocks: (n, 3), the window, column and row of the block that each was encoded in.
    """

    looks: NDArray[np.float32]
    blocks: NDArray[np.int_]


@dataclass(frozen=True)
class LearntRoofs:
    """What roofs look like in this imagery. Only the engine reads it."""

    weights: dict[str, NDArray[np.float32]]
    examples: ExampleLooks


@dataclass(frozen=True)
class LearnRoofs(Request[LearntRoofs]):
    """Without windows, the answer is the shipped weights."""

    service = "missing.service"
    windows: tuple[MappedWindow, ...]
    models: Models


@dataclass(frozen=True)
class TileRoofs:
    """`chance` is the roof map of `core`: (rows, columns) percent, or NO_CHANCE."""

    core: Bounds
    roofs: ProposedRoofs
    chance: NDArray[np.uint8]


@dataclass(frozen=True)
class FindRoofs(Request[TileRoofs]):
    """The roofs whose middles lie in `core`, a part of the window.

    The window's patch reaches further than the window, to show the whole of a large roof.
    """

    service = "missing.service"
    parallel = True
    window: MappedWindow
    core: Bounds
    learnt: LearntRoofs
    models: Models
