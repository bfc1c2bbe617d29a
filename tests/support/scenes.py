"""The synthetic town as files, and results as arrays."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from osgeo import ogr, osr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsVectorLayer,
)

from roofpin.core.geometry import iou
from roofpin.scripts.town import CORNER, EPSG, Town, make_town, write_footprints
from support.processing import run


@dataclass(frozen=True, repr=False)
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
        return iou(self.shapes, roofs[self["bid"].astype(int)])


def align(folder, footprints, imagery, **parameters):
    """Run `roofpin:align` into a new file. `footprints` may be an array of shapes."""
    number = len(list(folder.glob("result*")))
    if isinstance(footprints, np.ndarray):
        footprints = write_footprints(folder / f"input{number}.gpkg", footprints)
    parameters = {"OUTPUT": folder / f"result{number}.gpkg", **parameters}
    outputs = run("align", INPUT=footprints, IMAGERY=imagery, **parameters)
    result = Result(outputs["OUTPUT"])
    result.outputs = outputs
    return result


def memory_layer(kind, wkts, fields=""):
    """A scratch layer in the town's CRS, with the geometries numbered in `bid`."""
    layer = QgsVectorLayer(f"{kind}?crs=EPSG:{EPSG}&field=bid:integer{fields}", "Shapes", "memory")
    for number, wkt in enumerate(wkts):
        feature = QgsFeature(layer.fields())
        feature["bid"] = number
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        assert layer.dataProvider().addFeature(feature)
    return layer


def mixed_layer(folder, wkts, notes):
    """A GeoPackage layer that declares no geometry type, with the fields `bid` and `note`."""
    path, crs = folder / f"mixed{len(list(folder.iterdir()))}.gpkg", osr.SpatialReference()
    crs.ImportFromEPSG(EPSG)
    with ogr.GetDriverByName("GPKG").CreateDataSource(path) as source:
        layer = source.CreateLayer("mixed", crs)
        layer.CreateFields([ogr.FieldDefn("bid", ogr.OFTInteger), ogr.FieldDefn("note")])
        for number, (wkt, note) in enumerate(zip(wkts, notes)):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature["bid"], feature["note"] = number, note
            feature.SetGeometry(
                ogr.CreateGeometryFromWkb(QgsGeometry.fromWkt(wkt).asWkb().data()) if wkt else None
            )
            layer.CreateFeature(feature)
    return QgsVectorLayer(str(path))


def painted(path, roofs, size, resolution=0.25, colours=((170, 90, 70), (200, 200, 205))):
    """Flat roofs on grainy grass; `size` is in metres from the town's corner."""
    random = np.random.default_rng(0)
    width, height = (np.array(size) / resolution).astype(int)
    image = np.full((height, width, 3), (90, 120, 70), np.uint8)
    for number, roof in enumerate(roofs):
        points = (shapely.get_coordinates(roof) - CORNER) / resolution * [1, -1] + [0, height]
        corners = np.round(16 * (points - 0.5)).astype(np.int32)
        cv2.fillPoly(image, [corners], colours[number % len(colours)], shift=4)
    image = cv2.GaussianBlur(image, (0, 0), 0.7) + random.integers(
        0, 9, (height, width, 1), np.uint8
    )
    return Town(image, resolution, np.array(roofs), np.arange(len(roofs))).write_image(path)


def box(west, south, width, height):
    """In metres from the town's corner."""
    return shapely.box(
        *(CORNER + np.array([west, south])), *(CORNER + np.array([west + width, south + height]))
    )
