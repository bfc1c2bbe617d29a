"""Fitting an outline to a roof's edges: turn it a little, then slide each side to its edge."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from shapely import affinity

from ..api.review import FitOutline
from ..engine.job import Job
from ..imagery import GroundImage, on_ground_grid

_FINEST_PIXEL = 0.15  # metres
_TURNS = np.arange(-10, 10.1, 1.0)  # degrees
_TURN_DEVIATION = 12.0  # degrees
_REACH, _REACH_SHARE = 2.5, 0.25  # a side slides at most these metres, and this share of the width
_SLIDE_DEVIATION = 0.8  # of the reach
_SHORTEST_SIDE = 3  # pixels; a shorter one has no edge of its own
_TRIMMED = 0.1  # of a side at each end, where the next side's edge runs
_SAMPLES = 24  # along a side
_WALL = 0.15  # metres from a neighbour, within which a side is a shared wall
_STRAIGHT = 0.2  # the sine of the angle under which two sides do not meet in a corner
_NOTICEABLE = 0.1  # metres


def fit_outline(request: FitOutline, job: Job) -> bytes | None:
    image = on_ground_grid(request.patch, max(request.patch.pixel_size.min(), _FINEST_PIXEL))
    outline, *neighbours = shapely.transform(
        shapely.make_valid(shapely.from_wkb([request.shape, *request.neighbours])), image.to_pixels
    )
    if outline.geom_type == "MultiPolygon" and len(outline.geoms) == 1:
        outline = outline.geoms[0]
    if outline.geom_type != "Polygon":
        return None
    fitted = _fit(outline, shapely.union_all(neighbours), image)
    unchanged = fitted.hausdorff_distance(outline) * image.resolution < _NOTICEABLE
    if unchanged or fitted.geom_type != "Polygon" or not fitted.is_valid:
        return None
    return shapely.transform(fitted, image.to_crs).wkb


def _fit(
    outline: shapely.Polygon, others: shapely.Geometry, image: GroundImage
) -> shapely.Geometry:
    """In pixels. Courtyards only turn along."""
    smooth = cv2.GaussianBlur(image.rgb.astype(np.float32), (0, 0), 0.8)
    smooth[~ndimage.binary_erosion(image.valid, iterations=2)] = np.nan  # its border is no edge
    reach = min(_REACH / image.resolution, _REACH_SHARE * np.sqrt(outline.area))
    slides = np.linspace(-reach, reach, 2 * int(3 * reach) + 1)
    corners = shapely.get_coordinates(outline.exterior)
    middles = shapely.points((corners[:-1] + corners[1:]) / 2)
    is_wall = shapely.dwithin(middles, others, _WALL / image.resolution)

    def attempt(turn: float) -> tuple[float, shapely.Polygon]:
        turned = affinity.rotate(outline, turn, "centroid")
        ring = shapely.get_coordinates(turned.exterior)
        lengths = np.hypot(*np.diff(ring, axis=0).T)
        support = _edge_support(smooth, ring, slides) * _bell(slides / (_SLIDE_DEVIATION * reach))
        free = ~is_wall & (lengths >= _SHORTEST_SIDE) & (support.max(axis=1) > 0)
        score = (support.max(axis=1) * lengths)[free].sum() * _bell(turn / _TURN_DEVIATION) ** 0.25
        shell = _slid(ring, np.where(free, slides[support.argmax(axis=1)], 0))
        return score, shapely.Polygon(shell, turned.interiors)

    _, best = max(map(attempt, [0] if is_wall.any() else _TURNS), key=lambda found: found[0])
    return best.difference(others) if best.is_valid and best.overlaps(others) else best


def _edge_support(
    image: NDArray[np.floating], ring: NDArray[np.float64], slides: NDArray[np.float64]
) -> NDArray[np.float64]:
    """(sides, slides): the contrast across each side, if it were slid that far along its normal."""
    along = np.linspace(_TRIMMED, 1 - _TRIMMED, _SAMPLES)[:, None]
    points = ring[:-1, None] + along * np.diff(ring, axis=0)[:, None]
    normals = _normals(ring)[:, None, None]

    def colours(shift: float) -> NDArray[np.floating]:
        x, y = np.moveaxis(points[:, None] + (slides + shift)[:, None, None] * normals - 0.5, -1, 0)
        bands = np.moveaxis(image, -1, 0)
        return np.stack(
            [ndimage.map_coordinates(b, [y, x], order=1, mode="nearest") for b in bands]
        )

    # The root favours an edge that runs the whole way over a strong one that a tree or car makes.
    contrast = np.nan_to_num(np.linalg.norm(colours(1) - colours(-1), axis=0))
    return np.sqrt(contrast).mean(axis=-1) ** 2


def _slid(ring: NDArray[np.float64], slides: NDArray[np.float64]) -> NDArray[np.float64]:
    """The corners where the sides meet once each has slid along its normal."""
    after = _normals(ring)
    normals = np.stack([np.roll(after, 1, axis=0), after], axis=1)
    both = np.column_stack([np.roll(slides, 1), slides])[..., None]
    moves = (normals * both).mean(axis=1)
    corner = abs(np.linalg.det(normals)) > _STRAIGHT
    moves[corner] = np.linalg.solve(normals[corner], both[corner])[..., 0]
    return ring[:-1] + moves


def _normals(ring: NDArray[np.float64]) -> NDArray[np.float64]:
    sides = np.diff(ring, axis=0)
    return sides[:, ::-1] * [1, -1] / np.maximum(np.hypot(*sides.T), 1e-9)[:, None]


def _bell(deviations: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return np.exp(-np.square(deviations) / 2)
