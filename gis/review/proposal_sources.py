"""Where proposals come from: a search that runs beside the review, or a layer made elsewhere."""

from __future__ import annotations

import secrets
from pathlib import Path
from typing import Callable

from qgis.core import (
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsFeedback,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.api import fields
from ...core.api.errors import CancelledError, InputError
from ...core.api.missing import TRAITS_FIELD, TileRoofs, traits_in
from ...core.pipeline.extent import Extent
from ...core.pipeline.missing.mosaic import RoofMosaic
from ...core.pipeline.proposal_file import StoredProposal
from ..engine import engine_work
from ..footprints import Footprints, flattened, projected
from ..missing.search import LayerSearch

_LONG_SECONDS = 90  # a search that will take longer asks first
_TRAIT_DECIMALS = 3
_TOKEN_BYTES = 4


class ProposalSearch(QObject):
    """Make it on the layers' thread, and `run` it on another."""

    planned = pyqtSignal(str)  # the area, and the time to expect
    found = pyqtSignal(list, object)  # a tile's proposals and its QgsRectangle, in the layer's CRS

    def __init__(
        self,
        layer: QgsVectorLayer,
        imagery: QgsRasterLayer,
        context: QgsCoordinateTransformContext,
        extent: Extent | None = None,
    ) -> None:
        """`extent` is in the imagery's CRS."""
        super().__init__()
        self._layers, self._extent = LayerSearch(layer, imagery, context), extent
        self._to_layer = QgsCoordinateTransform(imagery.crs(), layer.crs(), context)
        self._token = secrets.token_hex(_TOKEN_BYTES)
        self._mosaic: RoofMosaic | None = None

    @property
    def has_roof_map(self) -> bool:
        """Of as much as has been searched."""
        return self._mosaic is not None

    def run(self, ask: Callable[[str], bool], feedback: QgsProcessingFeedback) -> int:
        """`ask` is given a notice before anything long. Gives how many roofs were proposed."""
        work, count = engine_work(feedback), 0
        search = self._layers.prepare(work.stage("Reading the result", 0, 0), self._extent, ask)
        plan = (
            f"Searching {search.grid.square_kilometres:,.2f} km² takes about "
            f"{_in_words(search.seconds)} on this computer."
        )
        meanwhile = "You can review the first proposals while the rest are found."
        if search.seconds > _LONG_SECONDS and not ask(f"{plan} {meanwhile}"):
            raise CancelledError("Cancelled.")
        self.planned.emit(plan)
        mosaic = RoofMosaic(search.grid)
        for tile in search.tiles(work):
            mosaic.add(tile)
            self._mosaic, proposals = mosaic, self._proposals_in(tile)
            self.found.emit(
                proposals, self._to_layer.transformBoundingBox(QgsRectangle(*tile.core))
            )
            count += len(proposals)
        return count

    def write_roof_map(self, path: Path) -> None:
        if self._mosaic is not None:
            with self._layers.roof_map(self._mosaic).staged(path):
                pass

    def _proposals_in(self, tile: TileRoofs) -> list[StoredProposal]:
        roofs = self._layers.in_own_crs(tile.roofs)
        traits = roofs.traits.astype(float).round(_TRAIT_DECIMALS).tolist()
        columns = zip(roofs.shapes.split(), roofs.confidence.tolist(), traits)
        return [StoredProposal(*values, self._token) for values in columns]


def holds_proposals(layer: QgsVectorLayer) -> bool:
    """Whether it looks like the output of `roofpin:findmissing`."""
    names = {name.lower() for name in layer.fields().names()}
    is_other = fields.STATUS in names or "rp_photo" in names
    return fields.CONFIDENCE in names and not is_other


def proposals_reader(
    layer: QgsVectorLayer, result: QgsVectorLayer
) -> Callable[[QgsFeedback], list[StoredProposal]]:
    """The work, for any thread, that reads the output of a search into the result's CRS."""
    context = result.transformContext()
    source, token = Footprints(layer, context), secrets.token_hex(_TOKEN_BYTES)
    if not holds_proposals(layer):
        raise InputError(f"{source.name} was not made by Find missing roofs; choose one that was.")
    to_result = QgsCoordinateTransform(layer.crs(), result.crs(), context)
    has_traits = layer.fields().lookupField(TRAITS_FIELD) >= 0

    def read(feedback: QgsFeedback) -> list[StoredProposal]:
        proposals = []
        for feature in (feature for batch in source.batches(feedback) for feature in batch):
            shape, given = flattened(feature.geometry()).makeValid(), feature[fields.CONFIDENCE]
            if shape.area() > 0 and projected(shape, to_result):
                chance = given if isinstance(given, (int, float)) and 0 <= given <= 1 else 0
                traits = traits_in(feature[TRAITS_FIELD]) if has_traits else []
                proposals.append(StoredProposal(shape.asWkb().data(), chance, traits, token))
        return proposals

    return read


def _in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{max(round(seconds, -1), 10):.0f} seconds"
    minutes = seconds / 60
    return f"{minutes:.0f} minutes" if minutes < 100 else f"{minutes / 60:,.1f} hours"
