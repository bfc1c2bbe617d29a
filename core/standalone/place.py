"""`roofpin.place_photos`."""

from collections.abc import Sequence
from pathlib import Path

import geopandas
import pyarrow as pa
import shapely
from rasterio.io import DatasetReader

from ..api import fields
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
from .session import working


def place_photos(
    folder: str | Path,
    imagery: str | Path | DatasetReader,
    *,
    footprints: FootprintsLike | None = None,
    id_field: str = "",
    extent: Sequence[float] | None = None,
    cache: str | Path | None = None,
    progress: bool = False,
) -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame]:
    """Place the drone photos of a folder and its subfolders, and list the buildings in each.

    Args:
        imagery: a path or URL, or an open rasterio dataset.
        footprints: a path or a GeoDataFrame, whose `id_field` or primary key names them.
        extent: where to search for photos without a position; by default, all of the imagery.
        cache: the folder that lets an interrupted run go on; by default, in the user's cache.

    Returns:
        A row for each photo, with its ground, and a row for each footprint in each photo. Both
        are in the imagery's CRS.

    Raises:
        InputError: with one sentence that names the cause and the cure. A photo that fails is
            only a warning, and a row with `rp_problem`.
    """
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
        as_frame(_table(grounds, PHOTO_FIELD_TYPES, {}), pixels.crs),
        as_frame(_table(points, LINK_FIELD_TYPES, source_id), pixels.crs),
    )


def _table(
    rows: list[dict[str, object]], types: dict[str, type], more: dict[str, pa.DataType]
) -> pa.Table:
    columns = {name: ARROW_TYPES[kind] for name, kind in types.items()}
    return pa.Table.from_pylist(rows, pa.schema({**columns, **more, "geometry": pa.binary()}))
