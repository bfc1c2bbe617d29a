"""A small square of imagery on which SAM sketches outlines, and what can be said of each."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ..geometry import rasterise
from ..imagery import GroundImage
from ..vision.pictures import resize, sample
from ..vision.segmenters import Canvas
from .polygons import trace

_SURROUNDINGS = 0.05  # of the closeup's side: how far around a sketch it is compared with
_EDGE_PIXELS = 2
_FEWEST_PIXELS = 20
_SHADOW = 0.75  # of the brightness of both the object and its surroundings
_STRIP, _BROADEST_SHADOW = (0.05, 0.33), 0.55  # shares of a mask


@dataclass(frozen=True)
class Sketch:
    """One of SAM's answers: a polygon in the closeup's pixels, and SAM's estimate of its IoU."""

    shape: shapely.Polygon
    quality: float

    @property
    def rectangularity(self) -> float:
        return float(self.shape.area / shapely.oriented_envelope(self.shape).area)

    @property
    def solidity(self) -> float:
        return float(self.shape.area / self.shape.convex_hull.area)

    def centrality(self, point: NDArray[np.float64]) -> float:
        """1 for a point as deep inside as can be, and 0 for one on the edge or outside."""
        filled = shapely.Polygon(self.shape.exterior)
        if not shapely.contains_xy(filled, *point):
            return 0.0
        deepest = shapely.maximum_inscribed_circle(filled, tolerance=1).length
        return min(filled.exterior.distance(shapely.Point(point)) / max(deepest, 1), 1.0)


@dataclass(frozen=True)
class Appearance:
    """How a sketch stands out from its surroundings.

    Attributes:
        roof: the mean chance of roof inside it.
        roof_contrast: that, less the mean around it. A facet or part of a block has little.
        distinctness: the distance between the mean unit features inside and around, up to 2.
    """

    roof: float
    roof_contrast: float
    distinctness: float


@dataclass(frozen=True)
class Closeup:
    """`canvas` holds `image`, which is square."""

    image: GroundImage
    canvas: Canvas

    def sketches(
        self, point: NDArray[np.float64] | None, box: NDArray[np.float64] | None = None
    ) -> list[Sketch]:
        """A part, a whole and something between for a point; the one best answer for a box."""
        masks = self.canvas.predict([] if point is None else [point], box=box, several=box is None)
        found = [
            Sketch(shape, mask.quality)
            for mask in masks
            for shape in self._traced(np.where(self.image.valid, mask.logits, -1), point)
        ]
        return [sketch for sketch in found if sketch.shape.area >= _FEWEST_PIXELS]

    @functools.cached_property
    def _brightness(self) -> NDArray[np.float32]:
        return cv2.GaussianBlur(np.float32(self.image.rgb.max(axis=2)), (0, 0), 1)

    def _traced(
        self, logits: NDArray[np.float32], point: NDArray[np.float64] | None
    ) -> list[shapely.Polygon]:
        """A mask's outline, less any strip of shadow along its side, which SAM is apt to take.

        A broad dark part may be a shadow or the roof's shaded slope, so both readings are given.
        """
        whole, inside, brightness = trace(logits, point), logits > 0, self._brightness
        if whole.is_empty or inside.all():
            return [whole]
        darkest_lit = _SHADOW * min(np.median(brightness[inside]), np.median(brightness[~inside]))
        if (brightness[inside] < darkest_lit).mean() < _STRIP[0]:
            return [whole]
        lit = trace(np.minimum(logits, brightness - darkest_lit), point)
        lit = shapely.Polygon(lit.exterior, [r for r in whole.interiors if lit.contains(r)])
        dark = 1 - lit.area / whole.area
        if lit.length > 1.05 * whole.length or dark > _BROADEST_SHADOW:
            return [whole]  # shadows among the parts of one building would leave it ragged
        return [lit] if dark < _STRIP[1] else [whole, lit]

    def is_outgrown_by(self, sketch: Sketch) -> bool:
        far = len(self.image.valid) - _EDGE_PIXELS
        return not shapely.box(_EDGE_PIXELS, _EDGE_PIXELS, far, far).contains(sketch.shape)

    def edges_touched(self, sketch: Sketch) -> float:
        """How many of its four sides the closeup or the imagery ends at, and not the thing."""
        box, side = np.array(sketch.shape.bounds), len(self.image.valid)
        framed = (box[:2] < _EDGE_PIXELS).sum() + (box[2:] > side - _EDGE_PIXELS).sum()
        if self.image.valid.all():
            return float(framed)
        beyond = sketch.shape.buffer(_EDGE_PIXELS).exterior.segmentize(_EDGE_PIXELS)
        blank = ~sample(self.image.valid, shapely.get_coordinates(beyond))
        return float(max(framed, 4 * blank.mean()))


@dataclass(frozen=True)
class Looks:
    """A closeup of `side` pixels as (cells, cells, 384) features, and their chances of roof."""

    features: torch.Tensor
    chance: NDArray[np.float32]
    side: int

    @functools.cached_property
    def _directions(self) -> NDArray[np.float32]:
        centred = self.features - self.features.mean(dim=(0, 1))
        return functional.normalize(centred, dim=-1).cpu().numpy()

    def appearance(self, sketch: Sketch) -> Appearance:
        mask = rasterise(sketch.shape, (self.side, self.side)).astype(np.float32)
        reach = 2 * round(_SURROUNDINGS * self.side) + 1
        around = cv2.dilate(mask, np.ones((reach, reach), np.uint8)) - mask
        inside, outside = (self._weights(part) for part in (mask, around))
        return Appearance(
            roof=float((inside * self.chance).sum()),
            roof_contrast=float(((inside - outside) * self.chance).sum()),
            distinctness=float(np.linalg.norm(np.tensordot(inside - outside, self._directions, 2))),
        )

    def _weights(self, mask: NDArray[np.float32]) -> NDArray[np.float32]:
        cells = resize(mask, self.chance.shape)
        return cells / max(cells.sum(), 1e-6)
