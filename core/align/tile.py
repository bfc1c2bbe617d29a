"""A patch of imagery and the footprints on it, in the same pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from ..api.align import Evidence, Guide, Measure
from ..geometry import rasterise
from ..imagery import GroundImage, on_ground_grid
from .outlines import Edges, cross, polygons_of

_LEAST_COVERAGE = 0.3  # share of an outline that must lie on imagery


@dataclass(frozen=True)
class Tile:
    """`image` is at the fine level; `edges`, owned by groups, are in pixels of the coarse level."""

    image: GroundImage
    edges: Edges
    pooling: int
    polygons: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, request: Measure) -> Tile:
        search = request.search
        pooling = round(search.coarse / search.fine)
        image = on_ground_grid(request.patch, search.fine, pooling)
        polygons = polygons_of(request.shapes)
        edges = Edges.of(polygons)
        # Start and end trade places because rows run down, which mirrors every ring.
        end, start = (image.to_pixels(ends) / pooling for ends in (edges.start, edges.end))
        owner = request.groups[edges.owner]
        # Sorted, so that it does not matter where a file begins its rings.
        edges = Edges(start, end, owner)[np.lexsort([*start.round(3).T, owner])]
        # The patch of a very large group holds only a part of it.
        margin = search.max_shift / (image.resolution * pooling) + 5
        size = np.array(image.valid.shape[::-1]) // pooling
        edges = edges.clipped(np.full(2, margin), size - margin)
        return cls(image, edges, pooling, polygons, request.groups)

    @property
    def to_ground(self) -> np.ndarray:
        """From a displacement in coarse pixels to metres east and north."""
        return self.image.to_ground * self.pooling

    @property
    def resolution(self) -> float:
        return self.image.resolution * self.pooling

    def depths(self) -> np.ndarray:
        """For each group, about the pixels from its outline to the middle of a roof."""
        edges = self.edges
        anchor = edges.bounds()[0][edges.owner]
        twice_area = edges.sums(cross(edges.start - anchor, edges.end - anchor))
        return np.clip(twice_area / edges.sums(edges.lengths), 0, 16)

    def masks(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each group, a top-left pixel and a 0/1 mask with a blank border of two pixels."""
        masks = []
        for group, (low, high) in enumerate(zip(*self.edges.bounds())):
            corner = np.floor(low).astype(int) - 2
            columns, rows = np.ceil(high + 1e-6).astype(int) + 2 - corner
            origin, step = self.image.to_crs(corner * self.pooling), self.image.step * self.pooling
            inside = rasterise(self.polygons[self.groups == group], (rows, columns), origin, step)
            inside[rows // 2, columns // 2] |= not inside.any()
            masks.append((corner, np.pad(inside[2:-2, 2:-2], 2).view(np.uint8)))
        return masks

    def guide_in_pixels(self, guide: Guide) -> tuple[np.ndarray, np.ndarray]:
        to_pixels = np.linalg.inv(self.to_ground)
        return guide.mean @ to_pixels.T, guide.spread @ _on_covariances(to_pixels).T

    def covered(self) -> np.ndarray:
        """Whether each group lies on imagery."""
        columns, rows = (self.edges.even_points(16).points * self.pooling).astype(int).T
        return self.image.valid[rows, columns].reshape(-1, 16).mean(axis=1) >= _LEAST_COVERAGE

    def evidence(
        self,
        offsets: torch.Tensor,
        spreads: torch.Tensor,
        scores: torch.Tensor,
        weakest_side: torch.Tensor,
        seen: np.ndarray,
    ) -> Evidence:
        """From (2, groups, peaks) offsets and (3, groups, peaks) covariances in coarse pixels."""
        columns = [
            offsets.permute(1, 2, 0) @ offsets.new_tensor(self.to_ground).T,
            spreads.permute(1, 2, 0) @ offsets.new_tensor(_on_covariances(self.to_ground)).T,
            scores,
            weakest_side,
        ]
        return Evidence(
            *[column.half().cpu().numpy() for column in columns] + [seen & self.covered()]
        )

    def single_answers(self, offsets: torch.Tensor, scores: torch.Tensor) -> Evidence:
        """For methods that give one (groups, 2) offset in pixels and its (groups,) score."""
        zeros = offsets.new_zeros(3, len(offsets), 1)
        seen = np.ones(len(offsets), bool)
        return self.evidence(offsets.T[..., None], zeros, scores[:, None], zeros[0], seen)


def _on_covariances(matrix: np.ndarray) -> np.ndarray:
    """What a 2x2 matrix does to a covariance held as xx, xy, yy."""
    (a, b), (c, d) = matrix
    return np.array(
        [[a * a, 2 * a * b, b * b], [a * c, a * d + b * c, b * d], [c * c, 2 * c * d, d * d]]
    )
