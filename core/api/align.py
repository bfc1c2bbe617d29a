"""Align's requests, in the order of a run: Inspect, Join, Measure, FitField, then Solve.

The engine keeps nothing between them. Offsets are metres east and north of the original position.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .bounds import middles_of
from .engine import Request
from .imagery import Patch
from .rows import Rows
from .statuses import Status, WithStatus

LARGEST_MAX_SHIFT = 100.0
PASS_CONFIDENCE = 0.95  # from which a building is aligned or unchanged, whatever the method
WALL_GAP = 0.1  # metres of sliver or overlap allowed between two footprints' facing edges
ALTERNATIVES = 4
FULL_FIT = 255  # fits are kept as bytes
METHODS = ("auto", "paper", "correlation")
PAPER_TILE = 512  # pixels: the side of the tile that the paper's offsets are a fraction of
_FINEST_PIXEL = {"auto": 0.3, "paper": 0.5, "correlation": 0.5}  # metres
_WINDOW_METRES, _WINDOW_PIXELS = 10.0, 12  # the usual search reaches the further of these
_FILTER_PIXELS = 14  # that edge filters and cues read around an outline


@dataclass(frozen=True)
class Shapes:
    """Geometries in the imagery's CRS, as WKB laid end to end."""

    wkb: bytes
    ends: NDArray[np.int_]

    @classmethod
    def of(cls, geometries: Sequence[bytes]) -> Shapes:
        return cls(b"".join(geometries), np.cumsum([len(wkb) for wkb in geometries], dtype=int))

    def __len__(self) -> int:
        return len(self.ends)

    def split(self, rows: NDArray[np.int_] | slice = slice(None)) -> list[bytes]:
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        starts, wkb = self._starts(rows), self.wkb
        return [wkb[a:b] for a, b in zip(starts.tolist(), self.ends[rows].tolist())]

    def __getitem__(self, rows: NDArray[np.int_] | slice) -> Shapes:
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        # In pieces, because a million small byte strings take several times their size.
        pieces = [
            b"".join(self.split(rows[at : at + 10_000])) for at in range(0, len(rows), 10_000)
        ]
        return Shapes(b"".join(pieces), np.cumsum(self.ends[rows] - self._starts(rows)))

    def __add__(self, other: Shapes) -> Shapes:
        return Shapes(self.wkb + other.wkb, np.concatenate([self.ends, other.ends + len(self.wkb)]))

    def _starts(self, rows: NDArray[np.int_]) -> NDArray[np.int_]:
        return np.where(rows > 0, self.ends[rows - 1], 0)


@dataclass(frozen=True)
class Buildings(Rows):
    """Footprints in brief. Those without a usable polygon have no area.

    Attributes:
        bounds: (n, 4) west, south, east, north in the imagery's CRS.
        area: (n,) in the square of that CRS's unit.
        vertex: (n, 2), a point on the outline.
    """

    bounds: NDArray[np.float64]
    area: NDArray[np.float64]
    vertex: NDArray[np.float64]

    @property
    def middles(self) -> NDArray[np.float64]:
        """(n, 2), of the bounds."""
        return middles_of(self.bounds)

    def translated(self, shifts: NDArray[np.float64]) -> Buildings:
        return Buildings(self.bounds + np.tile(shifts, 2), self.area, self.vertex + shifts)


@dataclass(frozen=True)
class Search:
    """How to look for roofs up to `reach` metres away. `resolution` is the imagery's, in metres."""

    method: str
    reach: float
    resolution: float

    @property
    def pixel(self) -> float:
        """Metres per pixel of the grid that the work is done on."""
        pixel = max(self.resolution, _FINEST_PIXEL[self.method])
        return pixel / 2 if self.method == "paper" else pixel

    @property
    def window(self) -> float:
        """Metres that `auto` searches around where it expects a roof."""
        return min(max(_WINDOW_METRES, _WINDOW_PIXELS * self.pixel), self.reach)

    @property
    def looseness(self) -> float:
        """Metres by which outlines drawn on such imagery commonly miss its edges."""
        return float(np.clip(3.5 * self.resolution, 0.3, 1.0))

    @property
    def margin(self) -> float:
        """Metres of imagery needed around a footprint, for the search and for filters."""
        margin = self.reach + _FILTER_PIXELS * self.pixel
        if self.method == "paper":
            return max(margin, PAPER_TILE / 2 * self.pixel)
        return margin + self.window if self.method == "auto" else margin


