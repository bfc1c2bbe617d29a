"""A patch of imagery and the footprints on it, in the same pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..api.align import Guide, Measure, Place
from ..geometry import rasterise
from ..imagery import OPAQUE, GroundImage, on_ground_grid
from .cues import LEAST_ON_IMAGERY
from .edge_maps import poolings
from .gaussians import on_covariances
from .outlines import Edges, Floats, Indices, Polygons, polygons_of
from .walls import outermost

GroupMask = tuple[Indices, NDArray[np.uint8]]  # its top-left pixel, and (rows, columns) of 0 and 1
_COVERAGE_POINTS = 16
_LEAST_ON_ARRIVAL = 0.6  # share of an outline that starts wholly off the imagery
_SPARE_PIXELS = 8  # of the margin, which rounding and the shared grid may take
_MASK_BORDER = 2  # pixels


@dataclass(frozen=True)
class OutlinedImage:
    """`edges` are in pixels and owned by groups. `polygons` are in the CRS, with their `groups`.

    Parts drawn inside a building are left out, since imagery seldom shows them.
    """

    image: GroundImage
    edges: Edges
    polygons: Polygons
    groups: Indices

    @classmethod
    def of(cls, request: Measure | Place) -> OutlinedImage:
        # The patch's own resolution, unlike the layer's, depends on nothing but the place.
        native = float(np.sqrt(request.patch.pixel_size.prod()))
        pixel = replace(request.search, resolution=native).pixel
        image = on_ground_grid(request.patch, pixel, poolings(pixel)[-1])
        polygons = polygons_of(request.shapes)
        shown = outermost(polygons, request.groups)
        polygons, groups = polygons[shown], request.groups[shown]
        edges = Edges.of(polygons)
        # Start and end trade places because rows run down, which mirrors every ring.
        end, start = image.to_pixels(edges.start), image.to_pixels(edges.end)
        owner = groups[edges.owner]
        # Sorted, so that it does not matter where a file begins its rings.
        edges = Edges(start, end, owner)[np.lexsort([*start.round(3).T, owner])]
        # The patch of a very large group holds only a part of it.
        margin = np.full(2, request.search.margin / image.resolution - _SPARE_PIXELS)
        return cls(image, edges.clipped(margin, image.size - margin), polygons, groups)

    def masks(self) -> list[GroupMask]:
        """One for each group, with a blank border of two pixels."""
        masks, within = [], slice(_MASK_BORDER, -_MASK_BORDER)
        for group, (low, high) in enumerate(zip(*self.edges.bounds())):
            corner = np.floor(low).astype(int) - _MASK_BORDER
            columns, rows = np.floor(high).astype(int) + 1 + _MASK_BORDER - corner
            members, origin = self.polygons[self.groups == group], self.image.to_crs(corner)
            inside = rasterise(members, (rows, columns), origin, self.image.step)
            inside[rows // 2, columns // 2] |= not inside.any()
            masks.append((corner, np.pad(inside[within, within], _MASK_BORDER).view(np.uint8)))
        return masks

    def guide_in_pixels(self, guide: Guide) -> tuple[Floats, Floats]:
        to_pixels = np.linalg.inv(self.image.to_ground)
        return guide.mean @ to_pixels.T, guide.spread @ on_covariances(to_pixels).T

    def covered(self, shifts: Floats) -> NDArray[np.bool_]:
        """Whether each group lies on imagery once moved by (groups, 2) pixels."""
        points = self.edges.even_points(_COVERAGE_POINTS).points.reshape(len(shifts), -1, 2)
        last, alpha = self.image.size - 1, self.image.pixels[..., 3]
        before, after = (
            (alpha[tuple(places.astype(int).clip(0, last).T[::-1])] == OPAQUE).mean(axis=0)
            for places in (points, points + shifts[:, None])
        )
        return after >= np.where(before > 0, LEAST_ON_IMAGERY, _LEAST_ON_ARRIVAL)
