"""Arrow batches as an output format can hold them, with nothing lost."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from ..api.output.columns import as_text, cutting_notes, renaming_notes, shape_notes, unused_name
from ..api.output.crs import Point
from ..api.output.formats import GEOPARQUET, FileFormat
from ..api.output.layer_file import LayerFile, Tally
from .shapes import straightened

_JSON = {b"ARROW:extension:name": b"arrow.json"}
_CURVED_KINDS = range(8, 13)  # from CircularString to MultiSurface
_SHORTEST_SHAPE = 10  # bytes of WKB; an empty one has only its type and a count of 0


class FittedBatches:
    """Iterate it once. `tally`, `point` and `notes` then tell what went by."""

    def __init__(
        self, source: pa.RecordBatchReader, file: LayerFile, geometry_name: str, multipart: bool
    ) -> None:
        """`multipart` makes each polygon a multipolygon."""
        self._source, self._format, self._multipart = source, file.format, multipart
        self._shape_at = source.schema.get_field_index(geometry_name)
        self._given = source.schema.remove(self._shape_at)
        self.names = file.field_names(self._given.names)
        self.geometry_name = unused_name("geometry", self.names)
        fields = [_fitted(f, self._format).with_name(n) for f, n in zip(self._given, self.names)]
        self.schema = pa.schema([*fields, pa.field(self.geometry_name, pa.binary())])
        self.tally = Tally(0, 0)
        self.point: Point | None = None  # any of the layer's
        self._too_long: dict[str, None] = {}
        self._kinds: set[int] = set()  # ISO WKB's: the thousands tell of Z and M

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for batch in self._source:
            columns = batch.columns
            wkb = self._shapes(_stored(columns.pop(self._shape_at)).cast(pa.binary()))
            self.tally = Tally(
                self.tally.features + len(wkb), self.tally.shapes + count_shapes(wkb)
            )
            fitted = [self._values(column, field) for column, field in zip(columns, self.schema)]
            yield pa.record_batch([*fitted, wkb], self.schema)

    def notes(self) -> list[str]:
        has_curves = any(kind % 1000 in _CURVED_KINDS for kind in self._kinds)
        # pyarrow, unlike GDAL, leaves M in Parquet.
        has_m = self._format is not GEOPARQUET and any(
            kind // 1000 in (2, 3) for kind in self._kinds
        )
        return [
            *renaming_notes(self._given.names, self.names, self._format.name),
            *cutting_notes(list(self._too_long), self._format),
            *shape_notes(has_curves, has_m, self._format),
        ]

    def _shapes(self, wkb: pa.Array) -> pa.Array:
        for head in pc.binary_slice(wkb, 0, 5).drop_null().unique().to_pylist():
            self._kinds.add(int.from_bytes(head[1:], "little" if head[:1] == b"\1" else "big"))
        if self.point is None and count_shapes(wkb):
            points = shapely.get_coordinates(_parsed(wkb.filter(_is_shape(wkb))[:1]))
            self.point = next((tuple(point) for point in points.tolist()), None)
        if not self._format.holds_curves:
            wkb = pa.array(straightened(wkb.to_numpy(zero_copy_only=False)), pa.binary())
        if not self._multipart:
            return wkb
        shapes = _parsed(wkb)
        single = (shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON) & _is_shape(wkb)
        if not single.any():
            return wkb
        promoted = shapely.to_wkb(shapely.multipolygons(shapes[single, None]), flavor="iso")
        return pc.replace_with_mask(wkb, pa.array(single), pa.array(promoted, pa.binary()))

    def _values(self, column: pa.Array, field: pa.Field) -> pa.Array:
        if column.type != field.type:
            column = _stored(column)
            if field.type == pa.string() and not _is_text(column.type):
                values = column.to_pylist(maps_as_pydicts="lossy")
                column = pa.array([as_text(value) for value in values], pa.string())
            column = column.cast(field.type)
        longest = self._format.longest_text
        if (
            longest
            and _is_text(field.type)
            and (pc.max(pc.binary_length(column)).as_py() or 0) > longest
        ):
            self._too_long[field.name] = None
        return column


def count_shapes(wkb: pa.Array) -> int:
    return int(_is_shape(wkb).sum())


def _is_shape(wkb: pa.Array) -> NDArray[np.bool_]:
    lengths = pc.binary_length(_stored(wkb)).fill_null(0)
    return lengths.to_numpy() >= _SHORTEST_SHAPE


def _parsed(wkb: pa.Array) -> NDArray[np.object_]:
    return shapely.from_wkb(straightened(wkb.to_numpy(zero_copy_only=False)), on_invalid="ignore")


def _stored(column: pa.Array) -> pa.Array:
    """The plain values behind an extension type or a dictionary."""
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _fitted(field: pa.Field, form: FileFormat) -> pa.Field:
    """Parquet holds anything. For the others, what GDAL would change or refuse becomes text."""
    if form is GEOPARQUET:
        return field
    kind, is_a = field.type, pa.types
    is_json = getattr(kind, "extension_name", "") == "arrow.json"
    kind = getattr(kind, "storage_type", kind)
    kind = kind.value_type if is_a.is_dictionary(kind) else kind
    if is_json or is_a.is_nested(kind):
        return pa.field(field.name, pa.string(), metadata=_JSON)
    held = (
        is_a.is_boolean(kind)
        or is_a.is_floating(kind)
        or (is_a.is_integer(kind) and kind != pa.uint64())
        or is_a.is_date32(kind)
        or (is_a.is_timestamp(kind) and form.holds_times)
        or ((is_a.is_binary(kind) or is_a.is_large_binary(kind)) and form.holds_binary)
    )
    return field.with_type(kind if held else pa.string()).with_nullable(True)
