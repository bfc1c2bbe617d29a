"""Drawing a traced outline as a cartographer would: straight walls, right angles, true circles.

A ring is cut into the walls that describe it most briefly. Each wall costs its squared distance
from the ring plus a fee, and a wall off the building's two axes pays more, so a diagonal stays only
where there really is one. Coordinates may be in any unit that is the same along both axes.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geometry import iou
from .polygons import largest

Points = NDArray[np.float64]  # (n, 2)

_SAMPLES = 128
_FEE = 0.002  # for a wall, in cubes of the shape's side: a notch a sixth of the side just pays
_LEAST_FEE = 6.0  # in cubes of a pixel
_DIAGONAL_FEES = 3.0
_CIRCLE_FEES = 3.5
_ROUND = {True: 0.07, False: 0.045}  # how much a circle's radius may vary, if built and if not
_CIRCLE_SEGMENTS = 6  # to a quarter
_FAITHFUL = 0.8  # the least IoU with the traced shape
_PLAINLY_BUILT = 0.9  # the IoU from which right angles alone show that a thing is man-made
_FREE_TOLERANCE = 0.04  # of the shape's side
_SAME_AXIS = np.radians(3)
_PARALLEL = np.sin(np.radians(12))


@dataclass(frozen=True)
class _Wall:
    """The line through `middle` along the unit vector `direction`, for these points of a ring."""

    points: Points
    direction: NDArray[np.float64]
    is_diagonal: bool

    @property
    def middle(self) -> NDArray[np.float64]:
        return self.points.mean(axis=0)

    def nearest(self, point: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.middle + self.direction * ((point - self.middle) @ self.direction)


def regularise(shape: shapely.Polygon, pixel: float, is_building: bool = True) -> shapely.Polygon:
    """A valid polygon with few vertices, for one that was traced on pixels of this size.

    What is not known to be a building is squared only if right angles fit it closely, so that
    a tree or a pond keeps its free shape.
    """
    if shape.is_empty:
        return shape
    # Far from the origin, the sums of squares would lose their digits.
    origin = shapely.get_coordinates(shape.centroid)[0]
    local = shapely.transform(shape, lambda points: points - origin)
    return shapely.transform(_redrawn(local, pixel, is_building), lambda points: points + origin)


def _redrawn(shape: shapely.Polygon, pixel: float, is_building: bool) -> shapely.Polygon:
    side = np.sqrt(shape.area)
    fee = max(_FEE * side**3, min(_LEAST_FEE * pixel**3, 5 * _FEE * side**3))
    ring = _resampled(shape.exterior)
    cost, axis, walls = _best_walls(ring, fee)
    free = shape.simplify(_FREE_TOLERANCE * side)
    centre = shapely.Polygon(ring).centroid
    radii = np.linalg.norm(ring - shapely.get_coordinates(centre), axis=1)
    if radii.var() * shape.exterior.length + _CIRCLE_FEES * fee < cost and not shape.interiors:
        is_circle = radii.std() < _ROUND[is_building] * radii.mean()
        return centre.buffer(radii.mean(), quad_segs=_CIRCLE_SEGMENTS) if is_circle else free
    drawn = _polygon(walls)
    for hole in shape.interiors:
        drawn = largest(drawn - _polygon(_walls(_resampled(hole), axis, fee)[1]))
    likeness = iou(drawn, shape)
    is_plainly_built = likeness > _PLAINLY_BUILT and not any(wall.is_diagonal for wall in walls)
    if is_plainly_built or (is_building and likeness > _FAITHFUL):
        return drawn
    return free


def _resampled(ring: shapely.LinearRing) -> Points:
    shares = np.arange(_SAMPLES) / _SAMPLES
    return shapely.get_coordinates(shapely.line_interpolate_point(ring, shares, normalized=True))


def _spacing(ring: Points) -> float:
    return float(np.median(np.linalg.norm(np.diff(ring, axis=0), axis=1)))


def _best_walls(ring: Points, fee: float) -> tuple[float, float, list[_Wall]]:
    """The cost, the building's axis in radians, and the walls."""
    chords = np.roll(ring, -3, axis=0) - np.roll(ring, 3, axis=0)
    # Four times a bearing is the same for all four sides of a rectangle.
    commonest = np.angle(np.exp(4j * np.arctan2(chords[:, 1], chords[:, 0])).sum()) / 4
    box = shapely.get_coordinates(shapely.oriented_envelope(shapely.multipoints(ring)))
    boxed = np.arctan2(*(box[1] - box[0])[::-1])
    is_same = abs(np.angle(np.exp(4j * (boxed - commonest)))) / 4 < _SAME_AXIS
    tried = []
    for guess in [boxed] if is_same else [commonest, boxed]:
        axis = _refined_axis(_walls(ring, guess, fee)[1], guess)
        cost, walls = _walls(ring, axis, fee)
        tried.append((cost, axis, walls))
    return min(tried, key=lambda attempt: attempt[0])


