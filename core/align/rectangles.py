"""Footprints as turned rectangles, which is close enough for asking how much two overlap."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..api.rows import Rows
from .outlines import Edges, Floats, Indices, Polygons, centres, cross, run_starts


@dataclass(frozen=True)
class Rectangles(Rows):
    """Each polygon as the rectangle of the same area, centre and proportions.

    Attributes:
        groups: (n,) the group that it belongs to.
        centres: (n, 2) in the imagery's CRS.
        to_ground: (n, 2, 2), from that CRS to metres.
        axes: (n, 2, 2), the directions of its two sides as rows, east and north.
        half_sides: (n, 2) metres.
    """

    groups: Indices
    centres: Floats
    to_ground: Floats
    axes: Floats
    half_sides: Floats

    @classmethod
    def of(cls, polygons: Polygons, groups: Indices, to_ground: Floats) -> Rectangles:
        """`to_ground` is (groups, 2, 2)."""
        middles, to_ground = centres(polygons), to_ground[groups]
        in_metres = _transformed(Edges.of(polygons).moved(-middles), to_ground)
        bearings = in_metres.bearings()
        cosine, sine = np.cos(bearings), np.sin(bearings)
        axes = np.array([[cosine, sine], [-sine, cosine]]).transpose(2, 0, 1)
        return cls(groups, middles, to_ground, axes, _half_sides(_transformed(in_metres, axes)))

    @property
    def areas(self) -> Floats:
        return 4 * self.half_sides.prod(axis=1)

    def typical(self) -> Rectangles:
        """One for each group: its member of the middle size."""
        first, order = run_starts(self.groups), np.lexsort([self.areas.round(3), self.groups])
        return self[order[first + np.bincount(self.groups) // 2]]


def _transformed(edges: Edges, matrices: Floats) -> Edges:
    """By each owner's (2, 2) matrix."""
    each = matrices.take(edges.owner, 0)
    start, end = (np.einsum("nij,nj->ni", each, points) for points in (edges.start, edges.end))
    return Edges(start, end, edges.owner)


def _half_sides(edges: Edges) -> Floats:
    """Of outlines that are centred and upright. Second moments go with the squares of the sides."""
    start, end = edges.start, edges.end
    twice_areas = cross(start, end)  # of the triangles between each edge and the centre
    squares = start * start + start * end + end * end
    along_x, along_y = (abs(edges.sums(twice_areas * axis)) for axis in squares.T)
    stretch, side = (along_x / along_y) ** 0.25, np.sqrt(abs(edges.sums(twice_areas)) / 2)
    return np.column_stack([side * stretch, side / stretch]) / 2
