"""Arrays of Shapely geometries, with None where a feature has none."""

import functools

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer

from ..pipeline import wkb

ShapeArray = NDArray[np.object_]
WkbArray = NDArray[np.object_]  # bytes, or None
_SIMPLE_KINDS = range(wkb.POINT, wkb.COLLECTION)  # a collection may hold any other
_PLAIN_CODES = [kind + heights for kind in _SIMPLE_KINDS for heights in (0, wkb.Z)]


@functools.cache
def transformer(source: CRS, target: CRS) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reprojected(shapes: ShapeArray, source: CRS, target: CRS) -> ShapeArray:
    """Also flat. Coordinates that have no place in `target` become infinite."""
    if source.equals(target, ignore_axis_order=True):
        is_flat = shapely.get_coordinate_dimension(shapes).max(initial=0) <= 2
        return shapes if is_flat else shapely.force_2d(shapes)
    return shapely.transform(shapes, transformer(source, target).transform, interleaved=False)


def first_vertices(shapes: ShapeArray) -> NDArray[np.float64]:
    """(n, 2), of shapes that are not empty."""
    counts = shapely.get_num_coordinates(shapes)
    return shapely.get_coordinates(shapes)[np.cumsum(counts) - counts]


def codes_of(geometries: WkbArray) -> NDArray[np.int_]:
    """Their types as ISO numbers them; 0 for none."""
    headers = [geometry[:5] if geometry else b"" for geometry in geometries.tolist()]
    codes = {header: wkb.code_of(header) for header in set(headers)}
    return np.array([codes[header] for header in headers], int)


def straightened(geometries: WkbArray) -> WkbArray:
    """Without curves and faceted surfaces, which Shapely and several formats cannot hold."""
    straight = geometries.copy()
    for row in np.flatnonzero(codes_of(geometries) % wkb.Z >= wkb.COLLECTION):
        straight[row] = wkb.straightened(geometries[row]) or None
    return straight


def parsed(geometries: WkbArray) -> ShapeArray:
    return shapely.from_wkb(straightened(geometries), on_invalid="fix")


def translated(geometries: WkbArray, shapes: ShapeArray, shifts: NDArray[np.float64]) -> WkbArray:
    """By (n, 2) shifts, with their curves, Z and M. `shapes` are the same ones `parsed`."""
    plain, moved = np.isin(codes_of(geometries), _PLAIN_CODES), geometries.copy()
    points, owners = shapely.get_coordinates(shapes[plain], include_z=True, return_index=True)
    points[:, :2] += shifts[plain][owners]
    moved[plain] = shapely.to_wkb(shapely.set_coordinates(shapes[plain], points), flavor="iso")
    for row in np.flatnonzero(~plain):
        moved[row] = wkb.translated(geometries[row], shifts[row])
    return moved


def layer_type(codes: set[int]) -> str:
    """The one type that holds geometries of all these codes, as pyogrio names it."""
    kinds = {code % wkb.Z for code in codes} - {0}
    if not kinds or not kinds <= {wkb.POLYGON, wkb.MULTI_POLYGON} or max(codes) >= wkb.M:
        return "Unknown"
    return ("MultiPolygon" if wkb.MULTI_POLYGON in kinds else "Polygon") + " Z" * (
        max(codes) > wkb.Z
    )
