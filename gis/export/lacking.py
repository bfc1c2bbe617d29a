"""Buildings of the original layer that a result lacks.

One may have been deleted from the result while RoofPin was not watching, be new in the original,
or never have been aligned. Nothing tells those apart, so a person must.
"""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsFeature, QgsVectorLayer

from ...core.api import fields
from ...core.api.statuses import Status
from ...core.pipeline.align.originals import room_in
from ..footprints import Footprints
from ..review.edits import Change, as_type, covers_most_of
from ..review.keeper import Keeper
from ..review.migration import migrate
from .matching import Match, Matcher, Member


def lacking_buildings(matcher: Matcher, matches: dict[Member, Match]) -> list[QgsFeature]:
    """One that somebody has redrawn is not among them, even where no key says whose it is."""
    redrawn = set()
    for member in (member for member, match in matches.items() if match.target is None):
        outline = member.shape if member.before is None else member.before
        for feature in matcher.unclaimed_near(outline.boundingBox()):
            shape = feature.geometry()
            if covers_most_of(shape, outline) or covers_most_of(outline, shape):
                redrawn.add(feature.id())
    unclaimed = (one for fid, one in matcher.unclaimed.items() if fid not in redrawn)
    return [feature for feature in unclaimed if feature.geometry().area() > 0]


def put_up_for_review(
    result: QgsVectorLayer, original: QgsVectorLayer, features: Sequence[QgsFeature]
) -> None:
    """Copy features of the original into the result, at the head of its queue, as one undo step."""
    migrate(result)
    source, target = (Footprints(one, result.transformContext()) for one in (original, result))
    keys = {result.fields().at(at).name() for at in result.primaryKeyAttributes()}
    columns = fields.own_columns(source.fields.names())
    shapes = [feature.geometry() for feature in features]
    texts, changes = target.originals.encode(shapes, room_in(result.source())), []
    for feature, shape, text in zip(features, shapes, texts):
        values = {
            **{name: feature[at] for at, name in columns.items() if name not in keys},
            **dict.fromkeys((fields.DX, fields.DY, fields.CONFIDENCE), 0.0),
            fields.STATUS: Status.REVIEW.value,
            fields.SOURCE_ID: source.source_id(feature),
            fields.ORIGINAL: text,
        }
        changes.append(Change(None, values, as_type(result.wkbType(), shape)))
    Keeper.of(result).write(f"Take up {len(changes):,} buildings", changes)
