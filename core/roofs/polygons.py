"""From a mask's logits to a valid polygon."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

_WHISKER = 0.04  # of the object's side: half the width of the thinnest part that stays
_SMALLEST_HOLE = 0.08  # of the object: a courtyard stays, a skylight goes
_BESIDE_PIXELS = 2


def trace(logits: NDArray[np.float32], point: NDArray[np.float64] | None) -> shapely.Polygon:
    """The part of a mask under `point`, or else its largest, in pixels. It may be empty."""
    rings, tree = cv2.findContours(np.uint8(logits > 0), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    shapes = {
        index: shapely.Polygon(ring[:, 0] + 0.5)
        for index, ring in enumerate(rings)
        if len(ring) > 3
    }
    parents = {index: tree[0, index, 3] for index in shapes}
    outer = [index for index in shapes if parents[index] < 0]
    if not outer:
        return shapely.Polygon()
    place = shapely.Point() if point is None else shapely.Point(point)
    best = max(outer, key=lambda i: (shapes[i].distance(place) < _BESIDE_PIXELS, shapes[i].area))
    holes = [
        hole.exterior
        for index, hole in shapes.items()
        if parents[index] == best and hole.area > _SMALLEST_HOLE * shapes[best].area
    ]
    # OpenCV's rings run through the middles of the outermost pixels.
    return largest(tidy(shapely.Polygon(shapes[best].exterior, holes), grow=0.5))


def tidy(shape: shapely.Geometry, grow: float = 0.0) -> shapely.Geometry:
    """A shape in pixels made valid, and without stairs, whiskers or cracks."""
    shape = shapely.make_valid(shape.simplify(0.8))  # buffering every stair is slow
    reach = max(1.5, _WHISKER * np.sqrt(shape.area))
    for distance in (-reach, 2 * reach, grow - reach):
        shape = shape.buffer(distance, join_style="mitre", mitre_limit=2)
    return shape.simplify(0.5)


def largest(shape: shapely.Geometry) -> shapely.Polygon:
    parts = [part for part in shapely.get_parts(shape) if part.geom_type == "Polygon"]
    return max(parts, key=shapely.area, default=shapely.Polygon())
