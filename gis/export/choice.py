"""Which features of a result are shipped."""

from __future__ import annotations

import enum

from qgis.core import QgsFeature, QgsFields

from ...core.api import fields
from ...core.api.statuses import PLACED, REMOVED, SURE, How, Status


class Choice(enum.Enum):
    STANDING = "All that stand"
    ALL = "All"
    TRUSTED = "Confirmed or aligned"
    CONFIRMED = "Confirmed by a person"


_BY_A_PERSON = (*PLACED, Status.ADDED)


def is_located(layer_fields: QgsFields) -> bool:
    """Whether a layer with these fields came from Locate."""
    return layer_fields.lookupField("rp_photo") >= 0 and not fields.is_result(layer_fields.names())


def choices_for(layer_fields: QgsFields) -> list[Choice]:
    """The first is the usual one."""
    if fields.is_result(layer_fields.names()):
        return list(Choice)
    return [Choice.ALL, Choice.CONFIRMED] if is_located(layer_fields) else [Choice.ALL]


def chosen(choice: Choice, features: list[QgsFeature], layer_fields: QgsFields) -> list[QgsFeature]:
    """Features of Align's result must have come through `Originals.noticing`."""
    if choice is Choice.ALL:
        return features
    if is_located(layer_fields):
        return [feature for feature in features if feature["rp_verdict"] == "accepted"]
    if choice is Choice.STANDING:
        return [feature for feature in features if feature[fields.STATUS] not in REMOVED]
    if choice is Choice.TRUSTED:
        return [feature for feature in features if feature[fields.STATUS] in (*_BY_A_PERSON, *SURE)]
    recorded = fields.has_history(layer_fields.names())
    return [
        feature
        for feature in features
        if feature[fields.STATUS] in _BY_A_PERSON
        and not (recorded and feature[fields.HOW] == How.BULK.value)
    ]
