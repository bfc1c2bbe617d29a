"""Bringing a result of format 1 up to format 2, in place."""

from __future__ import annotations

from qgis.core import QgsProject, QgsVectorLayer

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.pipeline.align.originals import room_in
from ..align.schema import new_field
from ..footprints import Footprints
from .readers import close_readers


def migrate(layer: QgsVectorLayer) -> None:
    """Add the missing fields, and fill in each original. Nothing that is there changes.

    This goes straight to the file or table. If it is cut short, the originals that it did not get
    to still follow from their offsets.
    """
    if fields.has_history(layer.fields().names()) and _missing(layer) == []:
        return
    if layer.isModified():
        raise InputError(
            f"{layer.name()} is from an earlier RoofPin and needs more fields; "
            "save or discard its edits first."
        )
    provider = layer.dataProvider()
    footprints = Footprints(layer, QgsProject.instance().transformContext())
    originals: dict[int, str | None] = {}
    for batch in footprints.batches(None):
        texts = footprints.originals.texts(batch, room_in(layer.source()))
        originals.update(zip((feature.id() for feature in batch), texts))
    del footprints  # a file that is being read cannot be altered
    close_readers(layer)

    names = provider.fields().names()
    in_the_way = {at: new for at, new in fields.own_columns(names).items() if new != names[at]}
    done = not in_the_way or provider.renameAttributes(in_the_way)
    layer.updateFields()
    added = [new_field(name, fields.TYPES.get(name, str)) for name in _missing(layer)]
    done = done and provider.addAttributes(added)
    layer.updateFields()
    index = provider.fields().lookupField(fields.ORIGINAL)
    values = {fid: {index: text} for fid, text in originals.items()}
    if not (done and provider.changeAttributeValues(values)):
        raise InputError(
            f"{layer.name()} is from an earlier RoofPin and cannot be given more fields; "
            "export it to a GeoPackage, and review that."
        )


def _missing(layer: QgsVectorLayer) -> list[str]:
    return [name for name in fields.NAMES if layer.fields().lookupField(name) < 0]
