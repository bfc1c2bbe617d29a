"""`roofpin.find_missing` and `roofpin.find_missing_to_file`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np
import pyarrow as pa
from pyproj import CRS
from rasterio.io import DatasetReader

from ..api.errors import InputError
from ..pipeline.extent import Extent
from ..pipeline.missing.known import NO_FOOTPRINTS
from ..pipeline.missing.mosaic import RoofMosaic
from ..pipeline.missing.search import RoofSearch
from ..pipeline.work import Work
from .footprints import FootprintsLike, TableFootprints, load_footprints
from .masks import check_mask
from .proposals import dismissed_for, proposal_table, staged_map
from .rasters import open_raster
from .results import as_frame
from .saving import check_destination, save
from .session import uses_dask, working
from .vectors import open_layer


def find_missing(
    footprints: FootprintsLike | None,
    imagery: str | Path | DatasetReader,
    *,
    extent: Sequence[float] | None = None,
    progress: bool = False,
) -> geopandas.GeoDataFrame:
    """Propose an outline for each roof in the imagery that has no footprint.

    Args:
        footprints: a result of Align, or any that sit on their roofs: a path or URL, a
            GeoDataFrame, or None. For a file, what was dismissed in Review is left out.
        imagery: a path or URL, or an open rasterio dataset.
        extent: west, south, east and north in the imagery's CRS; by default, all of it.
        progress: show a progress bar.

    Returns:
        Only the proposals, likeliest first, with `rp_conf`. They are in the footprints' CRS, or
        else in the imagery's.

    Raises:
        InputError: with one sentence that names the cause and the cure.
    """
    with working(progress) as work:
        found = _find(footprints, imagery, _area(extent), False, work)
    return as_frame(found.table, found.crs)


def find_missing_to_file(
    footprints: str | Path | None,
    imagery: str | Path,
    output: str | Path,
    *,
    extent: Sequence[float] | None = None,
    output_map: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    part_size: int | None = None,
    progress: bool = False,
) -> int:
    """As `find_missing`, but the proposals go to `output`, whole or not at all, and are counted.

    Args:
        output_map: a GeoTIFF for the chance of roof, in percent.
        workers: start a local Dask cluster of this many processes, with one thread each.
        scheduler: use the Dask cluster at this address, whose workers see the same paths.
        part_size: on Dask, the most tiles in one part of the work.
    """
    area = _area(extent)
    if output_map:
        check_mask(Path(output_map), footprints or imagery, imagery, "roof map")
    with working(progress) as work:
        if uses_dask(workers, scheduler, part_size):
            from .cluster.find import find_on_cluster

            cluster = workers, scheduler, part_size
            return find_on_cluster(footprints, imagery, output, area, output_map, *cluster, work)
        check_destination(output, footprints, imagery)
        found = _find(footprints, imagery, area, bool(output_map), work)
        with staged_map(output_map, found.mosaic, found.imagery_crs):
            save(output, found.table.to_reader(), found.crs, "Polygon")
    return len(found.table)


class _Found(NamedTuple):
    table: pa.Table
    crs: CRS
    mosaic: RoofMosaic | None
    imagery_crs: CRS


def _area(extent: Sequence[float] | None) -> Extent | None:
    if extent is None:
        return None
    if len(extent) != len(Extent._fields) or not np.isfinite(extent).all():
        raise InputError("The extent must be four numbers: west, south, east and north.")
    return Extent.around(extent)


def _find(
    footprints: FootprintsLike | None,
    imagery: str | Path | DatasetReader,
    extent: Extent | None,
    wants_map: bool,
    work: Work,
) -> _Found:
    reading = work.stage("Reading footprints", 0, 0.02)
    with open_raster(imagery) as pixels:
        layer, mapped = None, NO_FOOTPRINTS
        if isinstance(footprints, geopandas.GeoDataFrame):
            source = load_footprints(footprints)
            layer, mapped = source.layer, source.read(pixels.crs, reading)
        elif footprints is not None:
            layer = open_layer(footprints)
            if batches := list(layer.batches()):
                mapped = TableFootprints(layer, pa.concat_tables(batches)).read(pixels.crs, reading)
        name, crs = (layer.name, layer.crs) if layer else ("", pixels.crs)
        search = RoofSearch(mapped, name, pixels, reading, extent, dismissed_for(layer, pixels.crs))
        mosaic = RoofMosaic(search.grid) if wants_map else None
        roofs = search.run(work.stage("Searching", 0.02, 1), mosaic)
    return _Found(proposal_table(roofs, pixels.crs, crs), crs, mosaic, pixels.crs)
