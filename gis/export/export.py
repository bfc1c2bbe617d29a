"""Writing a result of Align or of Locate to a file."""

from __future__ import annotations

import filecmp
import math
import shutil
from contextlib import closing
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFeedback,
    QgsFields,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ...core.api.errors import InputError
from ...core.api.fields import NAMES as ALIGN_FIELDS
from ...core.api.fields import is_result
from ...core.api.files import staged
from ..align.record import reference_to
from ..engine import check_cancelled
from ..footprints import Footprints
from ..locate.features import FIELD_NAMES as LOCATE_FIELDS
from ..output import refuse_replacing, vector_file
from ..output.layer_file import available_formats
from .choice import Choice, is_located, request_for

_MASK = "rp_mask"


def formats() -> dict[str, str]:
    """The suffix and name of each format that this GDAL writes."""
    return {form.suffixes[0]: form.name for form in available_formats()}


def _our_fields(fields: QgsFields) -> tuple[str, ...]:
    """An analyst's own field may begin with `rp_` too."""
    if is_result(fields.names()):
        return ALIGN_FIELDS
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
        self._source = QgsVectorLayerFeatureSource(layer)
        self._path, self._table, self._choice = path, table, choice
        self._crs = crs if crs is not None and crs.isValid() else layer.crs()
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
        transform = QgsCoordinateTransform(layer.crs, self._crs, layer.context)
        mask_at, count = layer.fields.lookupField(_MASK), 0
        features = closing(self._source.getFeatures(request_for(self._choice, layer.fields)))
        form = (kept_fields, layer.wkb_type, self._crs, layer.context, self._table, layer.key_field)
        with features as chosen, vector_file(self._path, *form, feedback=feedback) as sink:
            for feature in chosen:
                check_cancelled(feedback)
                values = feature.attributes()
                if mask_at >= 0 and values[mask_at]:
                    values[mask_at] = self._copy_mask(self._home / values[mask_at])
                feature.setAttributes([values[index] for index in self._kept])
                self._reproject(feature, transform)
                sink.add([feature])
                count += 1
                if feedback is not None and count % 1000 == 0:
                    feedback.setProgress(100 * count / layer.count)
            if not count:
                raise InputError(f"{layer.name} has no such features; choose others to export.")
        self.notes = sink.notes
        return sink.destination, count

    def _reproject(self, feature: QgsFeature, transform: QgsCoordinateTransform) -> None:
        if transform.isShortCircuited() or not feature.hasGeometry():
            return
        geometry = feature.geometry()
        try:
            geometry.transform(transform)
            # PROJ reports some places that a CRS cannot show only by infinite coordinates.
            shown = math.isfinite(geometry.constGet().perimeter())
        except QgsCsException:
            shown = False
        if not shown:
            raise InputError(
                f"Feature {feature.id()} lies outside {self._crs.userFriendlyIdentifier()}; "
                "choose a CRS that covers the whole layer."
            )
        feature.setGeometry(geometry)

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
