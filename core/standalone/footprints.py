"""An Arrow table as the pipeline's source of footprints."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import geopandas
import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from ..api import fields
from ..api.align import Shapes
from ..api.errors import InputError
from ..pipeline.align.run import no_features
from ..pipeline.extent import Extent
from ..pipeline.reading import Reading
from ..pipeline.work import Work
from .history import numbers_in, status_codes, with_edits_noticed
from .shapes import ShapeArray, codes_of, parsed, reprojected, transformer
from .vectors import GEOMETRY, ID, Layer, frame_as_table, open_layer

FootprintsLike: TypeAlias = str | Path | geopandas.GeoDataFrame


class TableFootprints:
    """Some or all features of a layer, in memory. `id_field` names them in place of their key."""

    is_selection = False

    def __init__(self, layer: Layer, table: pa.Table, id_field: str = "") -> None:
        self.layer, self.name = layer, layer.name
        self.is_result = fields.is_result(table.column_names)
        self.table = with_edits_noticed(table, layer.crs) if self.is_result else table
        if id_field and id_field.lower() not in map(str.lower, table.column_names):
            raise InputError(f"{self.name} has no field {id_field}; choose one of its fields.")
        self.source_ids = self._column(id_field or (fields.SOURCE_ID if self.is_result else ID))
        self._ids = table[ID].to_numpy()

    @functools.cached_property
    def geometries(self) -> ShapeArray:
        """(n,) in the layer's own CRS; None where there is none."""
        return parsed(self.table[GEOMETRY].to_numpy())

    @property
    def geometry_codes(self) -> set[int]:
        """The types that are present, as ISO numbers them."""
        return set(codes_of(self.table[GEOMETRY].to_numpy()).tolist()) - {0}

    def bounds_in(self, crs: CRS) -> NDArray[np.float64]:
        """(n, 4); not finite without a geometry, or without a place in that CRS."""
        return shapely.bounds(reprojected(self.geometries, self.layer.crs, crs))

    def read(self, crs: CRS, work: Work) -> Reading:
        return self._read(np.arange(len(self.table)), crs)

    def read_within(self, areas: Sequence[Extent], crs: CRS, work: Work) -> Reading:
        to_own = transformer(crs, self.layer.crs)
        boxes = [shapely.box(*to_own.transform_bounds(*area)) for area in areas]
        return self._read(np.unique(self._tree.query(boxes)[1]), crs)

    def source_id_of(self, feature_id: int) -> object:
        return self.source_ids[int(np.argmax(self._ids == feature_id))].as_py()

    @functools.cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.geometries)

    def _column(self, name: str) -> pa.ChunkedArray:
        return self.table[[own.lower() for own in self.table.column_names].index(name.lower())]

    def _read(self, rows: NDArray[np.int_], crs: CRS) -> Reading:
        projected = reprojected(self.geometries[rows], self.layer.crs, crs)
        unprojectable = np.isinf(shapely.bounds(projected)).any(axis=1)
        wkb = shapely.to_wkb(projected)
        wkb[unprojectable] = None
        shapes = Shapes.of([shape or b"" for shape in wkb.tolist()])
        reading = Reading.unaligned(self._ids[rows], shapes, unprojectable)
        if self.is_result:
            table = self.table.take(rows)
            reading.offsets[:] = numbers_in(table, fields.DX, fields.DY)
            reading.confidence[:] = numbers_in(table, fields.CONFIDENCE)[:, 0]
            reading.status[:] = status_codes(table)
        return reading


def load_footprints(source: FootprintsLike, id_field: str = "") -> TableFootprints:
    """All of a layer. A GeoDataFrame's features are named by its index."""
    if isinstance(source, geopandas.GeoDataFrame):
        footprints = TableFootprints(*frame_as_table(source, id_field), id_field)
        if not (id_field or footprints.is_result):
            index = source.index if source.index.nlevels == 1 else source.index.map(str)
            footprints.source_ids = pa.chunked_array([pa.array(index)])
        return footprints
    layer = open_layer(source)
    if not (batches := list(layer.batches())):
        raise no_features(layer.name)
    return TableFootprints(layer, pa.concat_tables(batches), id_field)
