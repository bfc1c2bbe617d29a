"""Constant fill around or between pictures, where nobody declared it as no data.

A roof or a shadow can be as plain and as white or black as fill is. What tells them apart is the
whole region of that colour: fill runs along the edge of the data, or is larger than they are. A
region is followed beyond the window that shows it, so the answer is the same wherever that is cut.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import reduce
from typing import Callable

import numpy as np
from numpy.typing import NDArray

from ..work import Reporter
from .bands import BandBlock, Bands, lattice
from .masks import regions, widened
from .raster import Plane
from .stretch import WHITE, Stretch

CELL = 4  # pixels along the side of the squares that regions are made of
_FRINGE = 20  # pixels: JPEG ripples fill within 16 of a picture, and cells stop short of that
_BLEND = 2  # pixels beyond the fringe, in which fill and picture are mixed
HALO = 6 * CELL  # pixels around a window that decide about those in it
# In 256ths of the stretch: how far compression moves fill, in its midst and in its fringe.
_DRIFT, _RIPPLE = 2, 24
_DEEP_WHITE = 65_535
_FOUR_TRUES = 0x01010101
_AROUND = np.indices((3, 3)).reshape(2, -1) - 1  # rows and columns from a pixel to its neighbours

_LEAST_EDGE, _LEAST_EDGE_AT_CORNER = 100.0, 20.0  # metres of the data's edge
_LARGEST_SHADOW, _LARGEST_ROOF = 2e4, 25e4  # square metres
_MOST_CELLS = 250_000  # of a region, which bounds what is read where pixels are small
_MARGINS = (16, 64, 256, 256)  # cells by which a region is followed further, step by step

_SURVEY_LATTICE, _SURVEY_METRES = 6, 64.0  # patches along the raster's side, and their own side
_WIDEST_ISLAND = 50.0  # metres
_WIDEST_SURVEYED = 1 << 20  # pixels

Read = Callable[[NDArray[np.int_], NDArray[np.int_]], BandBlock]  # from one pixel to another


@dataclass(frozen=True)
class _Fill:
    """A colour that fill may have.

    Attributes:
        colour, level: (bands,) its values, and a 256th of the stretch of each.
        is_declared: whether it is part of a region even where it is no data already.
    """

    colour: NDArray[np.float64]
    level: NDArray[np.float64]
    is_declared: bool

    def near(self, plane: Plane, band: int, levels: int) -> NDArray[np.bool_]:
        value, reach = float(self.colour[band]), levels * float(self.level[band])
        low, high = value - reach, value + reach
        if plane.dtype == np.uint8:  # which would be compared as floats, many times slower
            low, high = max(int(low), 0), min(int(high), WHITE)
        return (plane >= low) & (plane <= high)

    def cells(self, block: BandBlock) -> NDArray[np.bool_]:
        """The cells that are this colour all over, without a photograph's noise."""
        found = _all_columns(self.near(block.values[0][::CELL], 0, _DRIFT))
        rows = np.flatnonzero(found.any(axis=1))  # of cells; in a photograph, few or none
        top, plain = CELL * rows, np.ones((len(rows), block.valid.shape[1]), bool)
        starts_cell = np.arange(1, plain.shape[1]) % CELL == 0
        for band, plane in enumerate(block.values):
            first = plane[top]
            plain &= self.near(first, band, _DRIFT)
            plain[:, 1:] &= (first[:, 1:] == first[:, :-1]) | starts_cell
            for row in range(1, CELL):
                plain &= plane[top + row] == first
        if not self.is_declared:
            for row in range(CELL):
                plain &= block.valid[top + row]
        found[rows] = _all_columns(plain)
        return found


@dataclass(frozen=True)
class _Limits:
    """What makes a region a collar, in cells.

    Attributes:
        corners: (4, 2) the raster's corner cells.
    """

    area: float
    edge: float
    edge_at_corner: float
    corners: NDArray[np.int_]


