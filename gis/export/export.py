"""Writing a result of Align or of Locate to a file."""

from __future__ import annotations

import filecmp
import math
import os
import shutil
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFeedback,
    QgsFields,
    QgsGeometry,
    QgsVectorLayer,
)

from ...core.api.errors import InputError
from ...core.api.fields import NAMES as ALIGN_FIELDS
from ...core.api.fields import ORIGINAL, has_history, is_result, own_columns
from ...core.api.files import staged
from ...core.pipeline.align.originals import room_in, shortened
from ..align.originals import Originals
from ..align.record import reference_to
from ..footprints import Footprints
from ..locate.features import FIELD_NAMES as LOCATE_FIELDS
from ..output import refuse_replacing, vector_file
from ..output.layer_file import available_formats
from .choice import Choice, chosen, is_located

_MASK, _PHOTO = "rp_mask", "rp_photo"


def formats() -> dict[str, str]:
    """The suffix and name of each format that this GDAL writes."""
    return {form.suffixes[0]: form.name for form in available_formats()}


def _our_fields(fields: QgsFields) -> tuple[str, ...]:
    """An analyst's own field may begin with `rp_` too."""
    if is_result(fields.names()):
        own = {fields.at(index).name().lower() for index in own_columns(fields.names())}
        return tuple(name for name in ALIGN_FIELDS if name not in own)
    return LOCATE_FIELDS if is_located(fields) else ()


class Export:
    """Make it on the layer's thread; `run` it on any. Unsaved edits are exported too."""

    def __init__(
        self,
        layer: QgsVectorLayer,
        path: Path,
        context: QgsCoordinateTransformContext,
        crs: QgsCoordinateReferenceSystem | None = None,
        choice: Choice = Choice.ALL,
        with_rp_fields: bool = True,
        table: str | None = None,
    ) -> None:
        """`table` names the layer within a GeoPackage, whose other layers stay."""
        refuse_replacing(layer, path, table)
        self._layer = Footprints(layer, context)
        self._path, self._table, self._choice = path, table, choice
        self._crs = crs if crs is not None and crs.isValid() else layer.crs()
        self._transform = QgsCoordinateTransform(layer.crs(), self._crs, context)
        ours = _our_fields(layer.fields())
        self._kept = [
            index
            for index, name in enumerate(layer.fields().names())
            if with_rp_fields or name.lower() not in ours
        ]
        self._home = Path(reference_to(layer).path).parent
        self._new_masks: list[Path] = []
        self.notes: list[str] = []  # after the run, what the format could not hold as it was

    def run(self, feedback: QgsFeedback | None = None) -> tuple[str, int]:
        """The written layer's source, and how many features it has."""
        try:
            return self._write(feedback)
        except BaseException:
            for mask in self._new_masks:
                mask.unlink(missing_ok=True)
            raise

    def _write(self, feedback: QgsFeedback | None) -> tuple[str, int]:
        layer, kept_fields = self._layer, QgsFields()
        for index in self._kept:
            kept_fields.append(layer.fields.at(index))
        form = (kept_fields, layer.wkb_type, self._crs, layer.context, self._table, layer.key_field)
        count = 0
        with vector_file(self._path, *form, feedback=feedback) as sink:
            for batch in layer.batches(feedback):
                features = chosen(self._choice, batch, layer.fields)
                self._carry_originals(features)
                for feature in features:
                    self._carry_files(feature)
                    feature.setGeometry(self._reprojected(feature.geometry(), feature.id()))
                    values = feature.attributes()
                    feature.setAttributes([values[index] for index in self._kept])
                sink.add(features)
                count += len(features)
                if feedback is not None:
                    feedback.setProgress(100 * count / layer.count)
            if not count:
                raise InputError(f"{layer.name} has no such features; choose others to export.")
        self.notes = sink.notes
        return sink.destination, count

    def _carry_originals(self, features: list[QgsFeature]) -> None:
        """So that the export is a whole result too, in its own CRS and format."""
        layer, room = self._layer, room_in(str(self._path))
        if not (is_result(layer.fields.names()) and has_history(layer.fields.names())):
            return
        if self._transform.isShortCircuited():
            texts = shortened(layer.originals.column(features, ORIGINAL), room)
        else:
            outlines = zip(layer.originals.outlines(features), features)
            shapes = (shape and self._reprojected(shape, one.id()) for shape, one in outlines)
            texts = Originals(layer.fields, self._crs, layer.context).encode(shapes, room)
        for feature, text in zip(features, texts):
            feature[ORIGINAL] = text

    def _carry_files(self, feature: QgsFeature) -> None:
        """The paths in Locate's results come to start from the export's folder."""
        mask_at, photo_at = map(self._layer.fields.lookupField, (_MASK, _PHOTO))
        if mask_at in self._kept and feature[mask_at]:
            feature[mask_at] = self._copy_mask(self._home / feature[mask_at])
        if is_located(self._layer.fields) and Path(feature[photo_at] or "").is_absolute():
            photo = Path(feature[photo_at])
            same_drive = photo.anchor == self._path.absolute().anchor
            way = os.path.relpath(photo, self._path.parent) if same_drive else photo.name
            feature[photo_at] = Path(way).as_posix()

    def _reprojected(self, geometry: QgsGeometry, fid: int) -> QgsGeometry:
        if self._transform.isShortCircuited() or geometry.isNull():
            return geometry
        try:
            geometry.transform(self._transform)
            # PROJ reports some places that a CRS cannot show only by infinite coordinates.
            shown = math.isfinite(geometry.constGet().perimeter())
        except QgsCsException:
            shown = False
        if not shown:
            raise InputError(
                f"Feature {fid} lies outside {self._crs.userFriendlyIdentifier()}; "
                "choose a CRS that covers the whole layer."
            )
        return geometry

    def _copy_mask(self, mask: Path) -> str:
        """Put a mask beside the export, and give its path from there."""
        if mask.suffix.lower() != ".tif" or not mask.is_file():
            raise InputError(f"The mask {mask} is missing; restore it, or clear its {_MASK} field.")
        copy = self._path.parent / f"{self._path.stem}_masks" / mask.name
        if not copy.exists():
            with staged(copy) as draft:
                shutil.copyfile(mask, draft)
            self._new_masks.append(copy)
        elif not filecmp.cmp(mask, copy, shallow=False):
            raise InputError(f"{copy} exists and is another mask; export under another name.")
        return copy.relative_to(self._path.parent).as_posix()
