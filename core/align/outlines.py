"""Footprints as polygons, straight edges and evenly spaced points."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..api.align import Shapes
from ..api.rows import Rows
from ..geometry import ranks_within

Polygons = NDArray[np.object_]
Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Indices = NDArray[np.int_]
_ODD_PHASE = 0.4637  # keeps points off the corners of regular shapes, where rounding picks a side
_POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


def polygons_of(shapes: Shapes) -> Polygons:
    """Valid polygons or multipolygons; empty where a geometry has no area to offer."""
    wkb = np.array(shapes.split(), dtype=object)
    polygons = shapely.from_wkb(wkb, on_invalid="fix")
    polygons[shapely.is_missing(polygons)] = shapely.Polygon()
    usable = np.isin(shapely.get_type_id(polygons), _POLYGONAL) & shapely.is_valid(polygons)
    for index in np.flatnonzero(~usable):
        polygons[index] = _repaired(polygons[index])
    return polygons


def _repaired(geometry: shapely.Geometry) -> shapely.Geometry:
    if not np.isfinite(shapely.get_coordinates(geometry)).all():
        return shapely.Polygon()
    # Each on its own: the faces of a solid lie over one another, and would cancel out.
    faces = shapely.make_valid(shapely.get_parts(shapely.get_parts(geometry)))
    parts = shapely.get_parts(shapely.union_all(faces[shapely.area(faces) > 0]))
    return shapely.multipolygons(parts[shapely.area(parts) > 0])


def translated(polygons: Polygons, shifts: Floats) -> Polygons:
    counts = shapely.get_num_coordinates(polygons)
    return shapely.transform(polygons, lambda points: points + np.repeat(shifts, counts, axis=0))


def centres(polygons: Polygons) -> Floats:
    return shapely.get_coordinates(shapely.centroid(polygons))


def run_starts(labels: Indices) -> Indices:
    """Where each run of equal labels begins."""
    return np.flatnonzero(np.diff(labels, prepend=-1))


def as_complex(vectors: Floats) -> Complexes:
    """(n, 2) as x + iy, so that turning one is a product, and doubling its angle a square."""
    return np.ascontiguousarray(vectors, float).view(complex)[:, 0]


def complex_sums(labels: Indices, values: Complexes) -> Complexes:
    return np.bincount(labels, values.real) + 1j * np.bincount(labels, values.imag)


@dataclass(frozen=True)
class Edges(Rows):
    """Straight edges in order of their owners, with the inside on the left when y points up.

    `start` and `end` are (edges, 2), and `owner` is (edges,).
    """

    start: Floats
    end: Floats
    owner: Indices

    @classmethod
    def of(cls, polygons: Polygons) -> Edges:
        points = shapely.get_coordinates(polygons)
        sizes, owner, is_shell = _rings(polygons, points)
        ring, rank = ranks_within(sizes)
        real = np.flatnonzero((rank[1:] > 0) & (points[1:] != points[:-1]).any(axis=1))
        start, end, ring = points.take(real, 0), points.take(real + 1, 0), ring[real]
        anchor = points.take(real - rank[real], 0)
        turning = np.bincount(ring, cross(start - anchor, end - anchor), len(sizes))
        backwards = ((turning > 0) != is_shell)[ring, None]
        return cls(np.where(backwards, end, start), np.where(backwards, start, end), owner[ring])

    @functools.cached_property
    def lengths(self) -> Floats:
        return np.hypot(*(self.end - self.start).T)

    @functools.cached_property
    def normals(self) -> Floats:
        return (self.end - self.start)[:, ::-1] * [1, -1] / self.lengths[:, None]

    def sums(self, values: Floats) -> Floats:
        """For each owner, the sum of its edges' values."""
        return np.bincount(self.owner, values).astype(float, copy=False)

    def bounds(self) -> tuple[Floats, Floats]:
        """Each owner's lowest and highest corner."""
        first = run_starts(self.owner)
        low, high = np.minimum(self.start, self.end), np.maximum(self.start, self.end)
        return np.minimum.reduceat(low, first), np.maximum.reduceat(high, first)

    def areas(self) -> Floats:
        """(owners,); only roughly right for an outline that was clipped."""
        anchor = self.start[run_starts(self.owner)][self.owner]
        return self.sums(cross(self.start - anchor, self.end - anchor)) / 2

    def bearings(self) -> Floats:
        """(owners,) radians, within 45 degrees of the x axis, along which most walls run."""
        fourfold = self.lengths * as_complex(self.normals) ** 4
        total = complex_sums(self.owner, fourfold)
        return np.arctan2(total.imag, total.real) / 4

    def of_owners(self, owners: Indices) -> Edges:
        """The edges of some owners, given in ascending order, which are numbered anew from 0."""
        some = self[np.isin(self.owner, owners)]
        return Edges(some.start, some.end, np.searchsorted(owners, some.owner))

    def moved(self, shifts: Floats) -> Edges:
        """By (owners, 2) shifts."""
        each = shifts.take(self.owner, 0)
        return Edges(self.start + each, self.end + each, self.owner)

    def scaled(self, factor: float) -> Edges:
        return Edges(self.start * factor, self.end * factor, self.owner)

    def clipped(self, low: Floats, high: Floats) -> Edges:
        """The parts within a box."""
        along = self.end - self.start
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = np.stack([low - self.start, high - self.start]) / along
        enter = crossings.min(axis=0).max(axis=1, initial=0, keepdims=True)
        leave = crossings.max(axis=0).min(axis=1, initial=1, keepdims=True)
        kept = (leave > enter)[:, 0]
        start, along = self.start[kept], along[kept]
        return Edges(start + enter[kept] * along, start + leave[kept] * along, self.owner[kept])

    def dense_points(self, spacing: float) -> Rim:
        """Points at most `spacing` apart on every edge."""
        lengths = self.lengths
        counts = np.ceil(lengths / spacing).astype(int)
        edge, rank = ranks_within(counts)
        return self._rim(edge, (rank + 0.5) / counts[edge], (lengths / counts)[edge])

    def even_points(self, count: int) -> Rim:
        """The same number of points for every owner."""
        lengths = self.lengths
        perimeters, travelled = self.sums(lengths), np.cumsum(lengths)
        along = np.outer(perimeters, (np.arange(count) + _ODD_PHASE) / count)
        targets = (along + (np.cumsum(perimeters) - perimeters)[:, None]).ravel()
        edge = np.searchsorted(travelled, targets)
        fractions = 1 - (travelled[edge] - targets) / lengths[edge]
        return self._rim(edge, fractions, np.repeat(perimeters / count, count))

    def _rim(self, edge: Indices, fractions: Floats, lengths: Floats) -> Rim:
        along = self.end - self.start
        points = self.start.take(edge, 0) + fractions[:, None] * along.take(edge, 0)
        return Rim(points, self.normals.take(edge, 0), lengths, self.owner[edge])


@dataclass(frozen=True)
class Rim(Rows):
    """(n, 2) points on outlines and outward normals, and the (n,) lengths that they stand for."""

    points: Floats
    normals: Floats
    lengths: Floats
    owner: Indices


def _rings(polygons: Polygons, points: Floats) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """Each ring's number of points, its polygon, and whether it is a shell rather than a hole."""
    counts = shapely.get_num_coordinates(polygons)
    owner, rank = ranks_within(counts)
    # Taking polygons apart is slow, and needless where the first point recurs only at the end.
    back = (points == points.take(np.arange(len(points)) - rank, 0)).all(axis=1)
    single = (np.bincount(owner, back) == 2) & back[np.cumsum(counts) - 1]
    parts, whole = shapely.get_parts(polygons[~single], return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    owners = np.concatenate([np.flatnonzero(single), np.flatnonzero(~single)[whole[part]]])
    sizes = np.concatenate([counts[single], shapely.get_num_coordinates(rings)])
    is_shell = np.concatenate([single[single], np.diff(part, prepend=-1) > 0])
    order = np.argsort(owners, kind="stable")
    return sizes[order], owners[order], is_shell[order]


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
