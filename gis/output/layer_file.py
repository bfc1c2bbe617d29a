"""Writing a layer to a file.

Features always go into a GeoPackage first, which holds anything and is QGIS's fastest format.
Other formats are converted from it, when it is known what they will have to hold.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSink,
    QgsFeedback,
    QgsFields,
    QgsVectorFileWriter,
)

from ...core.api.errors import OutputError
from ...core.api.files import WriteError
from ...core.api.output import geopackage
from ...core.api.output.columns import renaming_notes
from ...core.api.output.crs import OutputCrs, Point
from ...core.api.output.formats import FORMATS, GEOPACKAGE, FileFormat
from ...core.api.output.layer_file import LayerFile, Tally
from ..engine import check_cancelled
from ..ground import corner_of
from . import drafts
from .columns import (
    PLAIN_KINDS,
    Columns,
    Kind,
    conversions_for,
    is_json,
    kind_of,
    to_gdal_json,
)
from .crs import output_crs
from .gdal_errors import raising_gdal_errors
from .sink import Sink, holds_any_shape


def available_formats() -> list[FileFormat]:
    return [form for form in FORMATS if gdal.GetDriverByName(form.driver)]


def refuse_unavailable(form: FileFormat) -> None:
    if form not in available_formats():
        raise OutputError(f"This QGIS cannot write {form.name}; choose GeoPackage.")


@contextlib.contextmanager
def vector_file(
    path: Path,
    fields: QgsFields,
    geometry_type: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
    layer_name: str | None = None,
    key_field: str | None = None,
    metadata: dict[str, str] | None = None,
    feedback: QgsFeedback | None = None,
) -> Iterator[Sink]:
    """Write one layer, in the format that `path`'s suffix names, whole or not at all.

    A GeoPackage takes `key_field`, which must hold unique integers, as its primary key, and keeps
    `metadata` with the layer.
    """
    if geometry_type == Qgis.WkbType.NoGeometry:
        crs = QgsCoordinateReferenceSystem()
    file, spelling = LayerFile(path, layer_name), output_crs(crs)
    refuse_unavailable(file.format)
    names = file.field_names(fields.names())
    with file.drafted() as draft:
        converted = file.format is not GEOPACKAGE
        if converted:
            first = LayerFile(draft.with_suffix(".gpkg"), "features")
            staging = _Staging(first, fields, file.format, None)
        else:
            staging = _Staging(LayerFile(draft, file.table), fields, GEOPACKAGE, key_field)
        sink = Sink(
            staging.add, str(file.path), renaming_notes(fields.names(), names, file.format.name)
        )
        try:
            staging.open(geometry_type, _labelled(crs, spelling), context)
            yield sink
        except BaseException:
            with contextlib.suppress(WriteError):
                staging.close()
            raise
        written = staging.finish(metadata or {})
        check = functools.partial(check_cancelled, feedback)
        if converted:
            sink.notes += drafts.convert(staging.path, draft, file, names, spelling.for_gdal, check)
            staging.path.unlink()
        check()
        has_crs = functools.partial(drafts.has_crs, wkt=spelling.wkt, point=staging.point)
        file.publish(draft, written, drafts.read_back, has_crs, spelling)
    sink.destination = file.source()


def _labelled(
    crs: QgsCoordinateReferenceSystem, spelling: OutputCrs
) -> QgsCoordinateReferenceSystem:
    return crs if spelling.has_code else QgsCoordinateReferenceSystem.fromWkt(spelling.for_gdal)


class _Staging:
    """The GeoPackage that features go into first, with values that the final format can hold."""

    def __init__(
        self, file: LayerFile, fields: QgsFields, final: FileFormat, key_field: str | None
    ) -> None:
        self.path = file.path
        self.point: Point | None = None  # any of the layer's
        self._file, self._given, self._count = file, fields, 0
        self._names = file.field_names(fields.names())
        self._options = file.options(self._names, key_field)
        held = [
            *PLAIN_KINDS,
            *([Kind.QDateTime] if final.holds_times else []),
            *([Kind.QByteArray] if final.holds_binary else []),
        ]
        self._columns = Columns(fields, self._names, conversions_for(fields, held, to_gdal_json))
        self._writer: Any = None
        self._holds_any_shape = False

    def open(
        self,
        geometry_type: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
    ) -> None:
        self._holds_any_shape = holds_any_shape(geometry_type)
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.layerName = GEOPACKAGE.driver, self._file.table
        options.layerOptions = [f"{name}={value}" for name, value in self._options.items()]
        options.fileEncoding = "UTF-8"
        self._writer = QgsVectorFileWriter.create(
            str(self.path), self._columns.fields, geometry_type, crs, context, options
        )
        if self._writer.hasError():
            raise WriteError(self._writer.errorMessage())

    def add(self, features: list[QgsFeature]) -> None:
        if self.point is None:
            corners = (corner_of(f.geometry()) for f in features if not f.geometry().isEmpty())
            self.point = next(corners, None)
        if not self._writer.addFeatures(
            self._columns.fit(features), QgsFeatureSink.Flag.FastInsert
        ):
            raise WriteError(self._writer.lastError())
        self._count += len(features)

    @raising_gdal_errors()
    def close(self) -> None:
        self._writer = None  # QGIS finishes a file only when its writer is destroyed

    def finish(self, metadata: dict[str, str]) -> Tally:
        self.close()
        if self._holds_any_shape:
            geopackage.declare_any_shape(self.path, self._file.table)
        fields = dict(zip(self._names, self._given))
        nested = [name for name, field in fields.items() if is_json(field)]
        drafts.describe(self.path, metadata, nested)
        widths = {
            name: field.length()
            for name, field in fields.items()
            if kind_of(field) == Kind.QString and field.length() > 0 and name not in nested
        }
        geopackage.declare_widths(self.path, self._file.table, widths)
        return Tally(self._count, drafts.read_back(self.path).shapes)