def _refined_axis(walls: list[_Wall], axis: float) -> float:
    """The axis that all the square walls together fit best."""
    total = 0j
    for wall in walls:
        if not wall.is_diagonal:
            offsets = (wall.points - wall.middle) @ [1, 1j]
            total += np.square(offsets / (wall.direction @ [1, 1j])).sum()
    return axis + float(np.angle(total)) / 2


def _walls(ring: Points, axis: float, fee: float) -> tuple[float, list[_Wall]]:
    """The cheapest way to cut the ring into walls, by dynamic programming, and its cost."""
    axes = np.array([[np.cos(axis), np.sin(axis)], [-np.sin(axis), np.cos(axis)]])
    # The ring must be opened somewhere, and its outermost corner is the surest end of a wall.
    ring = np.roll(ring, -np.abs(ring @ axes.T).sum(axis=1).argmax(), axis=0)
    errors = _squared_errors(ring @ axes.T) * _spacing(ring)
    # A second wall along the same axis needs a step to reach it, which is a wall too.
    fees = fee * np.array([[2, 1, _DIAGONAL_FEES], [1, 2, _DIAGONAL_FEES], [1, 1, _DIAGONAL_FEES]])
    count = len(ring)
    best = np.full((count + 1, 3), np.inf)  # of the ring up to a point, by the last wall's kind
    best[0, 2] = 0
    entry = np.zeros((count + 1, 3))  # the same with the fee of the next wall, by that one's kind
    starts = np.zeros((count + 1, 3), int)
    for stop in range(1, count + 1):
        entry[stop - 1] = (best[stop - 1, :, None] + fees).min(axis=0)
        totals = entry[:stop] + errors[:stop, stop]
        starts[stop], best[stop] = totals.argmin(axis=0), totals.min(axis=0)
    walls, stop, kind = [], count, int(best[count].argmin())
    while stop:
        start = starts[stop, kind]
        points = ring[start:stop]
        direction = axes[kind] if kind < 2 else np.linalg.svd(points - points.mean(axis=0))[2][0]
        walls.append(_Wall(points, direction, kind == 2))
        stop, kind = start, int((best[start] + fees[:, kind]).argmin())
    return float(best[count].min()), walls[::-1]


def _squared_errors(ring: Points) -> NDArray[np.float64]:
    """(start, stop, 3): of `ring[start:stop]` from the best line along x, along y, and any way."""
    x, y = ring.T
    sums = np.pad(np.cumsum([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1), [(0, 0), (1, 0)])
    n, sx, sy, sxx, syy, sxy = sums[:, None, :] - sums[:, :, None]
    n = np.maximum(n, 1)
    xx, yy, xy = sxx - sx * sx / n, syy - sy * sy / n, sxy - sx * sy / n
    return np.stack([yy, xx, (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)], axis=-1)


def _polygon(walls: list[_Wall]) -> shapely.Polygon:
    corners = [
        corner for pair in zip(walls, walls[1:] + walls[:1]) for corner in _corners_between(*pair)
    ]
    if len(corners) < 3:
        return shapely.Polygon()
    drawn = largest(shapely.make_valid(shapely.Polygon(corners), method="structure"))
    return drawn.simplify(1e-6 * drawn.length)


def _corners_between(first: _Wall, second: _Wall) -> list[NDArray[np.float64]]:
    """Where two walls meet; or both ends of the step between them, if they would meet far away."""
    joint = (first.points[-1] + second.points[0]) / 2
    directions = np.column_stack([first.direction, -second.direction])
    if abs(np.linalg.det(directions)) > _PARALLEL:
        along, _ = np.linalg.solve(directions, second.middle - first.middle)
        corner = first.middle + along * first.direction
        lengths = [np.linalg.norm(np.ptp(wall.points, axis=0)) for wall in (first, second)]
        if np.linalg.norm(corner - joint) < max(lengths) / 3:
            return [corner]
    ends = [first.nearest(joint), second.nearest(joint)]
    is_gentle_bend = (first.is_diagonal or second.is_diagonal) and np.linalg.norm(
        ends[0] - ends[1]
    ) < np.linalg.norm(first.points[-1] - second.points[0])
    return [np.mean(ends, axis=0)] if is_gentle_bend else ends
