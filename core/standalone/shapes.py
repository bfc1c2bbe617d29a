"""Arrays of Shapely geometries, with None where a feature has none."""

import functools

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer

ShapeArray = NDArray[np.object_]
_PLAIN_KINDS = ({"Polygon"}, {"MultiPolygon"}, {"Polygon", "MultiPolygon"})
_KIND_NAMES = {
    shapely.GeometryType.POLYGON: "Polygon",
    shapely.GeometryType.MULTIPOLYGON: "MultiPolygon",
}


@functools.cache
def transformer(source: CRS, target: CRS) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reprojected(shapes: ShapeArray, source: CRS, target: CRS) -> ShapeArray:
    """Also flat. Coordinates that have no place in `target` become infinite."""
    if source.equals(target, ignore_axis_order=True):
        return shapely.force_2d(shapes) if shapely.has_z(shapes).any() else shapes
    return shapely.transform(shapes, transformer(source, target).transform, interleaved=False)


def first_vertices(shapes: ShapeArray) -> NDArray[np.float64]:
    """(n, 2), of shapes that are not empty."""
    counts = shapely.get_num_coordinates(shapes)
    return shapely.get_coordinates(shapes)[np.cumsum(counts) - counts]


def translated(shapes: ShapeArray, shifts: NDArray[np.float64]) -> ShapeArray:
    """By (n, 2) shifts, keeping their heights."""
    points = shapely.get_coordinates(shapes, include_z=True)
    points[:, :2] += np.repeat(shifts, shapely.get_num_coordinates(shapes), axis=0)
    return shapely.set_coordinates(shapes.copy(), points)


def geometry_kinds(shapes: ShapeArray) -> set[str]:
    """The geometry types present, and "Z" if any has heights."""
    codes = set(np.unique(shapely.get_type_id(shapes)).tolist()) - {shapely.GeometryType.MISSING}
    heights = {"Z"} if shapely.has_z(shapes).any() else set()
    return {_KIND_NAMES.get(code, "Other") for code in codes} | heights


def layer_type(kinds: set[str]) -> str:
    """The one type that holds all of these kinds, as pyogrio names it."""
    if kinds - {"Z"} not in _PLAIN_KINDS:
        return "Unknown"
    return ("MultiPolygon" if "MultiPolygon" in kinds else "Polygon") + " Z" * ("Z" in kinds)
