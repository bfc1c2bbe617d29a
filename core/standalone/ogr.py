"""Layers through pyogrio, with what it would get wrong or leave unsaid."""

import contextlib
import itertools
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError
from pyproj import CRS

from ..api.errors import InputError
from ..pipeline import wkb
from ..pipeline.layer_files import Contents, wkt_field
from .locations import LAYER_MARK
from .shapes import codes_of

_FIRST_FEW = 1000  # features
_CURES = {
    Contents.GEOJSON_LINES: "unzip it, and end its name in .geojsonl",
    Contents.WKT_TABLE: (
        "convert it with ogr2ogr -oo GEOM_POSSIBLE_NAMES={field} -a_srs EPSG:4326, or its true CRS"
    ),
    Contents.LINES: "convert closed ones with ogr2ogr -nlt POLYGON, and -a_srs if they have no CRS",
    Contents.OTHER: "choose a polygon layer",
}

# pyogrio refuses a layer of solids only because it has no name for its type.
for _kind, _dimensions in itertools.product(wkb.FACETED, (0, wkb.Z, wkb.M, wkb.Z + wkb.M)):
    pyogrio._geometry.GEOMETRY_TYPES.setdefault(_kind + _dimensions, "Unknown")


def layer_in(source: str, table: str, name: str) -> str:
    """`table`, or without it the only layer that can hold polygons."""
    with _quiet_about_types():
        kinds = dict(pyogrio.list_layers(_unzipped(source)).tolist())
    if table and table not in kinds:
        raise InputError(f"There is no layer {table} in that file; it holds {', '.join(kinds)}.")
    areal = [table] if table else [layer for layer, kind in kinds.items() if _may_be_areal(kind)]
    if len(areal) > 1:
        raise InputError(
            f"{name} holds several layers ({', '.join(areal)}); "
            f'name one as "{name}{LAYER_MARK}{areal[0]}".'
        )
    if not kinds:
        raise _refusal(name, Contents.OTHER, [])
    return (areal or list(kinds))[0]


def describe(source: str, table: str, name: str) -> dict[str, Any]:
    """As `pyogrio.read_info`, of a layer that can hold polygons."""
    with _quiet_about_types():
        info: dict[str, Any] = pyogrio.read_info(_unzipped(source), table)
    kind, names = info["geometry_type"], info["fields"].tolist()
    if not _may_be_areal(kind):
        has_lines = "LineString" in (kind or "")
        raise _refusal(name, Contents.LINES if has_lines else Contents.of_table(names), names)
    with _reader(source, table, _FIRST_FEW) as reader:
        if info["crs"]:
            info["crs"] = _true_crs(info["crs"], reader.schema[-1])
        elif (first := next(reader, None)) is not None:  # a drawing, whose lines matter more
            kinds = set(codes_of(first.columns[-1].to_numpy(zero_copy_only=False)) % wkb.Z)
            if wkb.LINE in kinds and kinds.isdisjoint([wkb.POLYGON, wkb.MULTI_POLYGON]):
                raise _refusal(name, Contents.LINES, names)
    return info


def batches(source: str, table: str, size: int) -> Iterator[pa.RecordBatch]:
    """With the feature id first and the geometry last."""
    with _reader(source, table, size) as reader:
        while True:
            # GDAL reports a feature that it cannot read, and goes on. Only this way hears of it.
            with pyogrio._err.capture_errors():
                batch = next(reader, None)
                if failures := pyogrio._err._ERROR_STACK.get():
                    raise DataLayerError(str(failures[0]))
            if batch is None:
                return
            yield batch


def _unzipped(source: str) -> str:
    is_gzip = source.lower().endswith(".gz") and Path(source).is_file()
    return f"/vsigzip/{source}" if is_gzip else source


def _may_be_areal(kind: str | None) -> bool:
    return kind is not None and "Point" not in kind and "LineString" not in kind


def _refusal(name: str, contents: Contents, field_names: list[str]) -> InputError:
    cure = _CURES[contents].format(field=wkt_field(field_names))
    return InputError(f"{name} {contents.value}; {cure}.")


def _true_crs(stated: str, geometry: pa.Field) -> str | CRS:
    """GDAL gives UTM in feet the EPSG code of UTM in metres, and pyogrio states only the code."""
    # Serialised, because Arrow hides the metadata once any library has registered GeoArrow's types.
    stored = pa.schema([geometry]).serialize().to_pybytes().decode(errors="ignore")
    if not (start := re.search(r'"crs":\s*(?={)', stored)):
        return stated
    definition, _ = json.JSONDecoder().raw_decode(stored, start.end())
    full = CRS.from_json_dict({key: value for key, value in definition.items() if key != "id"})
    units = {axis.unit_name for crs in (full, CRS(stated)) for axis in crs.axis_info[:2]}
    return stated if len(units) == 1 else full


@contextlib.contextmanager
def _reader(source: str, table: str, size: int) -> Iterator[pa.RecordBatchReader]:
    options = {"return_fids": True, "batch_size": size, "use_pyarrow": True}
    with contextlib.ExitStack() as stack:
        with _quiet_about_types():
            _, reader = stack.enter_context(
                pyogrio.open_arrow(_unzipped(source), layer=table, **options)
            )
        yield reader


@contextlib.contextmanager
def _quiet_about_types() -> Iterator[None]:
    """pyogrio warns that it drops M, which holds only for its name of the layer's type."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Measured \(M\) geometry types")
        yield
