"""GDAL's part in writing a layer: finishing a draft, converting it, and reading it back.

All of it runs on GDAL 3.3.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Callable

from osgeo import gdal, ogr

from ...core.api.output.columns import cutting_notes, shape_notes
from ...core.api.output.crs import Point
from ...core.api.output.formats import GEOPACKAGE, SHAPEFILE, FileFormat
from ...core.api.output.geopackage import quoted
from ...core.api.output.layer_file import LayerFile, Tally
from .crs import same_crs, spatial_reference, wkt_of
from .gdal_errors import raising_gdal_errors

Check = Callable[[], None]  # raises once the work is cancelled
_FACETED = (ogr.wkbTIN, ogr.wkbPolyhedralSurface)


@raising_gdal_errors()
def describe(draft: Path, metadata: dict[str, str], json_fields: Iterable[str]) -> None:
    """Add to a GeoPackage what QGIS's writer cannot."""
    source = gdal.OpenEx(str(draft), gdal.OF_VECTOR | gdal.OF_UPDATE)
    layer = source.GetLayer(0)
    for name in json_fields:
        field = ogr.FieldDefn(name, ogr.OFTString)
        field.SetSubType(ogr.OFSTJSON)
        layer.AlterFieldDefn(layer.GetLayerDefn().GetFieldIndex(name), field, ogr.ALTER_TYPE_FLAG)
    for key, value in metadata.items():
        layer.SetMetadataItem(key, value)


@raising_gdal_errors()
def convert(
    staging: Path, draft: Path, file: LayerFile, names: Sequence[str], wkt: str, check: Check
) -> list[str]:
    """Copy a GeoPackage's layer into the file's format, with its fields renamed to `names`, and
    say what that format could not hold."""
    source = gdal.OpenEx(str(staging), gdal.OF_VECTOR)
    layer, form = source.GetLayer(0), file.format
    shapes = _count_shapes(source)
    options = file.options(names, None, shapes == layer.GetFeatureCount())
    target = gdal.GetDriverByName(form.driver).Create(str(draft), 0, 0, 0, gdal.GDT_Unknown)
    copy = target.CreateLayer(
        file.table,
        spatial_reference(wkt),
        _held_kind(layer.GetGeomType(), form),
        [f"{option}={value}" for option, value in options.items()],
    )
    definition = layer.GetLayerDefn()
    for index, name in enumerate(names):
        copy.CreateField(_fitted(definition.GetFieldDefn(index), name, form))
    places, kinds = list(range(len(names))), set()
    for feature in layer:
        check()
        duplicate = ogr.Feature(copy.GetLayerDefn())
        duplicate.SetFromWithMap(feature, 1, places)
        shape = feature.GetGeometryRef()
        if shape is not None:
            kinds.add(kind := shape.GetGeometryType())
            if (held := _held_kind(kind, form)) != kind:
                duplicate.SetGeometry(ogr.ForceTo(shape, held))
        copy.CreateFeature(duplicate)
    too_long = _too_long(source, names, form)
    has_curves, has_m = any(map(ogr.GT_IsNonLinear, kinds)), any(map(ogr.GT_HasM, kinds))
    return [*cutting_notes(too_long, form), *shape_notes(has_curves, has_m, form)]


@raising_gdal_errors()
def read_back(draft: Path) -> Tally:
    source = gdal.OpenEx(str(draft), gdal.OF_VECTOR)
    layer = source.GetLayer(0)
    if source.GetDriver().ShortName == GEOPACKAGE.driver:  # SQLite counts far faster
        return Tally(_select(source, "count(*)"), _count_shapes(source))
    shapes = [_has_shape(feature) for feature in layer]
    return Tally(len(shapes), sum(shapes))


@raising_gdal_errors()
def has_crs(draft: Path, wkt: str, point: Point | None) -> bool:
    source = gdal.OpenEx(str(draft), gdal.OF_VECTOR)
    return not wkt or same_crs(wkt, wkt_of(source.GetLayer(0).GetSpatialRef()), point)


def _has_shape(feature: ogr.Feature) -> bool:
    shape = feature.GetGeometryRef()
    return shape is not None and not shape.IsEmpty()


def _select(source: gdal.Dataset, aggregate: str) -> int:
    table = quoted(source.GetLayer(0).GetName())
    rows = source.ExecuteSQL(f"SELECT {aggregate} FROM {table}")  # nosec B608
    try:
        return rows.GetNextFeature().GetFieldAsInteger64(0)
    finally:
        source.ReleaseResultSet(rows)


def _count_shapes(source: gdal.Dataset) -> int:
    column = source.GetLayer(0).GetGeometryColumn()
    return _select(source, f"total(ST_IsEmpty({quoted(column)}) = 0)") if column else 0


def _too_long(source: gdal.Dataset, names: Sequence[str], form: FileFormat) -> list[str]:
    if form.longest_text is None:
        return []
    definition = source.GetLayer(0).GetLayerDefn()
    columns = (quoted(definition.GetFieldDefn(index).GetName()) for index in range(len(names)))
    lengths = (_select(source, f"max(length(CAST({column} AS BLOB)))") for column in columns)
    return [name for name, length in zip(names, lengths) if length > form.longest_text]


def _fitted(field: ogr.FieldDefn, name: str, form: FileFormat) -> ogr.FieldDefn:
    fitted = ogr.FieldDefn(name, field.GetType())
    fitted.SetSubType(field.GetSubType())
    fitted.SetWidth(min(field.GetWidth(), form.longest_text or field.GetWidth()))
    return fitted


def _held_kind(kind: int, form: FileFormat) -> int:
    """The nearest geometry type that the format has. The faces of a solid make a MultiPolygon."""
    if kind == ogr.wkbNone:  # GDAL would write a Shapefile's table alone
        return ogr.wkbUnknown if form is SHAPEFILE else kind
    flat = ogr.wkbMultiPolygon if ogr.GT_Flatten(kind) in _FACETED else ogr.GT_Flatten(kind)
    flat = flat if form.holds_curves else ogr.GT_GetLinear(flat)
    return ogr.GT_SetModifier(flat, ogr.GT_HasZ(kind), int(form.holds_m and ogr.GT_HasM(kind)))
