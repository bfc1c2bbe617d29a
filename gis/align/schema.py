"""Align's fields in QGIS's types."""

from __future__ import annotations

from qgis.core import Qgis, QgsField, QgsFields
from qgis.PyQt.QtCore import QMetaType, QVariant

from ...core.api import fields

# QGIS 3.38 moved fields from QVariant's types to QMetaType's.
_TYPES, _TEXT = (QMetaType.Type, "QString") if Qgis.versionInt() >= 33800 else (QVariant, "String")
REAL, INTEGER, SHORT_INTEGER = _TYPES.Double, _TYPES.LongLong, _TYPES.Int
TEXT = getattr(_TYPES, _TEXT)
_FIELD_TYPES = {float: REAL, int: INTEGER, str: TEXT}


def new_field(name: str, kind: type) -> QgsField:
    return QgsField(name, _FIELD_TYPES[kind])


def result_fields(given: QgsFields, whole_ids: bool) -> QgsFields:
    result = QgsFields()
    for index, name in fields.own_columns(given.names()).items():
        field = given.at(index)
        field.setName(name)
        result.append(field)
    for name, kind in {**fields.TYPES, fields.SOURCE_ID: int if whole_ids else str}.items():
        result.append(new_field(name, kind))
    for name in fields.HISTORY:
        result.append(new_field(name, str))
    return result
