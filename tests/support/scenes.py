"""The synthetic town as files, and results as arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeatureRequest,
    QgsVectorLayer,
)

from roofpin.scripts.town import EPSG, Town, make_town, overlaps, write_footprints


@dataclass(frozen=True)
class TownFiles:
    town: Town
    imagery: Path
    footprints: Path  # displaced by `town.leaning_offsets()`


def write_town(folder, **options):
    town = make_town(**options)
    displaced = town.displaced(town.leaning_offsets())
    footprints = write_footprints(folder / "footprints.gpkg", displaced)
    return TownFiles(town, town.write_image(folder / "imagery.tif"), footprints)


class Result:
    """A layer's features in order of `bid`, with their shapes in the town's CRS."""

    def __init__(self, source):
        self.layer = source if isinstance(source, QgsVectorLayer) else QgsVectorLayer(str(source))
        crs = QgsCoordinateReferenceSystem(f"EPSG:{EPSG}")
        request = QgsFeatureRequest().setDestinationCrs(crs, QgsCoordinateTransformContext())
        self.features = sorted(self.layer.getFeatures(request), key=lambda f: int(f["bid"]))

    def __getitem__(self, field):
        return np.array([feature[field] for feature in self.features])

    @property
    def shapes(self):
        flat = [f.geometry().constGet().segmentize() for f in self.features]
        return shapely.force_2d(shapely.from_wkb([shape.asWkb().data() for shape in flat]))

    @property
    def offsets(self):
        return np.column_stack([self["rp_dx_m"], self["rp_dy_m"]])

    @property
    def passed(self):
        return np.isin(self["rp_status"], ["aligned", "unchanged"])

    def iou(self, roofs):
        return overlaps(self.shapes, roofs[self["bid"].astype(int)])
