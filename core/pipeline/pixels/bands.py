"""Which bands are the picture, and where they are declared to hold none."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import reduce
from typing import Callable, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..sources import PixelSource
from ..tile_services import TILE, placeholders
from ..work import Reporter
from .raster import MASK, PixelRequest, Plane

_OPAQUE = 0.9  # of an alpha band's highest value; lossy compression leaves it a little below
_ALPHA_EXTREMES = 0.03  # of that value: how near to it, or to nothing, true alpha keeps
_LEAST_OPAQUE_SHARE = 0.75  # of the pixels that true alpha does not hide
_MOST_LOOKS = 4  # along each side of a pixel whose mean is taken here
# Pixels. GDAL averages band by band, and decodes again whatever has left its cache since the last.
_MOST_AVERAGED_AT_ONCE = 6_000_000
_SAMPLE_PIXELS = 250_000
_MOST_DECODED_FOR_SAMPLE = 1 << 24  # pixels
_SAMPLE_LATTICE, _SAMPLE_SIDE = 16, 32  # patches along a large raster's side; pixels along theirs
_LEAST_SAMPLED_PATCHES = 16


class BandBlock(NamedTuple):
    """
    Attributes:
        values: (rows, columns) red, green and blue, or one grey, as the source holds them.
        valid: (rows, columns), false where no data is declared.
    """

    values: list[Plane]
    valid: NDArray[np.bool_]

    def part(self, start: NDArray[np.int_], stop: NDArray[np.int_]) -> BandBlock:
        """From one column and row to another."""
        where = np.s_[start[1] : stop[1], start[0] : stop[0]]
        return BandBlock([plane[where] for plane in self.values], self.valid[where])


class Bands:
    """Reads blocks on grids that start at the raster's corner.

    A grid's `scale` is the (2,) width and height of its pixels in the raster's own units.
    """

    def __init__(self, source: PixelSource, reporter: Reporter) -> None:
        self._source, self.raster = source, source.raster
        self._size = np.array(self.raster.size)
        tags = [band.tag for band in self.raster.bands]
        self._colours = self.raster.shown or _colour_bands(tags)
        self._colour_bands = [self.raster.bands[number - 1] for number in self._colours]
        self.is_byte = self.raster.palette is not None or self._reads_bytes(self._colours)
        self.count = len(self._colours) if self.raster.palette is None else 3
        # For each band that says where there is data, its lowest value there.
        self._opaque: dict[int, float] = {MASK: _OPAQUE * 255} if self.raster.has_mask else {}
        self._has_false_alpha = False
        if "alpha" in tags:
            self._judge_alpha(tags.index("alpha") + 1, reporter)

    def whole(self, scale: NDArray[np.float64]) -> NDArray[np.int_]:
        """The columns and rows of a grid that lie wholly in the raster."""
        return np.floor(self._size / scale + 1e-6).astype(int)

    def read(
        self,
        low: NDArray[np.int_],
        high: NDArray[np.int_],
        scale: NDArray[np.float64],
        reporter: Reporter,
    ) -> BandBlock:
        """From one column and row to another. What lies outside the raster is not valid."""
        tile = TILE if self.raster.zoom_levels else 1
        start = np.maximum(low, 0) // tile * tile
        stop = np.minimum(-(-high // tile) * tile, self.whole(scale))
        if (stop <= start).any():
            return self._nothing(high - low)
        block = self._averaged(start, stop, scale, reporter)
        if self.raster.zoom_levels:
            block.valid[placeholders(block.values)] = False
        if (start <= low).all() and (stop >= high).all():
            return block.part(low - start, high - start)
        padded, shared = self._nothing(high - low), np.clip([start, stop], low, high)
        inner, found = padded.part(*(shared - low)), block.part(*(shared - start))
        for target, plane in zip([*inner.values, inner.valid], [*found.values, found.valid]):
            target[:] = plane
        return padded

    def sample(self, reporter: Reporter) -> BandBlock:
        """Pixels from all over the raster, which do not depend on what else is read."""
        numbers = (*self._colours, *self._opaque)
        return self._decoded(
            self._sample(numbers, lambda band: bool(band.min() < band.max()), reporter)
        )

    def is_no_data(self, colour: NDArray[np.float64]) -> bool:
        return not self._has_data([np.full((1, 1), value) for value in colour]).any()

    def _judge_alpha(self, number: int, reporter: Reporter) -> None:
        """GDAL tags a fourth band as alpha unless told not to, so it often holds infrared.

        True alpha is nearly all either nothing or full, and a photograph is not.
        """
        if number in self._colours:
            self._has_false_alpha = True
            return
        (alpha,) = self._sample((number,), lambda band: bool(band.any()), reporter)
        full = float(np.nanmax(alpha, initial=0)) or 255
        seen = alpha[alpha > _ALPHA_EXTREMES * full]
        if np.sum(seen > (1 - _ALPHA_EXTREMES) * full) >= _LEAST_OPAQUE_SHARE * seen.size:
            self._opaque[number] = _OPAQUE * full
        else:
            self._has_false_alpha = True

    def _averaged(
        self,
        start: NDArray[np.int_],
        stop: NDArray[np.int_],
        scale: NDArray[np.float64],
        reporter: Reporter,
    ) -> BandBlock:
        # GDAL would take the mean of palette indices, and leave out pixels dark in infrared.
        by_source = self.raster.palette is None and not self._has_false_alpha
        looks = np.ones(2, int) if by_source else np.minimum(scale, _MOST_LOOKS).astype(int)
        width, height = (stop - start).tolist()
        rows = height
        if not self.raster.is_service and (scale > 1).any():
            rows = int(_MOST_AVERAGED_AT_ONCE / (width * scale.prod())) + 1
        numbers, strips = (*self._colours, *self._opaque), []
        for top in range(0, height, rows):
            size = np.array([width, min(rows, height - top)])
            window = np.array([(start[0], start[1] + top), size]) * scale
            strips.append(self._planes(numbers, window, size * looks, by_source, reporter))
        block = self._decoded(strips[0] if len(strips) == 1 else _stacked(strips))
        return block if (looks == 1).all() else _pooled(block, looks)

    def _sample(
        self, numbers: tuple[int, ...], tells: Callable[[Plane], bool], reporter: Reporter
    ) -> list[Plane]:
        """Where a view of the whole would take decoding all of it, patches stand in for one.

        `tells` says whether the first band of a patch shows anything.
        """
        if not self.raster.has_overviews and self._size.prod() > _MOST_DECODED_FOR_SAMPLE:
            side = np.minimum(self._size, _SAMPLE_SIDE).astype(int)
            patches = [
                self._planes(numbers, np.array([corner, side]), side, False, reporter)
                for corner in lattice(self._size, side, _SAMPLE_LATTICE)
            ]
            # They can miss imagery that covers little of its raster.
            if sum(tells(patch[0]) for patch in patches) >= _LEAST_SAMPLED_PATCHES:
                return _stacked(patches)
        shrinking = math.sqrt(self._size.prod() / _SAMPLE_PIXELS)
        size = np.ceil(self._size / max(shrinking, 1)).astype(int)
        return self._planes(numbers, np.array([(0, 0), self._size]), size, False, reporter)

    def _planes(
        self,
        numbers: tuple[int, ...],
        window: NDArray[np.float64],
        size: NDArray[np.int_],
        average: bool,
        reporter: Reporter,
    ) -> list[Plane]:
        dtype = np.uint8 if self._reads_bytes(numbers) else np.float32
        left, top, width, height = window.ravel().tolist()
        shape = int(size[1]), int(size[0])
        request = PixelRequest(numbers, (left, top, width, height), shape, average, dtype)
        return self._source.read(request, reporter)

    def _reads_bytes(self, numbers: tuple[int, ...]) -> bool:
        return all(self.raster.bands[number - 1].is_byte for number in numbers if number != MASK)

    def _decoded(self, planes: list[Plane]) -> BandBlock:
        values = planes[: len(self._colours)]
        valid = self._has_data(values)
        for plane, least in zip(planes[len(values) :], self._opaque.values()):
            valid &= plane >= least
        if (palette := self.raster.palette) is not None:
            indices = values[0].astype(np.intp)
            *values, alpha = (np.take(column, indices, mode="clip") for column in palette.T)
            valid &= alpha > 0
        return BandBlock(values, valid)

    def _has_data(self, values: list[Plane]) -> NDArray[np.bool_]:
        valid = np.ones(values[0].shape, bool)
        if values[0].dtype != np.uint8:
            for plane in values:
                valid &= np.isfinite(plane)
        if any(band.no_data for band in self._colour_bands):
            empty = [
                _within(plane, band.no_data) for plane, band in zip(values, self._colour_bands)
            ]
            # A byte has no value to spare: the blue of a shadow is 0 as well.
            valid &= ~(np.all if self.is_byte else np.any)(empty, axis=0)
        for colour in self.raster.hidden:
            valid &= np.any([plane != value for plane, value in zip(values, colour)], axis=0)
        return valid

    def _nothing(self, size: NDArray[np.int_]) -> BandBlock:
        dtype = np.uint8 if self.is_byte else np.float32
        return BandBlock(
            list(np.zeros((self.count, *size[::-1]), dtype)), np.zeros(size[::-1], bool)
        )


def lattice(
    whole: NDArray[np.float64] | NDArray[np.int_], side: NDArray[np.int_], count: int
) -> Iterator[NDArray[np.int_]]:
    """The corners of `count` by `count` patches of a (2,) `side`, spread evenly over a whole."""
    for place in itertools.product(range(count), repeat=2):
        centre = (np.array(place[::-1]) + 0.5) * whole / count
        yield np.clip(centre - side / 2, 0, whole - side).astype(int)


def _stacked(parts: list[list[Plane]]) -> list[Plane]:
    """Each band of some parts, one above the other."""
    return [np.concatenate(planes) for planes in zip(*parts)]


def _colour_bands(tags: list[str]) -> tuple[int, ...]:
    if {"red", "green", "blue"} <= set(tags):
        return tuple(tags.index(tag) + 1 for tag in ("red", "green", "blue"))
    return (1, 2, 3) if len(tags) >= 3 else (1,)


def _within(plane: Plane, ranges: tuple[tuple[float, float], ...]) -> NDArray[np.bool_]:
    inside = np.zeros(plane.shape, bool)
    with np.errstate(over="ignore"):
        for low, high in np.array(ranges, np.float32):  # rounded as the pixels were
            inside |= (plane >= low) & (plane <= high)
    return inside


def _pooled(block: BandBlock, looks: NDArray[np.int_]) -> BandBlock:
    """The mean of each `looks` columns and rows, which is valid where they all are."""
    across, down = looks.tolist()

    def total(plane: Plane, dtype: type) -> Plane:
        """By strides, which is many times quicker than summing over short axes."""
        rows: Plane = reduce(np.add, (plane[row::down].astype(dtype) for row in range(down)))
        return reduce(np.add, (rows[:, column::across] for column in range(across)))

    count = across * down
    if block.values[0].dtype == np.uint8:
        means = [
            ((total(v, np.uint16) + count // 2) // count).astype(np.uint8) for v in block.values
        ]
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            means = [total(plane, np.float32) / count for plane in block.values]
    return BandBlock(means, total(block.valid.view(np.uint8), np.uint8) == count)