class _Regions:
    """Those of one fill in a block, which starts at the (2,) cell `low`."""

    def __init__(
        self, cells: NDArray[np.bool_], block: BandBlock, low: NDArray[np.int_], limits: _Limits
    ) -> None:
        columns, rows = (np.arange(count) + at for count, at in zip(cells.shape[::-1], low))
        right, bottom = limits.corners[-1]
        cells = (
            cells & (columns >= 0) & (columns <= right) & ((rows >= 0) & (rows <= bottom))[:, None]
        )
        self._low, self.numbers = low, regions(cells)
        area = np.bincount(self.numbers[cells], minlength=1)
        needed = np.full(len(area), limits.edge)
        for corner in limits.corners - low:
            if ((corner >= 0) & (corner < cells.shape[::-1])).all():
                needed[self.numbers[corner[1], corner[0]]] = limits.edge_at_corner
        edge = np.zeros(len(area), int)
        if not block.valid.all():
            beside = widened(~_all_columns(_all_rows(block.valid)))
            edge = np.bincount(self.numbers[cells & beside], minlength=len(area))
        self.is_collar = (area > 0) & ((area >= limits.area) | (edge >= needed))
        rim = np.concatenate([*self.numbers[[0, -1]], *self.numbers[:, [0, -1]].T])
        self.undecided = [int(n) for n in np.unique(rim) if n and not self.is_collar[n]]
        self._places = np.flatnonzero(cells)
        self._owners = self.numbers.ravel()[self._places]

    def cells_of(self, number: int) -> NDArray[np.int_]:
        """(n, 2) columns and rows."""
        rows, columns = np.divmod(self._places[self._owners == number], self.numbers.shape[1])
        return np.column_stack([columns, rows]) + self._low

    def number_at(self, cell: NDArray[np.int_]) -> int:
        return int(self.numbers[tuple((cell - self._low)[::-1])])


