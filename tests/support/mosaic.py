"""Large inputs for benchmarks: five real scenes side by side, repeated."""

import functools
import math

import numpy as np
import shapely
from osgeo import gdal, ogr

from roofpin.core.align.outlines import translated
from roofpin.core.align.walls import join
from roofpin.scripts.town import CORNER, EPSG, write_footprints
from support.data import DATA

SCENES = ("mexico_10", "joplin_0", "brazil", "banepa_town", "socal")
RESOLUTION, SIDE = 0.5, 768  # of each scene's square, in metres and pixels
JPEG = ["TILED=YES", "COMPRESS=JPEG", "PHOTOMETRIC=YCBCR", "JPEG_QUALITY=90", "BIGTIFF=YES"]


@functools.cache
def square(scene):
    """A scene's (3, SIDE, SIDE) pixels, and its roofs in metres from the south-west corner."""
    source = ogr.Open(DATA / "align" / scene / "answers.gpkg")
    layer = source.GetLayer("aligned")
    roofs = shapely.from_wkb([bytes(feature.geometry().ExportToWkb()) for feature in layer])
    crs, path = layer.GetSpatialRef().ExportToWkt(), DATA / "align" / scene / "image.tif"
    west, south = shapely.total_bounds(roofs)[:2]
    bounds = (west, south, west + SIDE * RESOLUTION, south + SIDE * RESOLUTION)
    options = {"outputBounds": bounds, "width": SIDE, "height": SIDE, "resampleAlg": "cubic"}
    pixels = gdal.Warp("", path, format="MEM", dstSRS=crs, **options).ReadAsArray()[:3]
    roofs = roofs[shapely.box(*bounds).buffer(-16).contains(roofs) & shapely.is_valid(roofs)]
    return pixels, shapely.transform(shapely.force_2d(roofs), lambda points: points - (west, south))


def leaning(roofs, random):
    groups = join(roofs, np.broadcast_to(np.eye(2), (len(roofs), 2, 2)))
    lengths = random.gamma(6, 0.9, (len(roofs), 1)).clip(max=13)
    return translated(
        roofs, (lengths * [0.6, 0.8] + random.normal(0, 0.5, (len(roofs), 2)))[groups]
    )


def layout(buildings):
    """The squares a side, each square's scene, and the displaced footprints on them."""
    mean = np.mean([len(square(scene)[1]) for scene in SCENES])
    across = math.ceil(math.sqrt(1.05 * buildings / mean))
    random, scenes, footprints = np.random.default_rng(0), {}, []
    for number, place in enumerate(np.ndindex(across, across)):
        if sum(map(len, footprints)) < buildings:
            scenes[place] = scene = SCENES[number % len(SCENES)]
            corner = CORNER + np.array(place) * SIDE * RESOLUTION
            shapes = leaning(square(scene)[1], random)
            footprints.append(translated(shapes, np.tile(corner, (len(shapes), 1))))
    return across, scenes, np.concatenate(footprints)[:buildings]


def write_mosaic(folder, buildings, spacing=1):
    """Paths of a JPEG-compressed GeoTIFF and of footprints, which are kept for the next call.

    With a `spacing` above 1, the squares lie that many sides apart in an otherwise empty raster.
    """
    imagery, footprints = (folder / f"mosaic{buildings}x{spacing}.{e}" for e in ("tif", "gpkg"))
    if footprints.exists():
        return imagery, footprints
    folder.mkdir(parents=True, exist_ok=True)
    across, scenes, shapes = layout(buildings)
    size, metres = across * spacing * SIDE, SIDE * RESOLUTION
    options = [*JPEG, "SPARSE_OK=YES"]
    with gdal.GetDriverByName("GTiff").Create(imagery, size, size, 3, options=options) as raster:
        top = CORNER[1] + size * RESOLUTION
        raster.SetGeoTransform((CORNER[0], RESOLUTION, 0, top, 0, -RESOLUTION))
        raster.SetProjection(f"EPSG:{EPSG}")
        for (x, y), scene in scenes.items():
            raster.WriteArray(square(scene)[0], x * spacing * SIDE, size - (y * spacing + 1) * SIDE)
    places = (shapely.get_coordinates(shapely.centroid(shapes)) - CORNER) // metres
    write_footprints(footprints, translated(shapes, places * metres * (spacing - 1)))
    return imagery, footprints
