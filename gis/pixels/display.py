"""What the user has chosen to see of a raster layer."""

from __future__ import annotations

import math
from typing import Any

from qgis.core import QgsMultiBandColorRenderer, QgsRasterLayer, QgsSingleBandGrayRenderer

from ...core.pipeline.pixels.raster import no_data_range


def shown_bands(layer: QgsRasterLayer) -> tuple[int, ...]:
    """Red, green and blue, or one grey. There are none where colours are not the bands' values."""
    renderer = layer.renderer()
    if isinstance(renderer, QgsSingleBandGrayRenderer):
        return tuple(renderer.usesBands())
    if isinstance(renderer, QgsMultiBandColorRenderer):
        chosen = (renderer.redBand(), renderer.greenBand(), renderer.blueBand())
        return chosen if min(chosen) > 0 else tuple(number for number in chosen if number > 0)[:1]
    return ()


def no_data_of(
    layer: QgsRasterLayer, band: int, declared: float | None
) -> tuple[tuple[float, float], ...]:
    """The source's own value unless it is switched off, and those added under Transparency."""
    provider, transparency = layer.dataProvider(), layer.renderer().rasterTransparency()
    ranges = [(each.min(), each.max()) for each in provider.userNoDataValues(band)]
    if transparency is not None and len(shown_bands(layer)) < 3:
        entries = filter(_is_invisible, transparency.transparentSingleValuePixelList())
        ranges += [(entry.min, entry.max) for entry in entries]
    return (
        *no_data_range(declared if provider.useSourceNoDataValue(band) else None),
        *((_bound(low, -math.inf), _bound(high, math.inf)) for low, high in ranges),
    )


def hidden_colours(layer: QgsRasterLayer) -> tuple[tuple[float, float, float], ...]:
    transparency = layer.renderer().rasterTransparency()
    if transparency is None or len(shown_bands(layer)) < 3:
        return ()
    entries = filter(_is_invisible, transparency.transparentThreeValuePixelList())
    return tuple((entry.red, entry.green, entry.blue) for entry in entries)


def _is_invisible(entry: Any) -> bool:
    # QGIS 3.38 turned transparency into opacity.
    return bool(
        entry.opacity == 0 if hasattr(entry, "opacity") else entry.percentTransparent == 100
    )


def _bound(value: float, open_end: float) -> float:
    return open_end if math.isnan(value) else value
