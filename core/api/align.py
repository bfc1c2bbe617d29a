"""Align's requests, in the order of a run: Inspect, Join, Measure for each tile, then Solve.

The engine keeps nothing between them. Offsets are metres east and north of the original position.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .engine import Request
from .imagery import Patch
from .rows import Rows
from .statuses import Status, WithStatus

LARGEST_MAX_SHIFT = 100.0
ALTERNATIVES = 4
METHODS = ("auto", "paper", "correlation")
PAPER_TILE = 512  # pixels: the side of the tile that the paper's offsets are a fraction of


@dataclass(frozen=True)
class Shapes:
    """Geometries in the imagery's CRS, as WKB laid end to end."""

    wkb: bytes
    ends: np.ndarray

    @classmethod
    def of(cls, geometries: Sequence[bytes]) -> Shapes:
        return cls(b"".join(geometries), np.cumsum([len(wkb) for wkb in geometries], dtype=int))

    def __len__(self) -> int:
        return len(self.ends)

    def split(self, rows: np.ndarray | slice = slice(None)) -> list[bytes]:
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        starts, wkb = self._starts(rows), self.wkb
        return [wkb[a:b] for a, b in zip(starts.tolist(), self.ends[rows].tolist())]

    def __getitem__(self, rows: np.ndarray | slice) -> Shapes:
        rows = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        # In pieces, because a million small byte strings take several times their size.
        pieces = [
            b"".join(self.split(rows[at : at + 10_000])) for at in range(0, len(rows), 10_000)
        ]
        return Shapes(b"".join(pieces), np.cumsum(self.ends[rows] - self._starts(rows)))

    def __add__(self, other: Shapes) -> Shapes:
        return Shapes(self.wkb + other.wkb, np.concatenate([self.ends, other.ends + len(self.wkb)]))

    def _starts(self, rows: np.ndarray) -> np.ndarray:
        return np.where(rows > 0, self.ends[rows - 1], 0)


@dataclass(frozen=True)
class Buildings(Rows):
    """Footprints in brief. Those without a usable polygon have no area.

    Attributes:
        bounds: (n, 4) west, south, east, north in the imagery's CRS.
        area: (n,) in the square of that CRS's unit.
        vertex: (n, 2), a point on the outline.
    """

    bounds: np.ndarray
    area: np.ndarray
    vertex: np.ndarray

    @property
    def middles(self) -> np.ndarray:
        """(n, 2), of the bounds."""
        return (self.bounds[:, :2] + self.bounds[:, 2:]) / 2

    def translated(self, shifts: np.ndarray) -> Buildings:
        return Buildings(self.bounds + np.tile(shifts, 2), self.area, self.vertex + shifts)

    def reach_into(self, extent: Sequence[float]) -> np.ndarray:
        """Whose bounds overlap a box given as west, south, east, north."""
        low, high = self.bounds[:, :2], self.bounds[:, 2:]
        return np.logical_and.reduce((high > extent[:2]) & (low < extent[2:]), axis=1)


@dataclass(frozen=True)
class Search:
    """How to look for roofs. `resolution` is the imagery's own, in metres."""

    method: str
    max_shift: float
    resolution: float

    @property
    def coarse(self) -> float:
        """Metres per pixel of the level at which every offset is tried."""
        return max(self.resolution, 0.5) / (2 if self.method == "paper" else 1)

    @property
    def fine(self) -> float:
        """Metres per pixel of the finest level."""
        sharp = self.method == "auto" and self.resolution <= 0.31
        return self.coarse / 2 if sharp else self.coarse

    @property
    def looseness(self) -> float:
        """Metres by which outlines drawn on such imagery commonly miss its edges."""
        return float(np.clip(3.5 * self.resolution, 0.3, 1.0))

    @property
    def margin(self) -> float:
        """Metres of imagery needed around a footprint, for the search and for filters."""
        searched = self.max_shift + 14 * self.coarse
        return max(searched, PAPER_TILE / 2 * self.coarse) if self.method == "paper" else searched


@dataclass(frozen=True)
class Evidence(Rows):
    """The best few peaks of each group's surface. A group is the buildings that move as one.

    Attributes:
        offsets: (groups, peaks, 2) float16.
        spreads: (groups, peaks, 3) float16, each peak's covariance as xx, xy, yy.
        scores: (groups, peaks) float16, log-likelihood ratios; -inf where there are fewer peaks.
        weakest_side: (groups, peaks) float16, edge support of the least supported side.
        seen: (groups,) bool, false where there is no imagery.
    """

    offsets: np.ndarray
    spreads: np.ndarray
    scores: np.ndarray
    weakest_side: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True)
class Guide(Rows):
    """A Gaussian over each group's offset, from controls or a model. NaN where there is none.

    Attributes:
        mean: (groups, 2).
        spread: (groups, 3), the covariance as xx, xy, yy.
    """

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def absent(cls, groups: int) -> Guide:
        return cls(
            np.full((groups, 2), np.nan, np.float32), np.full((groups, 3), np.nan, np.float32)
        )


@dataclass(frozen=True)
class Solution(Rows, WithStatus):
    """A row for each group.

    Attributes:
        offsets: (groups, 2).
        confidence: (groups,), the chance of lying on its own roof with an IoU of 0.5 or more.
        status, reason: (groups,) indices into STATUSES and REASONS.
        alternatives: (groups, ALTERNATIVES, 2), the likeliest offsets, best first; NaN-padded.
    """

    offsets: np.ndarray
    confidence: np.ndarray
    status: np.ndarray
    reason: np.ndarray
    alternatives: np.ndarray

    @classmethod
    def unmoved(cls, count: int, status: Status) -> Solution:
        return cls(
            np.zeros((count, 2)),
            np.zeros(count),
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
    shifts: np.ndarray


@dataclass(frozen=True)
class Join(Request[np.ndarray]):
    """Number the groups of footprints that share walls. `to_ground` is (n, 2, 2)."""

    service, parallel = "align.service", True
    shapes: Shapes
    bounds: np.ndarray
    to_ground: np.ndarray


@dataclass(frozen=True)
class Measure(Request[Evidence]):
    """`groups` is (n,), ascending from 0 without gaps. The patch covers `search.margin`."""

    service, parallel = "align.service", True
    patch: Patch
    shapes: Shapes
    groups: np.ndarray
    search: Search
    guide: Guide


@dataclass(frozen=True)
class Solve(Request[Solution]):
    """Place groups that were seen, given their evidence and each other.

    Attributes:
        groups: (n,) for each shape, ascending from 0 without gaps.
        to_ground: (groups, 2, 2), from the imagery's CRS to metres.
        positions: (groups, 3) Earth-centred metres.
        fixed: (groups, 2) offsets that a person has decided; NaN for the rest.
        max_shift: how far a group may move, which can be less than how far the search went.
    """

    service, parallel = "align.service", True
    shapes: Shapes
    groups: np.ndarray
    to_ground: np.ndarray
    positions: np.ndarray
    evidence: Evidence
    fixed: np.ndarray
    guide: Guide
    search: Search
    min_shift: float
    max_shift: float


@dataclass(frozen=True)
class Unite(Request[Solution]):
    """Give all groups the one shift that most of them agree on."""

    service, parallel = "align.service", True
    solution: Solution
    min_shift: float
