"""Where to look for a photo's objects."""

from __future__ import annotations

import math

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsPointXY,
    QgsRectangle,
)

from ...core.api.errors import InputError
from ...core.api.locate import LONGEST_SEARCH_METRES, Bounds, Camera, View
from ..imagery import Imagery

WGS84 = "EPSG:4326"
_RADIUS_METRES = {View.DRONE: 250.0, View.GROUND: 100.0}
_POSITION_SLACK_METRES = 100.0


def bounds(area: QgsRectangle) -> Bounds:
    return area.xMinimum(), area.yMinimum(), area.xMaximum(), area.yMaximum()


def sides_in_metres(imagery: Imagery, area: QgsRectangle) -> np.ndarray:
    return _metres_per_unit(imagery, area.center()) * (area.width(), area.height())


def square_around(imagery: Imagery, middle: QgsPointXY, metres: float) -> QgsRectangle:
    return QgsRectangle.fromCenterAndSize(middle, *metres / _metres_per_unit(imagery, middle))


def _metres_per_unit(imagery: Imagery, point: QgsPointXY) -> np.ndarray:
    return np.linalg.norm(imagery.ground.jacobian(point.x(), point.y()), axis=0)


def station_of(
    camera: Camera, imagery: Imagery, context: QgsCoordinateTransformContext
) -> QgsPointXY | None:
    """The camera's position in the imagery's CRS, if it has one there."""
    if camera.position is None:
        return None
    transform = QgsCoordinateTransform(QgsCoordinateReferenceSystem(WGS84), imagery.crs, context)
    try:
        point = transform.transform(QgsPointXY(*camera.position))
    except QgsCsException:
        return None
    return QgsPointXY(point.x() + float(imagery.turns_to(np.array(point.x()))), point.y())


def around_camera(
    camera: Camera, view: View, imagery: Imagery, context: QgsCoordinateTransformContext
) -> QgsRectangle | None:
    """The ground that the camera can have seen; None if the imagery has none of it."""
    station = station_of(camera, imagery, context)
    if station is None or not _is_near(station, imagery):
        return None
    radius = _RADIUS_METRES[view]
    if view is View.DRONE and camera.height and camera.height > 0 and camera.pitch is not None:
        farthest = math.radians(min(90 + camera.pitch + 40, 75))
        seen = camera.height * math.tan(farthest) + _POSITION_SLACK_METRES
        radius = min(max(seen, 150.0), 0.45 * LONGEST_SEARCH_METRES)
    area = square_around(imagery, station, 2 * radius)
    return area if area.intersects(imagery.extent) else None


def _is_near(point: QgsPointXY, imagery: Imagery) -> bool:
    """A rough test first, because a projection means nothing on the far side of the Earth."""
    reach = LONGEST_SEARCH_METRES / _metres_per_unit(imagery, imagery.extent.center()).min()
    return bool(imagery.extent.buffered(reach).contains(point))


def checked(area: QgsRectangle, imagery: Imagery) -> QgsRectangle:
    """The part of `area` that has imagery, provided that it is of a size to search."""
    covered = area.intersect(imagery.extent)
    if covered.isEmpty():
        raise InputError(f"The search area lies outside {imagery.name}; move it onto the imagery.")
    sides = sides_in_metres(imagery, covered)
    if sides.max() > LONGEST_SEARCH_METRES:
        raise InputError(
            f"The search area is {sides.max() / 1000:.1f} km across and the limit is "
            f"{LONGEST_SEARCH_METRES / 1000:g} km; zoom in or choose a smaller extent."
        )
    pixel = imagery.native_resolution(covered.center().x(), covered.center().y())
    if sides.min() < max(16 * pixel, 5, sides.max() / 20):
        raise InputError("The search area is too small or too thin to search; choose a larger one.")
    return covered
