"""Reading one part of a layer, with a halo of its neighbours."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from numpy.typing import NDArray

from ...api.bounds import middles_of
from ...pipeline.align.options import Options
from ...pipeline.align.scene import NEIGHBOURHOOD_METRES, Scene
from ...pipeline.extent import Extent
from ...pipeline.imagery import Imagery
from ...pipeline.work import Work
from ..footprints import TableFootprints
from ..vectors import ID, Layer
from .cutting import BOUNDS

_USUAL_TERRACE = 100.0  # metres by which joined buildings may run past a cut at no extra cost


@dataclass(frozen=True)
class Part:
    """`footprints` and `scene` include the halo; `owned` are the rows that are the part's own."""

    footprints: TableFootprints
    scene: Scene
    owned: NDArray[np.int_]


def read_part(
    layer: Layer, copy: Path, core: Extent | None, imagery: Imagery, options: Options, work: Work
) -> Part:
    """`copy` is the sorted copy of the layer.

    Buildings that share walls all belong to the part that holds the first of them, so the window
    grows until it shows the whole of each such group.
    """
    window = core and _buffered(core, NEIGHBOURHOOD_METRES + _USUAL_TERRACE, imagery)
    while True:
        footprints, bounds = read_window(layer, copy, window)
        scene = Scene(footprints.read(imagery.crs, work), imagery, options, work)
        group_of = scene.layout.group_of
        if core is None or window is None:
            owned = np.arange(len(bounds))
            break
        inside = holds(core, middles_of(bounds))
        owned = np.flatnonzero(inside[_first_of_group(group_of)])
        involved = np.isin(group_of, group_of[inside & (group_of >= 0)])
        if not involved.any():
            break
        needed = _buffered(Extent.around(bounds[involved]), NEIGHBOURHOOD_METRES, imagery)
        if Extent.around([window, needed]) == window:
            break
        window = _buffered(Extent.around([window, needed]), NEIGHBOURHOOD_METRES, imagery)
    return Part(footprints, scene, owned)


def read_near(
    layer: Layer, copy: Path, places: NDArray[np.float64], imagery: Imagery
) -> TableFootprints:
    """The footprints in the neighbourhood of any of some (n, 2) places, which may be far apart."""
    side = NEIGHBOURHOOD_METRES / imagery.ground.metres_per_unit(*imagery.extent.centre)
    cells = np.unique(places[np.isfinite(places[:, 0])] // side, axis=0)
    windows: list[Extent | None]
    windows = [Extent.around([(cell - 1) * side, (cell + 2) * side]) for cell in cells]
    table = pa.concat_tables(
        read_window(layer, copy, window)[0].table for window in windows or [None]
    )
    return TableFootprints(layer, table.take(np.unique(table[ID], return_index=True)[1]))


def read_window(
    layer: Layer, copy: Path, window: Extent | None
) -> tuple[TableFootprints, NDArray[np.float64]]:
    """The features that touch a window, or those without a place, by id, and their bounds."""
    west, south, east, north = map(pc.field, BOUNDS)
    wanted = west.is_nan()
    if window is not None:
        across = (east >= window.west) & (west <= window.east)
        wanted = across & (north >= window.south) & (south <= window.north)
    table = pa.parquet.read_table(copy, filters=wanted, use_threads=False).sort_by(ID)
    bounds = np.column_stack([table[name] for name in BOUNDS])
    return TableFootprints(layer, table.drop_columns(list(BOUNDS))), bounds


def holds(core: Extent, points: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A point on a cut belongs to one side only."""
    return np.logical_and.reduce((points >= core[:2]) & (points < core[2:]), axis=1)


def _first_of_group(group_of: NDArray[np.int_]) -> NDArray[np.int_]:
    """For each row, the first row of its group; itself if it has none."""
    _, first, place = np.unique(group_of, return_index=True, return_inverse=True)
    return np.where(group_of >= 0, first[place], np.arange(len(group_of)))


def _buffered(area: Extent, metres: float, imagery: Imagery) -> Extent:
    """By at least `metres` wherever it lies on the imagery. It may be endless."""
    corners = np.reshape(area, (2, 2)).clip(imagery.extent[:2], imagery.extent[2:])
    units = metres / np.min([imagery.ground.metres_per_unit(*at) for at in corners], axis=0)
    return Extent.around([area[:2] - units, area[2:] + units])
