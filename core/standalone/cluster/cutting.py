"""The first task of a run: one pass over the layer, which sorts it by place and cuts it in parts.

Few formats can be read quickly by area, and every part would otherwise scan the whole layer.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from ...api.align import LARGEST_MAX_SHIFT
from ...api.bounds import middles_of, reach_into
from ...api.files import staged
from ...pipeline.align.options import Options
from ...pipeline.align.run import no_features, no_overlap, no_polygons
from ...pipeline.align.scene import Scene
from ...pipeline.extent import Extent
from ...pipeline.imagery import Imagery
from ...pipeline.work import Work
from ..footprints import TableFootprints
from ..shapes import layer_type
from ..vectors import Layer

# Each feature's bounds in the imagery's CRS, as columns of the sorted copy; NaN if it has none.
BOUNDS = tuple(f"roofpin:{side}" for side in Extent._fields)
_ROW_GROUP = 4096  # features: the least that a part reads of the sorted copy
_SAMPLES_PER_PART = 200  # of the places that the cuts are chosen from
_PROBED_BUILDINGS = 2000
_EVERYWHERE = Extent(-math.inf, -math.inf, math.inf, math.inf)


class Cuts(NamedTuple):
    """`cores` tile the whole plane. A last one of None stands for the features without a place."""

    cores: list[tuple[float, float, float, float] | None]
    geometry_type: str


def sort_and_cut(
    layer: Layer, imagery: Imagery, options: Options, part_size: int, copy: Path, work: Work
) -> Cuts:
    """Writes the sorted `copy` as Parquet, and refuses what no part could align."""
    stride = max(part_size // _SAMPLES_PER_PART, 1)
    generator, samples, kinds = np.random.default_rng(0), [], set()
    placeless = probed = False
    for footprints, bounds in sorting(layer, imagery, copy):
        placed = np.isfinite(bounds[:, 0])
        samples.append(middles_of(bounds[placed & (generator.random(len(bounds)) < 1 / stride)]))
        placeless |= not placed.all()
        kinds |= footprints.geometry_codes
        probed = probed or _probe(footprints, bounds, imagery, options, work)
    if not probed:
        raise no_overlap(layer.name, imagery.name) if kinds else no_polygons(layer.name)
    cores = cut_by_place(np.concatenate(samples), part_size / stride, imagery)
    return Cuts([*cores, *[None] * placeless], layer_type(kinds))


def sorting(
    layer: Layer, imagery: Imagery, copy: Path
) -> Iterator[tuple[TableFootprints, NDArray[np.float64]]]:
    """Each batch of the layer with its `bounds_on` the imagery, on its way into the `copy`."""
    with staged(copy, (pa.ArrowException,)) as draft, contextlib.ExitStack() as stack:
        writer = None
        for batch in layer.batches():
            footprints = TableFootprints(layer, batch)
            bounds = bounds_on(imagery, footprints)
            table = pa.table([*batch.columns, *bounds.T], _with_bounds(batch.schema))
            writer = writer or stack.enter_context(pa.parquet.ParquetWriter(draft, table.schema))
            writer.write_table(table.take(_by_place(middles_of(bounds))), _ROW_GROUP)
            yield footprints, bounds
        if writer is None:
            raise no_features(layer.name)


def cut_by_place(points: NDArray[np.float64], most: float, imagery: Imagery) -> list[Extent]:
    """Compact cores that tile the whole plane, each with at most `most` of these (n, 2) points."""
    scale = imagery.ground.metres_per_unit(*imagery.extent.centre)
    return list(_halves(_EVERYWHERE, points, most, scale))


def bounds_on(imagery: Imagery, footprints: TableFootprints) -> NDArray[np.float64]:
    """(n, 4) in the imagery's CRS; NaN for those that have no place there."""
    bounds = footprints.bounds_in(imagery.crs)
    bounds[~np.isfinite(bounds).all(axis=1)] = np.nan
    bounds[:, ::2] += imagery.turns_to(bounds[:, :1])
    return bounds


def _with_bounds(schema: pa.Schema) -> pa.Schema:
    return pa.schema([*schema, *(pa.field(name, pa.float64()) for name in BOUNDS)])


def _by_place(points: NDArray[np.float64]) -> NDArray[np.int_]:
    """An order in which each row group covers a compact area: by strips, then along each."""
    strips = math.ceil(math.sqrt(len(points) / _ROW_GROUP))
    strip = np.argsort(np.argsort(points[:, 1])) * strips // len(points)
    return np.lexsort([points[:, 0], strip])


def _probe(
    footprints: TableFootprints,
    bounds: NDArray[np.float64],
    imagery: Imagery,
    options: Options,
    work: Work,
) -> bool:
    """Whether any of these buildings lie on the imagery. Raises if it is too coarse for them."""
    reach = imagery.extent.buffered(
        LARGEST_MAX_SHIFT / imagery.ground.metres_per_unit(*imagery.extent.centre)
    )
    rows = np.flatnonzero(reach_into(bounds, reach))
    if not len(rows):
        return False
    some = footprints.table.take(rows[:: math.ceil(len(rows) / _PROBED_BUILDINGS)])
    reading = TableFootprints(footprints.layer, some).read(imagery.crs, work)
    scene = Scene(reading, imagery, replace(options, keep_walls=False), work)
    if not len(scene.layout.groups):
        return False
    scene.refuse_coarse_imagery()
    return True


def _halves(
    core: Extent, points: NDArray[np.float64], most: float, scale: NDArray[np.float64]
) -> Iterator[Extent]:
    """Halve `core` across its points' longer side until each piece has at most `most` of them."""
    if len(points) > most:
        axis = (np.ptp(points, axis=0) * scale).argmax()
        middle = float(np.median(points[:, axis]))
        before = points[:, axis] < middle
        if before.any():
            low, high = Extent._fields[axis], Extent._fields[axis + 2]
            yield from _halves(core._replace(**{high: middle}), points[before], most, scale)
            yield from _halves(core._replace(**{low: middle}), points[~before], most, scale)
            return
    yield core
