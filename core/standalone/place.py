"""`roofpin.place_photos` and `roofpin.place_photos_to_file`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas
import pyarrow as pa
import shapely
from pyproj import CRS
from rasterio.io import DatasetReader

from ..api import fields
from ..api.errors import InputError
from ..api.locate import Models, Segmenter
from ..api.models import user_cache
from ..pipeline.extent import Extent
from ..pipeline.locate.folders import find_photos
from ..pipeline.locate.survey import (
    LINK_FIELD_TYPES,
    PHOTO_FIELD_TYPES,
    PhotoSurvey,
    place_and_link,
)
from .footprints import FootprintsLike, load_footprints
from .rasters import open_raster
from .results import ARROW_TYPES, as_frame
from .saving import check_destination, refuse_one_destination, save
from .session import working


def place_photos(
    folder: str | Path, imagery: str | Path | DatasetReader, **options: Any
) -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame]:
    """Place the drone photos of a folder and its subfolders, and list the buildings in each.

    Args:
        imagery: a path or URL, or an open rasterio dataset.
        **options: `footprints` (a path or a GeoDataFrame), `id_field`, `extent` (where to search
            for photos without a position), `cache` (the folder that lets an interrupted run go
            on) and `progress`.

    Returns:
        A row for each photo, with its ground, and a row for each footprint in each photo. Both
        are in the imagery's CRS.

    Raises:
        InputError: with one sentence that names the cause and the cure. A photo that fails is
            only a warning, and a row with `rp_problem`.
    """
    photos, links, crs = _place(folder, imagery, **options)
    return as_frame(photos, crs), as_frame(links, crs)


def place_photos_to_file(
    folder: str | Path,
    imagery: str | Path,
    output: str | Path,
    *,
    output_links: str | Path | None = None,
    **options: Any,
) -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame]:
    """As `place_photos`, but the photos are also written to `output`, and the buildings in them
    to `output_links`. Each is written whole or not at all."""
    inputs = imagery, options.get("footprints")
    check_destination(output, *inputs)
    if output_links:
        if options.get("footprints") is None:
            raise InputError("Links tie photos to footprints; name a layer of those too.")
        check_destination(output_links, *inputs)
        refuse_one_destination(output, output_links)
    photos, links, crs = _place(folder, imagery, **options)
    save(output, photos.to_reader(), crs, "Polygon")
    if output_links:
        save(output_links, links.to_reader(), crs, "Point")
    return as_frame(photos, crs), as_frame(links, crs)


def _place(
    folder: str | Path,
    imagery: str | Path | DatasetReader,
    *,
    footprints: FootprintsLike | None = None,
    id_field: str = "",
    extent: Sequence[float] | None = None,
    cache: str | Path | None = None,
    progress: bool = False,
) -> tuple[pa.Table, pa.Table, CRS]:
    journal = Path(cache or user_cache() / "roofpin" / "placements")
    with working(progress) as work, open_raster(imagery) as pixels:
        register = None if footprints is None else load_footprints(footprints, id_field)
        area = pixels.extent if extent is None else Extent.around(extent)
        survey = PhotoSurvey(pixels, area, Models(segmenter=Segmenter.NONE), journal)
        placed, links = place_and_link(survey, find_photos([Path(folder)], work), register, work)
    grounds = [
        {**one.field_values(), "geometry": one.placing.placement and one.placing.placement.ground}
        for one in placed
    ]
    points = [{**values, "geometry": shapely.Point(place).wkb} for values, place in links]
    source_id = {fields.SOURCE_ID: pa.int64() if register is None else register.source_ids.type}
    return (
        _table(grounds, PHOTO_FIELD_TYPES, {}),
        _table(points, LINK_FIELD_TYPES, source_id),
        pixels.crs,
    )


def _table(
    rows: list[dict[str, object]], types: dict[str, type], more: dict[str, pa.DataType]
) -> pa.Table:
    columns = {name: ARROW_TYPES[kind] for name, kind in types.items()}
    return pa.Table.from_pylist(rows, pa.schema({**columns, **more, "geometry": pa.binary()}))
