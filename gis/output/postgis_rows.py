"""A layer's fields and features as PostgreSQL's SQL."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsFeature, QgsField, QgsFields, QgsGeometry, QgsWkbTypes
from qgis.PyQt.QtCore import QByteArray

from ...core.api.output.columns import fitted_names, unused_name
from ...core.api.output.geopackage import quoted
from .columns import Kind, is_json, kind_of, to_json, to_text
from .sink import holds_any_shape

LONGEST_NAME = 63  # bytes
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_TYPES = {
    Kind.Bool: "boolean",
    Kind.Int: "integer",
    Kind.UInt: "bigint",
    Kind.LongLong: "bigint",
    Kind.ULongLong: "numeric",
    Kind.Double: "double precision",
    Kind.QDate: "date",
    Kind.QTime: "time",
    Kind.QByteArray: "bytea",
}


def literal(text: str | None) -> str:
    return "NULL" if text is None else "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


class SqlRows:
    """A layer as SQL: its own key, then the geometry, then the attributes."""

    def __init__(
        self, fields: QgsFields, geometry_type: Qgis.WkbType, srid: int, geometry: str
    ) -> None:
        self.names = fitted_names(fields.names(), LONGEST_NAME, False, _SYSTEM_COLUMNS)
        self.key = unused_name("id", self.names)
        spatial = geometry_type != Qgis.WkbType.NoGeometry
        self.geometry = unused_name(geometry or "geom", [self.key, *self.names]) if spatial else ""
        self.times = [n for n, f in zip(self.names, fields) if kind_of(f) == Kind.QDateTime]
        self.count = 0
        self._type, self.srid = geometry_type, srid
        self.is_mixed = holds_any_shape(geometry_type)
        self.polygon_type = Qgis.WkbType.MultiPolygon  # in a mixed layer, that of its last polygon
        self._conversions = [to_json if is_json(field) else _to_input for field in fields]
        columns = [f"{quoted(self.key)} bigint NOT NULL"]
        self.has_crs = "true"
        if spatial:
            # A typmod would hold a layer of any shapes to two dimensions.
            shape = quoted(self.geometry)
            self.has_crs = f"{shape} IS NULL OR ST_SRID({shape}) = {srid}"
            kind = f"geometry({QgsWkbTypes.displayString(geometry_type)}, {srid})"
            columns.append(f"{shape} {'geometry' if self.is_mixed else kind}")
        columns += [f"{quoted(n)} {_column_type(f)}" for n, f in zip(self.names, fields)]
        self.definition = ", ".join(columns)

    def values(self, features: list[QgsFeature]) -> str:
        rows = []
        for feature in features:
            self.count += 1
            shape = [self._shape(feature.geometry())] if self.geometry else []
            texts = (convert(v) for convert, v in zip(self._conversions, feature.attributes()))
            rows.append(f"({', '.join([str(self.count), *shape, *map(literal, texts)])})")
        return ", ".join(rows)

    def _shape(self, geometry: QgsGeometry) -> str:
        if self.is_mixed and geometry.type() == Qgis.GeometryType.Polygon:
            self.polygon_type = geometry.wkbType()
        elif not self.is_mixed and geometry.wkbType() != self._type:
            geometry = next(iter(geometry.coerceToType(self._type)), QgsGeometry())
        if geometry.isNull():
            return "NULL"
        return f"ST_SetSRID('{geometry.asWkb().data().hex()}'::geometry, {self.srid})"


def _column_type(field: QgsField) -> str:
    return "jsonb" if is_json(field) else _TYPES.get(kind_of(field), "text")


def _to_input(value: Any) -> str | None:
    """As PostgreSQL reads a value of the column's type."""
    if isinstance(value, QByteArray) and not value.isNull():
        return f"\\x{value.data().hex()}"
    return to_text(value)
