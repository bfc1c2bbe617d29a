"""Who decided, when and how."""

from __future__ import annotations

import datetime

from qgis.core import QgsApplication

from ...core.api import fields
from ...core.api.statuses import How
from ..settings import Setting

REVIEWER = Setting("reviewer")
NO_STAMP: dict[str, object] = dict.fromkeys((fields.BY, fields.WHEN, fields.HOW))


def reviewer_name() -> str:
    return REVIEWER.get() or QgsApplication.userFullName() or QgsApplication.userLoginName()


def stamp(how: How) -> dict[str, object]:
    now = datetime.datetime.now(datetime.timezone.utc)
    return {
        fields.BY: reviewer_name(),
        fields.WHEN: now.strftime("%Y-%m-%dT%H:%M:%SZ"),
        fields.HOW: how.value,
    }
