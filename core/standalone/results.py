"""Results as Arrow tables, on their way to a GeoDataFrame or a file."""

from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.compute
from pyproj import CRS

from ..api import fields
from ..api.output.columns import unused_name
from ..pipeline.align.options import Options
from ..pipeline.align.record import KEY, LayerReference, RunRecord
from ..pipeline.align.result import Result, Shifter
from ..pipeline.ground import Ground
from .footprints import TableFootprints
from .history import history_columns, our_column
from .locations import public_name
from .projection import PyprojProjection
from .shapes import first_vertices, parsed, translated
from .vectors import GEOMETRY, ID, Layer

ARROW_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.string()}


def result_table(footprints: TableFootprints, result: Result) -> pa.Table:
    """The features moved, with Align's fields after their own, and last of all the geometry.

    `result` has a row for each of the footprints' rows.
    """
    given = footprints.table.drop_columns([ID, GEOMETRY])
    kept = fields.own_columns(given.column_names)
    own = given.select(list(kept)).rename_columns(list(kept.values()))
    if footprints.is_result:
        result.heed_doubts(our_column(given, fields.REASON).to_pylist())
    added = {
        name: pa.array(values, ARROW_TYPES[fields.TYPES[name]])
        for name, values in result.field_values().items()
    }
    added[fields.SOURCE_ID] = footprints.source_ids
    added.update(history_columns(footprints.table, footprints.layer.crs))
    added[unused_name("geometry", own.column_names)] = _moved(footprints, result)
    schema = pa.schema([*own.schema, *pa.table(added).schema])
    return pa.table([*own.columns, *added.values()], schema)


def _moved(footprints: TableFootprints, result: Result) -> pa.ChunkedArray:
    """As WKB. What does not move keeps its bytes."""
    moves = result.moves.any(axis=1)
    shapes = footprints.geometries[moves]
    shifter = Shifter(result, Ground(PyprojProjection(footprints.layer.crs)))
    shifts = shifter.shifts(result[np.flatnonzero(moves)], first_vertices(shapes))
    given = footprints.table[GEOMETRY].filter(moves).to_numpy()
    wkb = pa.array(translated(given, shapes, shifts), pa.binary())
    return pyarrow.compute.replace_with_mask(footprints.table[GEOMETRY], moves, wkb)


def as_frame(table: pa.Table, crs: CRS) -> geopandas.GeoDataFrame:
    """Of a table whose last column is the geometry."""
    frame, geometry = table.to_pandas(), table.column_names[-1]
    frame[geometry] = geopandas.GeoSeries(parsed(table[geometry].to_numpy()))
    return geopandas.GeoDataFrame(frame, geometry=geometry, crs=crs)


def run_metadata(layer: Layer, imagery: str, options: Options) -> dict[str, str]:
    """What lets the Review dock find the original layer and the imagery."""
    if KEY in layer.metadata:  # aligned before, so the original is that run's
        original = RunRecord.from_json(layer.metadata[KEY], layer.name).footprints
    else:
        original = _reference(layer.source, layer.name, layer.table)
    return {
        KEY: RunRecord(original, _reference(imagery, public_name(imagery), ""), options).to_json()
    }


def _reference(source: str, name: str, table: str) -> LayerReference:
    if not Path(source).is_file():
        return LayerReference("", name, "", "")
    return LayerReference("", name, str(Path(source).resolve()), table)
