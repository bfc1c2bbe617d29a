"""Where to look for a photo's objects."""

from __future__ import annotations

import math

import numpy as np

from ...api.errors import InputError
from ...api.locate import LONGEST_SEARCH_METRES, Camera, Point, View
from ..extent import Extent
from ..imagery import Imagery

_RADIUS_METRES = {View.DRONE: 250.0, View.GROUND: 100.0}
_POSITION_SLACK_METRES = 100.0
_FARTHEST_SIGHT_METRES = 1000.0
_DRONE_RADIUS_METRES = (150.0, 0.45 * LONGEST_SEARCH_METRES)  # the least and the most
_HALF_VIEW_DEGREES = 40
_FLATTEST_RAY_DEGREES = 75  # from straight down; ground beyond is too foreshortened to match
_SHORTEST_SIDE_PIXELS, _SHORTEST_SIDE_METRES, _LONGEST_ASPECT = 16, 5, 20


def station_of(camera: Camera, imagery: Imagery) -> Point | None:
    """The camera's position in the imagery's CRS, if it has one there."""
    if camera.position is None:
        return None
    x, y = imagery.ground.projection.from_degrees(*camera.position)
    return (x + float(imagery.turns_to(np.array(x))), y) if math.isfinite(x + y) else None


def around_camera(camera: Camera, view: View, imagery: Imagery) -> Extent | None:
    """The ground that the camera can have seen; None if the imagery has none of it."""
    station = station_of(camera, imagery)
    if station is None or not _is_near(station, imagery):
        return None
    radius = _RADIUS_METRES[view]
    if view is View.DRONE and camera.height and camera.height > 0 and camera.pitch is not None:
        farthest = min(90 + camera.pitch + _HALF_VIEW_DEGREES, _FLATTEST_RAY_DEGREES)
        seen = camera.height * math.tan(math.radians(farthest)) + _POSITION_SLACK_METRES
        radius = float(np.clip(seen, *_DRONE_RADIUS_METRES))
    area = imagery.ground.square_around(station, 2 * radius)
    return area if area.intersection(imagery.extent) else None


def is_within_sight(station: Point | None, area: Extent, imagery: Imagery) -> bool:
    """Whether a camera there can have seen any of the area."""
    reach = _FARTHEST_SIGHT_METRES / imagery.ground.metres_per_unit(*area.centre)
    return station is not None and area.buffered(reach).contains(*station)


def _is_near(point: Point, imagery: Imagery) -> bool:
    """A rough test first, because a projection means nothing on the far side of the Earth."""
    reach = LONGEST_SEARCH_METRES / imagery.ground.metres_per_unit(*imagery.extent.centre).min()
    return imagery.extent.buffered(reach).contains(*point)


def checked(area: Extent, imagery: Imagery) -> Extent:
    """The part of `area` that has imagery, provided that it is of a size to search."""
    covered = area.intersection(imagery.extent)
    if covered is None:
        raise InputError(f"The search area lies outside {imagery.name}; move it onto the imagery.")
    sides = imagery.ground.sides_in_metres(covered)
    if sides.max() > LONGEST_SEARCH_METRES:
        raise InputError(
            f"The search area is {sides.max() / 1000:.1f} km across and the limit is "
            f"{LONGEST_SEARCH_METRES / 1000:g} km; zoom in or choose a smaller extent."
        )
    pixels = _SHORTEST_SIDE_PIXELS * imagery.native_resolution(*covered.centre)
    if sides.min() < max(pixels, _SHORTEST_SIDE_METRES, sides.max() / _LONGEST_ASPECT):
        raise InputError("The search area is too small or too thin to search; choose a larger one.")
    return covered
