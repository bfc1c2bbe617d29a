"""Locate's part of the demo: from a click in an oblique photo to the outline on the map."""

from __future__ import annotations

from pathlib import Path

import shapely
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback, QgsVectorLayer

from ..core.geometry import iou
from .locate_views import Shot, central_roof, render, write_photo
from .town import Town


def demo_locate(town: Town, imagery: Path, folder: Path) -> Path:
    roof = central_roof(town)
    shot = Shot.from_the_air(roof, heading=130)
    photo = write_photo(folder / "drone.jpg", render(town, shot), shot.spoiled(10, 20))
    result, (x, y) = folder / "located.gpkg", shot.click_on(roof)
    parameters = {
        "PHOTO": str(photo),
        "CLICKS": f"{x},{y}",
        "IMAGERY": str(imagery),
        "OUTPUT": str(result),
    }
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("roofpin:locate")
    algorithm.run(parameters, QgsProcessingContext(), QgsProcessingFeedback(), {}, False)
    best = next(QgsVectorLayer(str(result)).getFeatures("rp_rank = 1"))
    overlap = iou(shapely.from_wkb(bytes(best.geometry().asWkb())), roof)
    print(f"Locate: the click at {x},{y} in {photo.name} gave its roof with IoU {overlap:.2f}")
    return result