@dataclass(frozen=True)
class Evidence(Rows):
    """The best few peaks of each group's surface. A group is the buildings that move as one.

    Attributes:
        offsets: (groups, peaks, 2).
        spreads: (groups, peaks, 3), each peak's covariance as xx, xy, yy.
        scores: (groups, peaks) log-likelihood ratios; -inf where there are fewer peaks.
        fits: (groups, peaks), how much of the outline lies along edges there, from 0 to FULL_FIT.
        seen: (groups,), false where there is no imagery.
    """

    offsets: NDArray[np.float16]
    spreads: NDArray[np.float16]
    scores: NDArray[np.float16]
    fits: NDArray[np.uint8]
    seen: NDArray[np.bool_]


@dataclass(frozen=True)
class Survey(Rows):
    """The best few offsets for all of a district's outlines together, the likeliest first.

    Attributes:
        offsets: (districts, peaks, 2).
        scores: (districts, peaks) log-likelihood ratios; -inf where there are fewer peaks.
        repeats: (districts, peaks), near 1 where the step from the first peak takes the buildings
            onto each other, as in rows of like houses. The first has the largest of the others'.
        buildings: (districts,), how many there are.
        second: (districts, 2), the offset of the buildings beyond a seam; NaN without one.
        searched: (districts, 2), the offset around which its groups were then searched.
    """

    offsets: NDArray[np.float32]
    scores: NDArray[np.float32]
    repeats: NDArray[np.float32]
    buildings: NDArray[np.int_]
    second: NDArray[np.float32]
    searched: NDArray[np.float32]


@dataclass(frozen=True)
class Measurement:
    evidence: Evidence
    survey: Survey


@dataclass(frozen=True)
class Field(Rows):
    """What the surveys expect, with a row for each district or for each group.

    Attributes:
        offsets: (n, 2).
        second: (n, 2), as in `Survey`.
        matched: (n,), the chance that the footprints there match the imagery at all.
        rivalled: (n,), the chance that they belong on like roofs at another offset.
    """

    offsets: NDArray[np.float32]
    second: NDArray[np.float32]
    matched: NDArray[np.float32]
    rivalled: NDArray[np.float32]


@dataclass(frozen=True)
class Guide(Rows):
    """A Gaussian over each group's offset, from controls or a model. NaN where there is none.

    Attributes:
        mean: (groups, 2).
        spread: (groups, 3), the covariance as xx, xy, yy.
    """

    mean: NDArray[np.floating]
    spread: NDArray[np.floating]

    @classmethod
    def absent(cls, groups: int) -> Guide:
        return cls.everywhere(np.full(2, np.nan), np.full(3, np.nan), groups)

    @classmethod
    def everywhere(cls, mean: ArrayLike, spread: ArrayLike, groups: int) -> Guide:
        """What is given once holds for all groups, and takes no memory. It is read-only."""
        mean, spread = (np.asarray(part, np.float32) for part in (mean, spread))
        return cls(np.broadcast_to(mean, (groups, 2)), np.broadcast_to(spread, (groups, 3)))


@dataclass(frozen=True)
class Solution(Rows, WithStatus):
    """A row for each group.

    Attributes:
        offsets: (groups, 2).
        confidence: (groups,), the chance of lying on its own roof with an IoU of 0.5 or more.
        fit: (groups,), how much of the outline lies along edges, from 0 to 1; NaN if not judged.
        tolerance: (groups,) metres from its roof at which the IoU can fall to 0.5.
        status, reason: (groups,) indices into STATUSES and REASONS.
        alternatives: (groups, ALTERNATIVES, 2), the likeliest offsets, best first; NaN-padded.
    """

    offsets: NDArray[np.float64]
    confidence: NDArray[np.float64]
    fit: NDArray[np.float32]
    tolerance: NDArray[np.float32]
    status: NDArray[np.uint8]
    reason: NDArray[np.uint8]
    alternatives: NDArray[np.float32]

    @classmethod
    def unmoved(cls, count: int, status: Status) -> Solution:
        return cls(
            np.zeros((count, 2)),
            np.zeros(count),
            np.full(count, np.nan, np.float32),
            np.ones(count, np.float32),
            np.full(count, status.code, np.uint8),
            np.zeros(count, np.uint8),
            np.full((count, ALTERNATIVES, 2), np.nan, np.float32),
        )


