"""Layers in files, read as Arrow so that their attributes pass through untouched."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.dataset
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from ..api import fields
from ..api.errors import InputError
from ..pipeline.layer_files import damaged, features_held, refuse_short
from . import ogr
from .locations import public_name, split_layer_name, without_address

# Every batch has these two columns after the layer's own.
ID, GEOMETRY = "roofpin:id", "roofpin:geometry"
_BATCH = 100_000  # features
_PARQUET_SUFFIXES = (".parquet", ".geoparquet")


@dataclass(frozen=True)
class Layer:
    """What is known of a layer without reading it. It can be sent to another process.

    Attributes:
        source: a path or URL; empty for a GeoDataFrame.
        table: its name in a source that can hold several layers.
        count: of features; -1 where the format does not tell.
        key_field: the field that is its integer primary key, if it has one.
        metadata: the layer's own metadata items.
        driver: GDAL's, where that reads it.
    """

    name: str
    source: str
    table: str
    crs: CRS
    count: int
    key_field: str | None
    metadata: dict[str, str]
    driver: str = ""

    def batches(self) -> Iterator[pa.Table]:
        """The layer's fields, the feature id as ID, and the geometry as WKB in GEOMETRY."""
        read: Callable[[Layer], Iterator[pa.Table]]
        read, seen = _parquet_batches if _is_parquet(self.source) else _ogr_batches, 0
        try:
            for batch in read(self):
                seen += len(batch)
                yield batch
        except (DataSourceError, DataLayerError, OSError, pa.ArrowInvalid) as error:
            raise damaged(self.name, str(error)) from without_address(error, self.source)
        refuse_short(self.name, self.driver, seen, self.count)


def open_layer(location: str | Path) -> Layer:
    source, table = split_layer_name(location)
    name = table or public_name(source)
    if Path(source).exists():
        source = str(Path(source).resolve())
    elif not ("://" in source or source.startswith("/vsi")):
        raise InputError(f"{name} does not exist; check its path.")
    try:
        return (
            _open_parquet(name, source) if _is_parquet(source) else _open_ogr(name, source, table)
        )
    except (DataSourceError, DataLayerError, OSError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{name} cannot be opened as a vector layer; check its address and its format."
        ) from without_address(error, source)


def frame_as_table(frame: geopandas.GeoDataFrame, *columns: str) -> tuple[Layer, pa.Table]:
    """The shapes, an earlier run's fields, and `columns`. A feature's id is its row."""
    name = "The GeoDataFrame"
    layer = Layer(name, "", "", _crs_of(name, frame.crs), len(frame), None, {})
    wanted = [column for column in (*fields.NAMES, *columns) if column in frame]
    own = {column: pa.array(frame[column]) for column in wanted}
    wkb = pa.array(frame.geometry.to_wkb(), pa.binary())
    return layer, pa.table({**own, ID: np.arange(len(frame)), GEOMETRY: wkb})


def _crs_of(name: str, definition: object) -> CRS:
    if not definition:
        raise InputError(f"{name} has no CRS; set one, for instance with ogr2ogr -a_srs.")
    return CRS.from_user_input(definition)


def _open_ogr(name: str, source: str, table: str) -> Layer:
    table = ogr.layer_in(source, table, name)
    info = ogr.describe(source, table, name)
    count = features_held(Path(source), info["driver"], info["features"])
    key, metadata = info["fid_column"] or None, info["layer_metadata"] or {}
    return Layer(
        name, source, table, _crs_of(name, info["crs"]), count, key, metadata, info["driver"]
    )


def _ogr_batches(layer: Layer) -> Iterator[pa.Table]:
    for batch in ogr.batches(layer.source, layer.table, _BATCH):
        ids, wkb = batch.column(0), batch.column(batch.num_columns - 1)
        own = pa.table(batch).select(range(1, batch.num_columns - 1))
        if layer.key_field and layer.key_field not in own.column_names:
            own = own.add_column(0, layer.key_field, ids)
        yield _with_id_and_geometry(own, ids, wkb)


def _is_parquet(source: str) -> bool:
    path = Path(source)
    return path.suffix.lower() in _PARQUET_SUFFIXES or (
        path.is_dir() and any(path.glob("*.parquet"))
    )


def _geometry_column(dataset: pyarrow.dataset.Dataset, name: str) -> tuple[str, dict]:
    """Its name, and what the GeoParquet metadata says of it."""
    stored = (dataset.schema.metadata or {}).get(b"geo")
    if stored is None:
        raise InputError(f"{name} is Parquet without a geometry; save it as GeoParquet.")
    geo = json.loads(stored)
    return geo["primary_column"], geo["columns"][geo["primary_column"]]


def _open_parquet(name: str, source: str) -> Layer:
    dataset = pyarrow.dataset.dataset(source)
    crs = _crs_of(name, _geometry_column(dataset, name)[1].get("crs", "OGC:CRS84"))
    return Layer(name, source, "", crs, dataset.count_rows(), None, {})


def _parquet_batches(layer: Layer) -> Iterator[pa.Table]:
    dataset, first = pyarrow.dataset.dataset(layer.source), 0
    column, facts = _geometry_column(dataset, layer.name)
    # A column of bounding boxes is an index, which moving the buildings would outdate.
    index = {path[0] for path in facts.get("covering", {}).get("bbox", {}).values()}
    for batch in dataset.to_batches(batch_size=_BATCH, batch_readahead=1, fragment_readahead=1):
        wkb = batch.column(column)
        if facts["encoding"] != "WKB":
            kind = {"ARROW:extension:name": f"geoarrow.{facts['encoding']}"}
            native = pa.table([wkb], pa.schema([pa.field(column, wkb.type, metadata=kind)]))
            wkb = pa.array(geopandas.GeoDataFrame.from_arrow(native).geometry.to_wkb())
        own = pa.table(batch).drop_columns([column, *index])
        yield _with_id_and_geometry(own, pa.array(np.arange(first, first + len(batch))), wkb)
        first += len(batch)


def _with_id_and_geometry(own: pa.Table, ids: pa.Array, wkb: pa.Array) -> pa.Table:
    added = [pa.field(ID, pa.int64()), pa.field(GEOMETRY, pa.binary())]
    return pa.table([*own.columns, ids, wkb.cast(pa.binary())], pa.schema([*own.schema, *added]))
