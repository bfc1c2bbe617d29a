"""Any raster layer as imagery."""

from __future__ import annotations

from qgis.core import QgsCoordinateTransformContext, QgsRasterLayer

from ..core.api.errors import InputError
from ..core.pipeline.imagery import Imagery
from .ground import QgisProjection
from .pixels.files import FilePixels, dataset_of
from .pixels.providers import ProviderPixels


def open_imagery(layer: QgsRasterLayer | None, context: QgsCoordinateTransformContext) -> Imagery:
    """Call it on the layer's thread, then use the imagery on any one."""
    if layer is None or not layer.isValid() or layer.renderer() is None:
        raise InputError("The imagery cannot be opened; choose a raster layer that QGIS draws.")
    if not layer.crs().isValid():
        raise InputError(f"{layer.name()} has no CRS; set one in its layer properties.")
    projection, dataset = QgisProjection(layer.crs(), context), dataset_of(layer)
    if dataset is None:
        return Imagery(ProviderPixels(layer, projection))
    return Imagery(FilePixels(layer, dataset, projection))
