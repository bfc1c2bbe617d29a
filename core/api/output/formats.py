"""The file formats that layers are written in. Any other is refused."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ..errors import OutputError
from ..files import real_path


@dataclass(frozen=True)
class FileFormat:
    """
    Attributes:
        driver: GDAL's name for it.
        suffixes: the first is the one that GDAL writes.
        side_suffixes: of the files that belong to it, or would describe the old one if they stayed.
        longest_name, longest_text: bytes in a field's name and in a text, where there is a limit.
        holds_binary, holds_times: whether a field can hold raw bytes, or a date with its time.
        holds_curves, holds_m: whether a shape can have arcs, or M values.
        options: GDAL's layer creation options.
    """

    name: str
    driver: str
    suffixes: tuple[str, ...]
    side_suffixes: tuple[str, ...] = ()
    longest_name: int | None = None
    longest_text: int | None = None
    holds_binary: bool = True
    holds_times: bool = True
    holds_curves: bool = True
    holds_m: bool = True
    options: dict[str, str] = field(default_factory=dict, compare=False)


GEOPACKAGE = FileFormat("GeoPackage", "GPKG", (".gpkg",))
SHAPEFILE = FileFormat(
    "Shapefile",
    "ESRI Shapefile",
    (".shp",),
    (".shx", ".dbf", ".prj", ".cpg", ".qpj", ".qix", ".sbn", ".sbx", ".idm", ".ind"),
    longest_name=10,
    longest_text=254,
    holds_binary=False,
    holds_times=False,
    holds_curves=False,
    options={"ENCODING": "UTF-8"},
)
GEOJSON = FileFormat(
    "GeoJSON",
    "GeoJSON",
    (".geojson", ".json"),
    holds_binary=False,
    holds_curves=False,
    holds_m=False,
    options={"AUTODETECT_JSON_STRINGS": "NO"},  # or the text "[1]" would become a list
)
FLATGEOBUF = FileFormat("FlatGeobuf", "FlatGeobuf", (".fgb",))
GEOPARQUET = FileFormat("GeoParquet", "Parquet", (".parquet",), holds_curves=False, holds_m=False)
FORMATS = (GEOPACKAGE, SHAPEFILE, GEOJSON, FLATGEOBUF, GEOPARQUET)
GEOTIFF_SUFFIXES = (".tif", ".tiff")
# Left beside a replaced GeoTIFF, these would show the old one, or move the new one.
GEOTIFF_SIDE_ENDINGS = (".aux.xml", ".ovr", ".msk")


def geotiff_side_files(path: Path) -> list[Path]:
    return [Path(f"{real_path(path)}{ending}") for ending in GEOTIFF_SIDE_ENDINGS]


def format_of(path: Path) -> FileFormat:
    for known in FORMATS:
        if path.suffix.lower() in known.suffixes:
            return known
    suffixes = ", ".join(known.suffixes[0] for known in FORMATS)
    raise OutputError(f"End the file's name in one of {suffixes}; RoofPin writes no other format.")
