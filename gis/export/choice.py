"""Which features of a result are shipped."""

from __future__ import annotations

import enum

from qgis.core import QgsExpression, QgsFeatureRequest, QgsFields

from ...core.api import fields
from ...core.api.statuses import PLACED, Status


class Choice(enum.Enum):
    ALL = "All"
    STANDING = "All but those that are gone"
    TRUSTED = "Confirmed, or passed by Align"
    CONFIRMED = "Confirmed by a person"


_STATUSES: dict[Choice, list[Status]] = {
    Choice.STANDING: [status for status in Status if status is not Status.GONE],
    Choice.TRUSTED: [*PLACED, Status.ALIGNED, Status.UNCHANGED],
    Choice.CONFIRMED: list(PLACED),
}


def is_located(layer_fields: QgsFields) -> bool:
    """Whether a layer with these fields came from Locate."""
    return layer_fields.lookupField("rp_photo") >= 0 and not fields.is_result(layer_fields.names())


def choices_for(layer_fields: QgsFields) -> list[Choice]:
    if fields.is_result(layer_fields.names()):
        return list(Choice)
    return [Choice.ALL, Choice.CONFIRMED] if is_located(layer_fields) else [Choice.ALL]


def request_for(choice: Choice, layer_fields: QgsFields) -> QgsFeatureRequest:
    if choice is Choice.ALL:
        return QgsFeatureRequest()
    if is_located(layer_fields):
        return QgsFeatureRequest().setFilterExpression("rp_verdict = 'accepted'")
    names = ", ".join(QgsExpression.quotedString(status.value) for status in _STATUSES[choice])
    return QgsFeatureRequest().setFilterExpression(f"{fields.STATUS} IN ({names})")
