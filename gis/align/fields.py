"""The fields that Align adds."""

from __future__ import annotations

from qgis.core import Qgis, QgsField, QgsFields
from qgis.PyQt.QtCore import QMetaType, QVariant

DX, DY, CONFIDENCE, STATUS, REASON, SOURCE_ID = NAMES = (
    "rp_dx_m",
    "rp_dy_m",
    "rp_conf",
    "rp_status",
    "rp_reason",
    "rp_src_id",
)
# QGIS 3.38 moved fields from QVariant's types to QMetaType's.
_TYPES, _TEXT = (QMetaType.Type, "QString") if Qgis.versionInt() >= 33800 else (QVariant, "String")
REAL, INTEGER, SHORT_INTEGER = _TYPES.Double, _TYPES.LongLong, _TYPES.Int
TEXT = getattr(_TYPES, _TEXT)


def is_result(fields: QgsFields) -> bool:
    """Whether a layer with these fields came from Align."""
    return all(fields.lookupField(name) >= 0 for name in NAMES)


def own_indices(fields: QgsFields) -> list[int]:
    """Of the user's fields, as against those of an earlier run."""
    return [index for index, name in enumerate(fields.names()) if name.lower() not in NAMES]


def result_fields(fields: QgsFields, whole_ids: bool) -> QgsFields:
    result = QgsFields()
    for index in own_indices(fields):
        result.append(fields.at(index))
    for name, kind in zip(NAMES, (REAL, REAL, REAL, TEXT, TEXT, INTEGER if whole_ids else TEXT)):
        result.append(QgsField(name, kind))
    return result
