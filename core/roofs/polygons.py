"""From a mask's logits to a valid polygon."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

_WHISKER = 0.04  # of the object's side: half the width of the thinnest part that stays
_SMALLEST_HOLE = 0.08  # of the object: a courtyard stays, a skylight goes
_BESIDE_PIXELS = 2
_PARENT = 3  # its place in an entry of OpenCV's hierarchy of rings


def trace(logits: NDArray[np.float32], point: NDArray[np.float64] | None) -> shapely.Polygon:
    """The part of a mask under `point`, or else its largest, in pixels. It may be empty."""
    rings, tree = cv2.findContours(np.uint8(logits > 0), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = {index: cv2.contourArea(ring) for index, ring in enumerate(rings) if len(ring) > 3}
    outer = [index for index in areas if tree[0, index, _PARENT] < 0]
    if not outer:
        return shapely.Polygon()

    def is_at_point(index: int) -> bool:
        if point is None:
            return False
        depth = cv2.pointPolygonTest(rings[index], np.subtract(point, 0.5).tolist(), True)
        return depth > -_BESIDE_PIXELS

    best = max(outer, key=lambda index: (is_at_point(index), areas[index]))
    holes = [
        rings[index][:, 0] + 0.5
        for index, area in areas.items()
        if tree[0, index, _PARENT] == best and area > _SMALLEST_HOLE * areas[best]
    ]
    # OpenCV's rings run through the middles of the outermost pixels.
    return largest(tidy(shapely.Polygon(rings[best][:, 0] + 0.5, holes), grow=0.5))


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
