"""`roofpin.align` and `roofpin.align_to_file`."""

from pathlib import Path
from typing import Any

import geopandas
import pyarrow as pa
from rasterio.io import DatasetReader

from ..api import fields
from ..pipeline.align.options import Options
from ..pipeline.align.run import Alignment
from ..pipeline.align.summary import Summary, summarise
from ..pipeline.work import Work
from .footprints import FootprintsLike, TableFootprints, load_footprints
from .proposals import hand_on_dismissals
from .rasters import open_raster
from .results import as_frame, result_table, run_metadata
from .saving import check_destination, save
from .session import uses_dask, working
from .shapes import layer_type


def align(
    footprints: FootprintsLike,
    imagery: str | Path | DatasetReader,
    *,
    control: FootprintsLike | None = None,
    progress: bool = False,
    **options: Any,
) -> geopandas.GeoDataFrame:
    """Move each footprint onto its roof as the imagery shows it.

    Args:
        footprints: a path or URL, or a GeoDataFrame, which is not changed.
        imagery: a path or URL, or an open rasterio dataset.
        control: correctly placed roofs, given like the footprints.
        progress: show a progress bar.
        **options: `max_shift`, `min_shift`, `method`, `move`, `keep_walls` and `model`.

    Returns:
        The same rows in the same order and CRS, moved, with the `rp_` fields. Its
        `attrs["summary"]` sums the run up in a sentence.

    Raises:
        InputError: with one sentence that names the cause and the cure.
    """
    with working(progress) as work:
        source, table, summary = _align(footprints, imagery, control, Options(**options), work)
    result = as_frame(table, source.layer.crs)
    if isinstance(footprints, geopandas.GeoDataFrame):
        result = _onto(footprints, result)
    result.attrs["summary"] = summary.text
    return result


def align_to_file(
    footprints: str | Path,
    imagery: str | Path,
    output: str | Path,
    *,
    control: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    part_size: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Summary:
    """As `align`, but the result is written to `output`, whole or not at all.

    Args:
        workers: start a local Dask cluster of this many processes, with one thread each.
        scheduler: use the Dask cluster at this address, whose workers see the same paths.
        part_size: on Dask, the most buildings in one part of the work.
    """
    settings = Options(**options)
    with working(progress) as work:
        if uses_dask(workers, scheduler, part_size):
            from .cluster.run import align_on_cluster

            return align_on_cluster(
                footprints, imagery, output, control, settings, workers, scheduler, part_size, work
            )
        check_destination(output, footprints, imagery, control, settings.model)
        source, table, summary = _align(footprints, imagery, control, settings, work)
        work.stage("Writing", 0.95, 1)
        kind = layer_type(source.geometry_codes)
        metadata = run_metadata(source.layer, str(imagery), settings)
        save(output, table.to_reader(), source.layer.crs, kind, source.layer.key_field, metadata)
        hand_on_dismissals(source.layer, output)
    return summary


def _onto(given: geopandas.GeoDataFrame, result: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    """The user's own columns never went through Arrow, so they keep their types."""
    names = [str(label) for label in given.columns]
    kept = fields.own_columns(names)
    renamed = {given.columns[index]: new for index, new in kept.items() if new != names[index]}
    own = given.iloc[:, list(kept)].rename(columns=renamed)
    own[given.geometry.name] = result.geometry.array
    return own.assign(**{name: result[name].array for name in fields.NAMES})


def _align(
    footprints: FootprintsLike,
    imagery: str | Path | DatasetReader,
    control: FootprintsLike | None,
    options: Options,
    work: Work,
) -> tuple[TableFootprints, pa.Table, Summary]:
    """The footprints as they were read, the result, and its summary."""
    reading = work.stage("Reading footprints", 0, 0.05)
    with open_raster(imagery) as pixels:
        source = load_footprints(footprints)
        for notice in fields.renaming_notices(source.table.column_names):
            work.reporter.warn(notice)
        controls = None if control is None else load_footprints(control)
        alignment = Alignment(source, pixels, options, reading)
        result = alignment.run(controls, work.stage("Aligning", 0.05, 0.95))
    summary = summarise(result.solution, options)
    if summary.warning:
        work.reporter.warn(summary.warning)
    return source, result_table(source, result), summary
