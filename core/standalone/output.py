"""Writing a layer without QGIS, with the guarantees that the plugin gives."""

import contextlib
import functools
import json
import logging
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyogrio.errors
import pyproj

from ..api.output.crs import OutputCrs, Point, same_place
from ..api.output.formats import FLATGEOBUF, GEOPACKAGE, GEOPARQUET
from ..api.output.inputs import InputFile
from ..api.output.layer_file import LayerFile, Tally
from .fitted_batches import FittedBatches, count_shapes

_log = logging.getLogger("roofpin")
_FAILURES = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, pa.ArrowException)


def check_output(path: Path, layer: str | None, inputs: Sequence[str | Path | InputFile]) -> None:
    """Refuse, before any work, what `write_layer` must not or cannot write.

    Only an `InputFile` with its table lets the output replace another layer of the same GeoPackage.
    """
    files = [
        source if isinstance(source, InputFile) else InputFile(Path(source).name, Path(source))
        for source in inputs
    ]
    LayerFile(path, layer).check(files)


def write_layer(
    path: Path,
    layer: str | None,
    features: pa.RecordBatchReader,
    *,
    geometry_name: str,
    geometry_type: str,
    crs: str,
    key_field: str | None,
    metadata: dict[str, str],
) -> None:
    """Write one layer, in the format that `path`'s suffix names, whole or not at all.

    What the format could not hold as it was is logged as a warning to the logger "roofpin".

    Args:
        geometry_name: the column that holds WKB.
        geometry_type: as pyogrio names it, and wide enough for every feature.
        crs: WKT.
        key_field: a column of unique integers, which a GeoPackage takes as its primary key.
        metadata: kept with the layer by a GeoPackage and by GeoParquet.
    """
    file, reference = LayerFile(path, layer), pyproj.CRS(crs)
    spelling = _spelling(reference)
    batches = FittedBatches(features, file, geometry_name, geometry_type.startswith("Multi"))
    with file.drafted(_FAILURES) as draft:
        if file.format is GEOPARQUET:
            _write_parquet(draft, batches, reference, metadata)
        else:
            _write_with_gdal(draft, file, batches, geometry_type, spelling, key_field, metadata)
        has_crs = functools.partial(_has_crs, reference, batches.point)
        file.publish(draft, batches.tally, _read_back, has_crs, spelling)
    for note in batches.notes():
        _log.warning(note)


def _spelling(crs: pyproj.CRS) -> OutputCrs:
    try:
        wkt1 = crs.to_wkt("WKT1_GDAL")
    except pyproj.exceptions.CRSError:
        wkt1 = ""
    if code := crs.to_authority(min_confidence=70):  # an equivalent, whatever its name
        coded = pyproj.CRS.from_authority(*code)
        if coded.equals(crs, ignore_axis_order=True):
            return OutputCrs(coded.to_wkt(), wkt1, True)
    return OutputCrs(crs.to_wkt(), wkt1, False)


def _write_with_gdal(
    draft: Path,
    file: LayerFile,
    batches: FittedBatches,
    geometry_type: str,
    crs: OutputCrs,
    key_field: str | None,
    metadata: dict[str, str],
) -> None:
    source: Iterable[pa.RecordBatch] = batches
    if file.format is FLATGEOBUF:  # which must be told first whether every feature has a shape
        source = _spooled(batches, draft.with_suffix(".arrows"))
    all_have_shapes = batches.tally.shapes == batches.tally.features
    with _own_errors(source) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's; the notes say what matters
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(batches.schema, stream),
            draft,
            layer=file.table,
            driver=file.format.driver,
            geometry_name=batches.geometry_name,
            geometry_type=geometry_type,
            crs=crs.for_gdal,
            layer_metadata=metadata if file.format is GEOPACKAGE else None,
            layer_options=file.options(batches.names, key_field, all_have_shapes),
        )


def _spooled(batches: FittedBatches, path: Path) -> Iterator[pa.RecordBatch]:
    """Runs through the batches now, and gives them again from disk."""
    with pa.ipc.new_stream(str(path), batches.schema) as spool:
        for batch in batches:
            spool.write_batch(batch)

    def again() -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(path)) as stream:
            yield from pa.ipc.open_stream(stream)
        path.unlink()

    return again()


@contextlib.contextmanager
def _own_errors(batches: Iterable[pa.RecordBatch]) -> Iterator[Iterator[pa.RecordBatch]]:
    """pyogrio would replace an error in making the batches, or Ctrl+C, by one of its own."""
    raised: list[BaseException] = []

    def stream() -> Generator[pa.RecordBatch, None, None]:
        try:
            yield from batches
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            raised.append(error)

    try:
        with contextlib.closing(stream()) as watched:
            yield watched
    finally:
        if raised:
            raise raised[0]


def _write_parquet(
    draft: Path, batches: FittedBatches, crs: pyproj.CRS, metadata: dict[str, str]
) -> None:
    column = {"encoding": "WKB", "geometry_types": [], "crs": crs.to_json_dict()}
    name = batches.geometry_name
    geo = {"version": "1.0.0", "primary_column": name, "columns": {name: column}}
    schema = batches.schema.with_metadata({**metadata, "geo": json.dumps(geo)})
    with pq.ParquetWriter(draft, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _read_back(draft: Path) -> Tally:
    features = shapes = 0
    for wkb in _geometries(draft):
        features += len(wkb)
        shapes += count_shapes(wkb)
    return Tally(features, shapes)


def _geometries(draft: Path) -> Iterator[pa.Array]:
    if draft.suffix == GEOPARQUET.suffixes[0]:
        with pq.ParquetFile(draft) as file:
            name = _geo_metadata(draft)["primary_column"]
            yield from (batch[name] for batch in file.iter_batches(columns=[name]))
        return
    with pyogrio.open_arrow(draft, columns=[], use_pyarrow=True) as (_, reader):
        yield from (batch.column(batch.num_columns - 1) for batch in reader)


def _geo_metadata(draft: Path) -> dict[str, Any]:
    return json.loads(pq.read_schema(draft).metadata[b"geo"])


def _has_crs(expected: pyproj.CRS, point: Point | None, draft: Path) -> bool:
    if draft.suffix == GEOPARQUET.suffixes[0]:
        [column] = _geo_metadata(draft)["columns"].values()
        stored = column["crs"]
    elif (stored := pyogrio.read_info(draft)["crs"]) is None:
        return False
    found = pyproj.CRS(stored)
    if found.equals(expected, ignore_axis_order=True):
        return True
    return point is not None and same_place(_degrees(found, point), _degrees(expected, point))


def _degrees(crs: pyproj.CRS, point: Point) -> Point | None:
    try:
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(*point)
    except pyproj.exceptions.ProjError:
        return None
