"""The geometry of a placed photo: its ground, and the footprints in it."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from ..align.outlines import polygons_of
from ..api.errors import InputError
from ..api.placements import FARTHEST, Glimpse, PlaceByPoints, Placement, SeeFootprints
from ..engine.job import Job
from ..vision.pictures import corners, project

_LEAST_SHARE = 0.05  # of a footprint, or of the photo: less than either is only a sliver
_LEAST_SPREAD = 0.02  # of the photo, between matched points
_MOST_MISFIT = 0.03  # of the photo's diagonal
_THINNEST = 0.01  # a set of points' width beside its length


def placement_of(matrix: NDArray[np.float64], size: tuple[int, int]) -> Placement:
    """From a homography of any scale."""
    matrix = matrix / (matrix[2] @ [*np.divide(size, 2), 1])
    frame = corners([0, 0, *size]) - 0.5
    margins = frame @ matrix[2, :2] + matrix[2, 2] - 1 / FARTHEST
    near = []  # the frame, cut off short of the horizon
    for start, end in zip(range(4), (1, 2, 3, 0)):
        if margins[start] > 0:
            near.append(frame[start])
        if margins[start] * margins[end] < 0:
            share = margins[start] / (margins[start] - margins[end])
            near.append(frame[start] + share * (frame[end] - frame[start]))
    ground = shapely.Polygon(project(matrix, near))
    return Placement(matrix, size, ground.wkb, ground.bounds)


def place_by_points(request: PlaceByPoints, job: Job) -> Placement:
    clicks, size = request.clicks, request.size
    # OpenCV fits in float32, which cannot hold map coordinates.
    middle = request.places.mean(axis=0)
    spread = np.ptp(request.places, axis=0).max()
    if shapely.MultiPoint(clicks).convex_hull.area < _LEAST_SPREAD * np.prod(size) or not spread:
        raise InputError("The points are too close together or in a line; match one farther out.")
    places = (request.places - middle) / spread
    fitted, _ = cv2.findHomography(clicks, places)
    if fitted is None or not _is_a_view(fitted, clicks, places, size):
        raise InputError("No camera could see the points that way; take back the wrong one.")
    to_crs = np.array([[spread, 0, middle[0]], [0, spread, middle[1]], [0, 0, 1]])
    return placement_of(to_crs @ fitted, size)


def _is_a_view(
    matrix: NDArray[np.float64],
    clicks: NDArray[np.float64],
    places: NDArray[np.float64],
    size: tuple[int, int],
) -> bool:
    """Any four pairs fit some homography, but a mix-up mirrors the ground or folds it over."""
    matrix = matrix / (matrix[2] @ [*np.divide(size, 2), 1])
    is_in_front = (clicks @ matrix[2, :2] + matrix[2, 2] > 1 / FARTHEST).all()
    # A photo's rows run down and a map's northings up, so a true view flips the orientation.
    if not is_in_front or np.linalg.det(matrix) >= 0 or _is_a_line(places):
        return False
    misfit = np.linalg.norm(project(np.linalg.inv(matrix), places) - clicks, axis=1)
    return bool(misfit.max() < _MOST_MISFIT * np.hypot(*size))


def _is_a_line(points: NDArray[np.float64]) -> bool:
    length, width = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(width < _THINNEST * length)


def see_footprints(request: SeeFootprints, job: Job) -> list[list[Glimpse]]:
    footprints = polygons_of(request.footprints)
    return [_glimpses(placement, footprints) for placement in request.placements]


def _glimpses(placement: Placement, footprints: NDArray[np.object_]) -> list[Glimpse]:
    to_photo, size = np.linalg.inv(placement.matrix), np.array(placement.size)
    parts = shapely.intersection(footprints, shapely.from_wkb(placement.ground))
    glimpses = []
    for index in np.flatnonzero(shapely.area(parts) > 0):
        seen = shapely.transform(parts[index], lambda places: project(to_photo, places))
        share, filled = parts[index].area / footprints[index].area, seen.area / size.prod()
        if max(share, filled) < _LEAST_SHARE:
            continue
        x, y = project(to_photo, _middle(parts[index])).tolist()
        off_middle = np.hypot(*((x, y) - size / 2)) / np.hypot(*size)
        quality = float(share**2 * np.sqrt(filled) * (1 - off_middle))
        rings = [shapely.get_coordinates(r) for r in shapely.get_rings(shapely.get_parts(seen))]
        glimpses.append(Glimpse(int(index), rings, (x, y), quality))
    return glimpses


def _middle(shape: shapely.Geometry) -> NDArray[np.float64]:
    """Taken on the ground: in an oblique photo a shape's near side outweighs its far one."""
    point = shape.centroid if shape.contains(shape.centroid) else shape.point_on_surface()
    return shapely.get_coordinates(point)[0]


HANDLERS = {PlaceByPoints: place_by_points, SeeFootprints: see_footprints}