@dataclass(frozen=True)
class Inspect(Request[Buildings]):
    service, parallel = "align.service", True
    shapes: Shapes


@dataclass(frozen=True)
class Translate(Request[Shapes]):
    """`shifts` is (n, 2), in the units of the imagery's CRS."""

    service, parallel = "align.service", True
    shapes: Shapes
    shifts: NDArray[np.float64]


@dataclass(frozen=True)
class Join(Request[NDArray[np.int_]]):
    """The (2, pairs) footprints that belong together. `to_ground` is (n, 2, 2)."""

    service, parallel = "align.service", True
    shapes: Shapes
    to_ground: NDArray[np.floating]


@dataclass(frozen=True)
class Measure(Request[Measurement]):
    """Survey each district, and search for each of its groups. The patch covers `search.margin`.

    Attributes:
        groups: (n,) for each shape, ascending from 0 without gaps.
        districts: (groups,) for each group, likewise.
        expected: (districts, 2) offsets to search around; NaN to take the survey's best.
    """

    service, parallel = "align.service", True
    patch: Patch
    shapes: Shapes
    groups: NDArray[np.int_]
    districts: NDArray[np.int_]
    expected: NDArray[np.float32]
    search: Search


@dataclass(frozen=True)
class Place(Request[NDArray[np.float64]]):
    """The (groups, 2) offsets that `paper` or `correlation` finds. `groups` is as in `Measure`."""

    service, parallel = "align.service", True
    patch: Patch
    shapes: Shapes
    groups: NDArray[np.int_]
    search: Search
    guide: Guide


@dataclass(frozen=True)
class FitField(Request[Field]):
    """Settle each district's offset, given its survey and its neighbours'.

    Attributes:
        positions: (districts, 3) Earth-centred metres.
        hints: (districts, 2) offsets that controls, a model or decisions suggest; else NaN.
        max_shift: offsets beyond it are believed only on strong evidence.
    """

    service, parallel = "align.service", True
    survey: Survey
    positions: NDArray[np.float64]
    hints: NDArray[np.float64]
    max_shift: float


@dataclass(frozen=True)
class Solve(Request[Solution]):
    """Place groups that were seen, given their evidence and each other.

    Attributes:
        groups: (n,) for each shape, ascending from 0 without gaps.
        to_ground: (groups, 2, 2), from the imagery's CRS to metres.
        positions: (groups, 3) Earth-centred metres.
        field: a row for each group.
        fixed: (groups, 2) offsets that a person has decided; NaN for the rest.
        max_shift: how far a group may move, which can be less than how far the search went.
    """

    service, parallel = "align.service", True
    shapes: Shapes
    groups: NDArray[np.int_]
    to_ground: NDArray[np.floating]
    positions: NDArray[np.float64]
    evidence: Evidence
    field: Field
    fixed: NDArray[np.float64]
    guide: Guide
    search: Search
    min_shift: float
    max_shift: float


@dataclass(frozen=True)
class Impose(Request[Solution]):
    """Judge the (groups, 2) `offsets` of another method by the `solution` of `auto`."""

    service, parallel = "align.service", True
    solution: Solution
    offsets: NDArray[np.float64]
    guide: Guide
    min_shift: float
    max_shift: float


@dataclass(frozen=True)
class Unite(Request[Solution]):
    """Give all groups the one shift that most of them agree on, or a (2,) `shift` if given."""

    service, parallel = "align.service", True
    solution: Solution
    min_shift: float
    shift: NDArray[np.float64] | None = None
