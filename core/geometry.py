"""What both tools ask of polygons: which pixels they cover, and how well two of them agree."""

from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

Geometries: TypeAlias = shapely.Geometry | NDArray[np.object_]


def iou(first: Geometries, second: Geometries) -> NDArray[np.float64]:
    """The intersection over union of valid polygons, pair by pair; 0 where neither has an area."""
    shared = shapely.area(shapely.intersection(first, second))
    either = shapely.area(first) + shapely.area(second) - shared
    return shared / np.maximum(either, np.finfo(float).tiny)


def rasterise(
    polygons: Geometries,
    shape: tuple[int, ...],
    origin: ArrayLike = (0, 0),
    step: ArrayLike = (1, 1),
) -> NDArray[np.bool_]:
    """The (rows, columns) pixels whose centres lie in any of the polygons, as GDAL burns them.

    Args:
        shape: begins with the rows and the columns.
        origin: x and y of the first pixel's outer corner, in the polygons' coordinates.
        step: their units per column and per row. The defaults suit polygons that are in pixels.
    """
    rows, columns = shape[:2]
    rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(polygons)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points = (points - origin) / step - 0.5  # pixel centres are now at whole numbers
    is_edge = ring[1:] == ring[:-1]
    (x0, y0), (x1, y1) = points[:-1][is_edge].T, points[1:][is_edge].T

    # Wherever an edge crosses a row, the pixels from there on are inside one ring more or fewer.
    top, bottom = np.ceil(np.sort([y0, y1], axis=0)).clip(0, rows).astype(int)
    edge, rank = ranks_within(bottom - top)
    row = top[edge] + rank
    crossing = x0[edge] + (row - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    column = np.ceil(crossing).clip(0, columns).astype(int)
    windings = np.zeros((rows, columns + 1), np.int16)
    np.add.at(windings, (row, column), np.sign(y1 - y0).astype(np.int16)[edge])
    return windings.cumsum(axis=1, dtype=np.int16)[:, :-1] != 0


def ranks_within(counts: NDArray[np.int_]) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    """For runs of these lengths laid end to end, each item's run and its rank in that run."""
    runs = np.repeat(np.arange(len(counts)), counts)
    return runs, np.arange(len(runs)) - (np.cumsum(counts) - counts)[runs]
