"""Outputs as users name them: a path, or `file.gpkg|layername=layer`."""

from pathlib import Path

import pyarrow as pa
from pyproj import CRS

from ..api.output.inputs import InputFile, same_file, would_replace
from ..api.output.layer_file import LayerFile
from .history import fitted_to
from .locations import public_name, split_layer_name
from .output import check_output, write_layer


def check_destination(output: str | Path, *inputs: object) -> None:
    """Refuse, before any work, what cannot be written or would replace one of `inputs`."""
    locations = [split_layer_name(one) for one in inputs if isinstance(one, str | Path) and one]
    files = [InputFile(public_name(file), Path(file), table or None) for file, table in locations]
    path, layer = split_layer_name(output)
    check_output(Path(path), layer or None, files)


def refuse_one_destination(first: str | Path, second: str | Path) -> None:
    """Two layers of one GeoPackage are two destinations."""
    one, other = (LayerFile(Path(p), name) for p, name in map(split_layer_name, (first, second)))
    if same_file(one.path, other.path) and one.table.lower() == other.table.lower():
        raise would_replace("the other output")


def save(
    output: str | Path,
    features: pa.RecordBatchReader,
    crs: CRS,
    geometry_type: str,
    key_field: str | None = None,
    metadata: dict[str, str] | None = None,
) -> None:
    """The features' last column is the geometry."""
    path, layer = split_layer_name(output)
    write_layer(
        Path(path),
        layer or None,
        fitted_to(features, path),
        geometry_name=features.schema.names[-1],
        geometry_type=geometry_type,
        crs=crs.to_wkt(),
        key_field=key_field,
        metadata=metadata or {},
    )
