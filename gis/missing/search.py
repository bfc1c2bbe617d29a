"""A search for missing roofs, from QGIS's layers. The dock and the algorithm both use it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Callable

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ...core.api.align import Shapes
from ...core.api.locate import Models
from ...core.api.missing import NO_CHANCE, ProposedRoofs
from ...core.api.models import DINOV2, SAM2
from ...core.pipeline.extent import Extent
from ...core.pipeline.missing.known import NO_FOOTPRINTS
from ...core.pipeline.missing.mosaic import RoofMosaic
from ...core.pipeline.missing.search import RoofSearch
from ...core.pipeline.work import Work
from ..align.originals import from_wkb
from ..engine import ENGINE
from ..footprints import Footprints, projected
from ..imagery import open_imagery
from ..locate.models import FOLDERS
from ..output.crs import output_crs
from ..output.geotiff import GeoTiff
from ..review.sources import proposal_file_of


class LayerSearch:
    """Make it on the layers' thread; use it on any one. `crs` is the layer's, or the imagery's."""

    def __init__(
        self,
        layer: QgsVectorLayer | None,
        imagery: QgsRasterLayer | None,
        context: QgsCoordinateTransformContext,
    ) -> None:
        self._footprints = None if layer is None else Footprints(layer, context)
        self._proposals = None if layer is None else proposal_file_of(layer)
        self.imagery, self._context = open_imagery(imagery, context), context
        self.crs = self.imagery.crs if layer is None else layer.crs()
        self._models = Models(
            sam_checkpoint=FOLDERS[SAM2].get(), features_folder=FOLDERS[DINOV2].get()
        )
        ENGINE.start()

    def prepare(
        self,
        work: Work,
        extent: Extent | None = None,
        may_download: Callable[[str], bool] = lambda notice: True,
    ) -> RoofSearch:
        """Read the footprints and the dismissed proposals. `extent` is in the imagery's CRS."""
        footprints, crs = self._footprints, self.imagery.crs
        dismissed = self._proposals.dismissed_shapes() if self._proposals else []
        return RoofSearch(
            footprints.read(crs, work) if footprints else NO_FOOTPRINTS,
            footprints.name if footprints else "",
            self.imagery,
            work,
            extent,
            self._reprojected(dismissed, self.crs, crs),
            self._models,
            may_download,
        )

    def in_own_crs(self, roofs: ProposedRoofs) -> ProposedRoofs:
        shapes = self._reprojected(roofs.shapes.split(), self.imagery.crs, self.crs)
        kept = [row for row, wkb in enumerate(shapes.split()) if wkb]
        return replace(roofs, shapes=shapes)[np.array(kept, int)]

    def roof_map(self, mosaic: RoofMosaic) -> GeoTiff:
        crs = output_crs(self.imagery.crs)
        return GeoTiff(mosaic.chance[None], mosaic.origin, mosaic.step, crs, NO_CHANCE)

    def _reprojected(
        self,
        shapes: Sequence[bytes],
        source: QgsCoordinateReferenceSystem,
        target: QgsCoordinateReferenceSystem,
    ) -> Shapes:
        """Those that have no place in `target` become empty."""
        transform = QgsCoordinateTransform(source, target, self._context)
        return Shapes.of(
            [
                shape.asWkb().data() if projected(shape, transform) else b""
                for shape in map(from_wkb, shapes)
            ]
        )
