"""`roofpin.locate` and `roofpin.locate_to_file`."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pyarrow as pa
from pyproj import CRS
from rasterio.io import DatasetReader

from ..api import fields
from ..api.errors import InputError
from ..api.locate import Point, Segmenter
from ..pipeline.extent import Extent
from ..pipeline.locate import run
from ..pipeline.locate.finder import Finder
from ..pipeline.locate.masks import burn_mask
from ..pipeline.locate.models import models_for
from .footprints import FootprintsLike, load_footprints
from .masks import check_mask, staged_mask
from .rasters import open_raster
from .results import ARROW_TYPES, as_frame
from .saving import check_destination, save
from .session import working

Clicks = str | Point | Sequence[Point]


def locate(
    photo: str | Path, clicks: Clicks, imagery: str | Path | DatasetReader, **options: Any
) -> geopandas.GeoDataFrame:
    """Outline, on the imagery, the objects under some clicks in a drone or street photo.

    Args:
        clicks: (x, y) pairs, or "x,y;x,y", in pixels of the upright photo.
        imagery: a path or URL, or an open rasterio dataset.
        **options: `extent` (west, south, east, north in the imagery's CRS), `view`, `method`,
            `checkpoint`, `segmenter`, `sam_checkpoint`, `candidates`, `footprints` (a path or a
            GeoDataFrame), `id_field` and `progress`.

    Returns:
        A row for each candidate of each click, in the imagery's CRS. Candidates are given
        whatever the verdict, so filter on `rp_verdict`.

    Raises:
        InputError: with one sentence that names the cause and the cure.
    """
    return as_frame(*_locate(photo, clicks, imagery, **options))


def locate_to_file(
    photo: str | Path,
    clicks: Clicks,
    imagery: str | Path,
    output: str | Path,
    *,
    output_mask: str | Path | None = None,
    **options: Any,
) -> geopandas.GeoDataFrame:
    """As `locate`, but the result is also written to `output`, whole or not at all.

    `output_mask` is a GeoTIFF, with each click's number inside its first outline.
    """
    check_destination(output, photo, imagery, options.get("footprints"))
    if output_mask:
        check_mask(Path(output_mask), photo, imagery)
    table, crs = _locate(photo, clicks, imagery, **options)
    found = as_frame(table, crs)
    best = found[found["rp_rank"] == 1].set_index("rp_click").geometry
    with contextlib.ExitStack() as writing:  # both are whole before either replaces anything
        if output_mask and len(best):
            with working(progress=False) as work, open_raster(imagery) as pixels:
                mask = burn_mask(best.to_wkb().to_dict(), Extent(*best.total_bounds), pixels, work)
            writing.enter_context(staged_mask(Path(output_mask), mask, crs))
        save(output, table.to_reader(), crs, "Polygon")
    return found


def _locate(
    photo: str | Path,
    clicks: Clicks,
    imagery: str | Path | DatasetReader,
    *,
    extent: Sequence[float] | None = None,
    view: str = run.AUTO,
    method: str = run.AUTO,
    checkpoint: str | Path = "",
    segmenter: str = Segmenter.SAM2.value,
    sam_checkpoint: str | Path = "",
    candidates: int = run.CANDIDATES,
    footprints: FootprintsLike | None = None,
    id_field: str = "",
    progress: bool = False,
) -> tuple[pa.Table, CRS]:
    points = _points(clicks)
    if not 1 <= candidates <= run.MOST_CANDIDATES:
        raise InputError(f"Ask for 1 to {run.MOST_CANDIDATES} candidates for each click.")
    with working(progress) as work, open_raster(imagery) as pixels:
        register = None if footprints is None else load_footprints(footprints, id_field)
        info = run.open_clicked_photo(str(photo), view, points, work)
        models = models_for(
            info.view, method, str(checkpoint), Segmenter(segmenter), str(sam_checkpoint)
        )
        area = run.default_area(info, pixels, work) if extent is None else Extent.around(extent)
        finder = Finder(info, pixels, area, models, register)
        rows = run.locate_clicks(finder, points, candidates, work)
    types = {name: ARROW_TYPES[kind] for name, kind in run.FIELD_TYPES.items()}
    types[fields.SOURCE_ID] = pa.int64() if register is None else register.source_ids.type
    table = pa.Table.from_pylist(
        [{**values, "geometry": candidate.outline.wkb} for candidate, values in rows],
        pa.schema({**types, "geometry": pa.binary()}),
    )
    return table, pixels.crs


def _points(clicks: Clicks) -> list[Point]:
    if isinstance(clicks, str):
        return run.parse_clicks(clicks)
    try:
        points = [(x, y) for x, y in np.array(clicks, float, ndmin=2).tolist()]
    except (TypeError, ValueError):
        raise InputError("Give the clicks in pixels as pairs, such as [(410, 275)].") from None
    return points