class Collars:
    def __init__(
        self, bands: Bands, stretch: Stretch, unit_metres: NDArray[np.float64], reporter: Reporter
    ) -> None:
        """`unit_metres` is the (2,) ground size of the raster's own units."""
        self._bands, self._raster, self._unit_metres = bands, bands.raster, unit_metres
        # A pyramid of tiles spans the world, but may have nothing to give far from its imagery.
        self._can_survey = not self._raster.is_service and max(self._raster.size) < _WIDEST_SURVEYED
        self._is_ground: dict[int, bool] = {}
        level = np.ones(bands.count) if bands.is_byte else (stretch.high - stretch.low) / WHITE
        white = WHITE if bands.is_byte else _DEEP_WHITE
        colours = [np.zeros(bands.count), np.full(bands.count, float(white))]
        for colour in [*self._corner_colours(reporter), *([] if bands.is_byte else stretch.plain)]:
            # Water and grass have a hue. Fill is grey, or as loud as magenta.
            is_artificial = np.ptp(colour) == 0 or np.isin(colour, (0, white)).all()
            if is_artificial and all((abs(colour - c) > _DRIFT * level).any() for c in colours):
                colours.append(colour)
        self._fills = [
            # The ripples that JPEG leaves beside no data are not themselves no data.
            _Fill(
                c,
                level,
                self._raster.is_service or (self._raster.is_jpeg_tiff and bands.is_no_data(c)),
            )
            for c in colours
        ]

    def remove(
        self,
        block: BandBlock,
        low: NDArray[np.int_],
        scale: NDArray[np.float64],
        reporter: Reporter,
    ) -> None:
        """Make collars invalid in a block of whole cells, which starts at the pixel `low`.

        The result holds for all but its outer `HALO` pixels.
        """

        def read(start: NDArray[np.int_], stop: NDArray[np.int_]) -> BandBlock:
            return self._bands.read(start, stop, scale, reporter)

        found = []
        for index, fill in enumerate(self._fills):
            if self._is_ground.get(index) or not (cells := fill.cells(block)).any():
                continue
            limits = self._limits(fill, scale)
            seen = _Regions(cells, block, low // CELL, limits)
            for number in seen.undecided:
                seen.is_collar[number] = _leads_to_collar(seen.cells_of(number), fill, limits, read)
            if seen.is_collar.any() and index not in self._is_ground:
                self._is_ground[index] = self._lies_between_buildings(fill, reporter)
            if seen.is_collar.any() and not self._is_ground[index]:
                found.append(_with_fringe(seen.is_collar[seen.numbers], fill, block))
        for collar in found:
            block.valid[collar] = False

    def _corner_colours(self, reporter: Reporter) -> list[NDArray[np.float64]]:
        """Fill other than black and white is known by its covering a corner."""
        if not self._can_survey:
            return []
        colours, scale = [], np.ones(2)
        for corner in _corners(self._bands.whole(scale) - CELL):
            block = self._bands.read(corner, corner + CELL, scale, reporter)
            if block.valid.all() and not np.ptp(block.values, axis=(1, 2)).any():
                colours.append(np.array([plane[0, 0] for plane in block.values], float))
        return colours

    def _limits(self, fill: _Fill, scale: NDArray[np.float64]) -> _Limits:
        cell = CELL * math.sqrt(np.prod(scale * self._unit_metres))
        area = _LARGEST_SHADOW if (fill.colour <= 0).all() else _LARGEST_ROOF
        whole = self._bands.whole(scale) // CELL
        edge = min(_LEAST_EDGE / cell, whole.min() / 2)
        if self._raster.is_service:  # whose data ends at any plain tile, as in a large roof
            edge = math.inf
        at_corner = min(_LEAST_EDGE_AT_CORNER / cell, edge)
        return _Limits(min(area / cell**2, _MOST_CELLS), edge, at_corner, _corners(whole - 1))

    def _lies_between_buildings(self, fill: _Fill, reporter: Reporter) -> bool:
        """Whether the colour is the ground of a drawing, such as a mask or a model of heights.

        What such ground surrounds is about as wide as a building, whereas a collar surrounds a
        whole picture. A width is four times an area over its perimeter.
        """
        if not self._can_survey:
            return False
        scale = np.maximum(np.round(1 / CELL / self._unit_metres), 1)  # for cells of a metre
        whole, cell = self._bands.whole(scale), CELL * math.sqrt(np.prod(scale * self._unit_metres))
        side = max(int(min(_SURVEY_METRES / cell, whole.min() / CELL / _SURVEY_LATTICE)), 2)
        area = perimeter = 0
        for corner in lattice(whole, np.full(2, side * CELL), _SURVEY_LATTICE):
            block = self._bands.read(corner, corner + side * CELL, scale, reporter)
            plain = fill.cells(block)
            other = ~plain & block.valid[::CELL, ::CELL]
            area += int(other.sum())
            for a, b in (
                (plain, other),
                (other, plain),
                (plain.T, other.T),
                (other.T, plain.T),
            ):
                perimeter += int((a[1:] & b[:-1]).sum())
        if not area:  # all that was seen is this colour: blank, unless it is no colour of a picture
            return self._bands.is_byte and not np.isin(fill.colour, (0, WHITE)).all()
        # One patch across a collar's edge says nothing.
        return perimeter >= 3 * side and 4 * area / perimeter * cell < _WIDEST_ISLAND


def _leads_to_collar(cells: NDArray[np.int_], fill: _Fill, limits: _Limits, read: Read) -> bool:
    """Follow the region that some (n, 2) cells are part of."""
    for margin in _MARGINS:
        low, high = cells.min(axis=0) - margin, cells.max(axis=0) + 1 + margin
        block = read(low * CELL, high * CELL)
        seen = _Regions(fill.cells(block), block, low, limits)
        number = seen.number_at(cells[0])
        if number not in seen.undecided:
            return bool(seen.is_collar[number])
        cells = seen.cells_of(number)
    return False


def _with_fringe(cells: NDArray[np.bool_], fill: _Fill, block: BandBlock) -> NDArray[np.bool_]:
    """The pixels of some cells, and those beside them that are nearly their colour."""
    collar = cells.repeat(CELL, axis=1).repeat(CELL, axis=0)
    height, width = collar.shape
    # Only the pixels that were added last are looked around, which are few.
    outer = np.argwhere(cells & widened(~cells)) * CELL
    rows, columns = (outer[:, None] + list(np.ndindex(CELL, CELL))).reshape(-1, 2).T
    for _ in range(_FRINGE):
        rows = np.clip(rows[:, None] + _AROUND[0], 0, height - 1).ravel()
        columns = np.clip(columns[:, None] + _AROUND[1], 0, width - 1).ravel()
        new = ~collar[rows, columns]
        rows, columns = np.divmod(np.unique(rows[new] * width + columns[new]), width)
        rippled = block.valid[rows, columns]
        for band, plane in enumerate(block.values):
            rippled &= fill.near(plane[rows, columns], band, _RIPPLE)
        rows, columns = rows[rippled], columns[rippled]
        collar[rows, columns] = True
    for _ in range(_BLEND):
        collar = widened(collar)
    return collar


def _all_rows(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether all of a cell's rows are true, for each of their columns."""
    return reduce(np.logical_and, (mask[row::CELL] for row in range(CELL)))


def _all_columns(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether all of a cell's columns are true. Its four are tested at once, as one word."""
    return mask.view(np.uint32) == _FOUR_TRUES


def _corners(last: NDArray[np.int_]) -> NDArray[np.int_]:
    return np.array(list(itertools.product((0, last[0]), (0, last[1]))))
