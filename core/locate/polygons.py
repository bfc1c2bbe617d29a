"""From a mask's logits to a clean polygon."""

import cv2
import numpy as np
import shapely

from ..vision.pictures import resize

_TRACING_PIXELS = 384  # logits are enlarged to this, so that the outline falls between pixels
_TOLERANCE = 0.025  # of the object's side
_SMALLEST_HOLE = 0.08  # of the object: a courtyard stays, a skylight goes


def trace(logits: np.ndarray, point: np.ndarray) -> shapely.Polygon:
    """The part of a mask under `point`, or else its largest, in pixels. It may be empty."""
    scale = max(1.0, _TRACING_PIXELS / max(logits.shape))
    fine = resize(logits, np.multiply(logits.shape[::-1], scale))
    rings, tree = cv2.findContours(np.uint8(fine > 0), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    pixel = np.divide(logits.shape, fine.shape)[::-1]
    shapes = {
        index: shapely.Polygon((ring[:, 0] + 0.5) * pixel)
        for index, ring in enumerate(rings)
        if len(ring) > 3
    }
    parents = {index: tree[0, index, 3] for index in shapes}
    outer = [index for index in shapes if parents[index] < 0]
    if not outer:
        return shapely.Polygon()
    place = shapely.Point(point)
    best = max(outer, key=lambda i: (shapes[i].distance(place) < 2, shapes[i].area))
    holes = [
        hole.exterior
        for index, hole in shapes.items()
        if parents[index] == best and hole.area > _SMALLEST_HOLE * shapes[best].area
    ]
    return largest(tidy(shapely.Polygon(shapes[best].exterior, holes), pixel.max()))


def tidy(shape: shapely.Geometry, pixel: float) -> shapely.Geometry:
    """Valid, and without stairs, whiskers or cracks."""
    shape = shapely.make_valid(shape)
    tolerance = max(pixel, _TOLERANCE * np.sqrt(shape.area))
    shape = shape.simplify(pixel)  # buffering every stair is slow
    for distance in (-1.5, 3, -1.5):
        shape = shape.buffer(distance * tolerance, join_style="mitre", mitre_limit=2)
    return shape.simplify(tolerance)


def largest(shape: shapely.Geometry) -> shapely.Polygon:
    return max(shapely.get_parts(shape), key=shapely.area, default=shapely.Polygon())
