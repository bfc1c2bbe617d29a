"""The originals and decisions in a result, for Arrow tables."""

import functools

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from ..api import fields
from ..api.statuses import STATUSES, Status, status_code
from ..pipeline.align import originals
from ..pipeline.align.originals import EditFinder, Stored, edited_values
from ..pipeline.align.signatures import signatures_of
from ..pipeline.ground import Ground
from .projection import PyprojProjection
from .shapes import first_vertices, parsed, reprojected, translated
from .vectors import GEOMETRY

_crs_named = functools.cache(CRS)


def our_column(table: pa.Table, name: str) -> pa.ChunkedArray | pa.Array:
    """One of a result's fields, in whatever case it is written; all null if it lacks it."""
    own = fields.own_columns(table.column_names)
    for index, given in enumerate(table.column_names):
        if given.lower() == name and index not in own:
            return table[index]
    return pa.nulls(len(table), pa.string())


def numbers_in(table: pa.Table, *names: str) -> NDArray[np.float64]:
    """(n, len(names)), with 0 for null."""
    columns = [our_column(table, name).cast(pa.float64()) for name in names]
    return np.nan_to_num(np.column_stack(columns))


def status_codes(table: pa.Table) -> NDArray[np.uint8]:
    return np.array(list(map(status_code, our_column(table, fields.STATUS).to_pylist())), np.uint8)


def with_edits_noticed(result: pa.Table, crs: CRS) -> pa.Table:
    """An edit made with any program is a person's decision, whether or not the fields say so."""
    texts = our_column(result, fields.ORIGINAL).to_pylist()
    now = signatures_of(result[GEOMETRY].to_pylist())
    then = originals.signatures_in([_in_crs(originals.decode(text), crs) for text in texts])
    found = EditFinder(Ground(PyprojProjection(crs))).examine(
        now,
        originals.plausible(then, now),
        list(zip(our_column(result, fields.SOURCE_ID).to_pylist(), texts)),
        status_codes(result),
        numbers_in(result, fields.DX, fields.DY),
    )
    rows = np.flatnonzero(found.edited).tolist()
    edits = {row: edited_values(STATUSES[found.status[row]], found.offsets[row]) for row in rows}
    own = fields.own_columns(result.column_names)
    for index, name in enumerate(result.column_names):
        changes = {row: edit[name.lower()] for row, edit in edits.items() if name.lower() in edit}
        if changes and index not in own:
            values = [changes.get(row, old) for row, old in enumerate(result[index].to_pylist())]
            kind = pa.float64() if fields.TYPES.get(name.lower()) is float else pa.string()
            result = result.set_column(index, name, pa.array(values, kind))
    return result


def history_columns(table: pa.Table, crs: CRS) -> dict[str, pa.Array]:
    """`fields.HISTORY` for a result that is made from `table`."""
    columns = {name: our_column(table, name).cast(pa.string()) for name in fields.HISTORY}
    wkb = table[GEOMETRY].to_numpy()
    if fields.is_result(table.column_names):
        if fields.has_history(table.column_names):
            return columns
        wkb = _moved_back(table, crs)
    texts = originals.encode(wkb.tolist(), _code_of(crs), None)
    return {**columns, fields.ORIGINAL: pa.array(texts, pa.string())}


def fitted_to(features: pa.RecordBatchReader, destination: str) -> pa.RecordBatchReader:
    """With originals that the destination's fields have room for."""
    room, at = originals.room_in(destination), features.schema.get_field_index(fields.ORIGINAL)

    def fitted(batch: pa.RecordBatch) -> pa.RecordBatch:
        texts = pa.array(originals.shortened(batch[at].to_pylist(), room), pa.string())
        return batch.set_column(at, fields.ORIGINAL, texts)

    if room is None or at < 0:
        return features
    return pa.RecordBatchReader.from_batches(features.schema, map(fitted, features))


def _moved_back(result: pa.Table, crs: CRS) -> NDArray[np.object_]:
    """Format 1 kept no originals, so they follow from the offsets."""
    wkb = result[GEOMETRY].to_numpy().copy()
    wkb[status_codes(result) == Status.ADDED.code] = None
    shapes = parsed(wkb)
    offsets, counts = numbers_in(result, fields.DX, fields.DY), shapely.get_num_coordinates(shapes)
    rows = np.flatnonzero(offsets.any(axis=1) & (counts > 0))
    to_ground, _ = Ground(PyprojProjection(crs)).survey(first_vertices(shapes[rows]))
    shifts = np.linalg.solve(to_ground, -offsets[rows, :, None])[..., 0].astype(float)
    wkb[rows] = translated(wkb[rows], shapes[rows], shifts)
    return wkb


def _code_of(crs: CRS) -> str:
    return ":".join(crs.to_authority(min_confidence=100) or ())


def _in_crs(stored: Stored, crs: CRS) -> Stored:
    """The result may have been reprojected since."""
    if not stored.crs or _crs_named(stored.crs).equals(crs, ignore_axis_order=True):
        return stored
    shape = reprojected(parsed(np.array([stored.wkb], object)), _crs_named(stored.crs), crs)[0]
    return Stored(stored.crs, shapely.to_wkb(shape))
