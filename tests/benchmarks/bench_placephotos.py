"""`roofpin:placephotos`: its links on real photos, and its speed on a generated flight.

`links` or `speed` as an argument runs one of the two. ROOFPIN_PHOTOS shortens the flight.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import rasterio
import shapely
from geopandas import GeoDataFrame
from PIL import Image, ImageOps
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer

from roofpin.core.api.locate import LoadModels, View
from roofpin.core.pipeline.locate.finder import Finder
from roofpin.core.pipeline.locate.run import default_area
from roofpin.gis.engine import ENGINE, engine_work
from roofpin.gis.imagery import open_imagery
from roofpin.gis.locate.album import open_photo
from roofpin.gis.locate.models import choose_models
from roofpin.gis.settings import profile_folder
from roofpin.scripts.locate_views import Shot, write_photo
from roofpin.scripts.town import CORNER, make_town, write_footprints
from support.data import DATA, ROOT
from support.processing import run, start_qgis
from support.timing import cost_of

FOLDER = ROOT / "build" / "bench" / "placephotos"
PLACES = ("locate/airfield_shelters", "posed/brighton_park", "posed/lewis_arena")
SAMPLED = 13  # one photo in this many is also opened as the dock does it
LINES, PHOTOS_A_LINE = 10, 20
PHOTOS = int(os.environ.get("ROOFPIN_PHOTOS", LINES * PHOTOS_A_LINE))


def place(folder, imagery, footprints):
    shutil.rmtree(profile_folder() / "placements", ignore_errors=True)
    outputs = {"OUTPUT": FOLDER / "photos.gpkg", "OUTPUT_LINKS": FOLDER / "links.gpkg"}
    layers = {"IMAGERY": imagery, "FOOTPRINTS": footprints, "ID_FIELD": "bid"}
    run("placephotos", FOLDER=folder, **layers, **outputs)
    return [list(QgsVectorLayer(str(path)).getFeatures()) for path in outputs.values()]


def write_true_boxes(home, queries, path):
    """As footprints, each with its index in the list that is given back as `bid`."""
    boxes = [list(box) for box in dict.fromkeys(tuple(query["target_box"]) for query in queries)]
    with rasterio.open(home / "reference.tif") as raster:
        shapes = [shapely.box(*raster.transform * b[:2], *raster.transform * b[2:]) for b in boxes]
        GeoDataFrame({"bid": range(len(boxes))}, geometry=shapes, crs=raster.crs).to_file(path)
    return boxes


def measure_links():
    counts = np.zeros(3, int)
    for home in (DATA / name for name in PLACES):
        queries = json.loads((home / "queries.json").read_text())
        footprints = FOLDER / f"{home.name}.gpkg"
        boxes = write_true_boxes(home, queries, footprints)
        photos, links = place(home / "photos", home / "reference.tif", footprints)
        middles = {
            (Path(f["rp_photo"]).name, f["rp_src_id"]): (f["rp_px"], f["rp_py"]) for f in links
        }
        gaps = []  # as shares of the photo's width
        for query in queries:
            middle = middles.get((Path(query["photo"]).name, boxes.index(query["target_box"])))
            width = ImageOps.exif_transpose(Image.open(home / query["photo"])).width
            gaps.append(np.hypot(*np.subtract(middle or np.inf, query["click"])) / width)
        near, linked = np.less(gaps, 1 / 20).sum(), np.isfinite(gaps).sum()
        found = sum(photo["rp_verdict"] == "found" for photo in photos)
        print(
            f"{home.name}: placed {found} of {len(photos)} photos; of {len(gaps)} clicks, {linked} "
            f"linked, {near} within a twentieth of the width. Gaps: {np.round(gaps, 3).tolist()}"
        )
        counts += near, linked, len(gaps)
    print(f"within a twentieth of the width: {counts[0] / counts[2]:.0%} of {counts[2]} clicks")


def flat_view(town, shot):
    """Without walls, which would take longer to render than the photo takes to place."""
    rays = shot.rays()
    east, north = (
        (shot.place - shot.height * rays[:, :2] / rays[:, 2:] - CORNER) / town.resolution
    ).T
    x, y = np.float32([east, len(town.image) - north]).reshape(2, *shot.size[::-1])
    return cv2.remap(town.image, x, y, cv2.INTER_LINEAR, borderValue=(110, 125, 85))


def write_flight(town, folder, count):
    """Back and forth over the town, with tags that are 5 m and 8 degrees off."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    height, width = np.multiply(town.image.shape[:2], town.resolution)
    west, south = np.min([roof.bounds[:2] for roof in town.roofs], axis=0)
    for number in range(count):
        line, step = divmod(number, PHOTOS_A_LINE)
        along = (step if line % 2 else PHOTOS_A_LINE - 1 - step) / PHOTOS_A_LINE
        place = west + (0.1 + 0.75 * along) * width, south + (0.1 + 0.75 * line / LINES) * height
        shot, path = Shot(place, 70, 90 if line % 2 else 270, -70), folder / f"{number:03}.jpg"
        write_photo(path, flat_view(town, shot), shot.spoiled(5, 8, number))
    return sorted(folder.iterdir())


def processor_seconds():
    return sum(psutil.Process(ENGINE.pid).cpu_times()[:2]) + time.process_time()


def report(title, count, work):
    before = processor_seconds()
    with cost_of() as cost:
        outcome = work()
    print(
        f"{title}: {60 * count / cost.seconds:.1f} photos a minute on {count}, "
        f"{(processor_seconds() - before) / count:.2f} s of CPU each, {cost.megabytes:.0f} MB"
    )
    return outcome


def measure_speed():
    town = make_town(0, (6, 9))
    path = town.write_image(FOLDER / "town.tif")
    footprints = write_footprints(FOLDER / "town.gpkg", town.roofs)
    photos = write_flight(town, FOLDER / "flight", PHOTOS)
    imagery = open_imagery(QgsRasterLayer(str(path)), QgsProject.instance().transformContext())
    models, work = choose_models(View.DRONE), engine_work()
    ENGINE.call(LoadModels(models))

    sample = photos[::SAMPLED]

    def open_one_by_one():
        for photo in (open_photo(str(one), None, True) for one in sample):
            Finder(photo, imagery, default_area(photo, imagery, work), models, None).prepare(work)

    report("opened one by one", len(sample), open_one_by_one)
    placed, _ = report(
        "placephotos", len(photos), lambda: place(photos[0].parent, path, footprints)
    )
    print(f"found: {sum(photo['rp_verdict'] == 'found' for photo in placed)} of {len(placed)}")


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    start_qgis()
    parts = sys.argv[1:] or ["links", "speed"]
    if "links" in parts and (DATA / "posed").is_dir():
        measure_links()
    elif "links" in parts:
        print(f"Skipped the links: no real data at {DATA}; set ROOFPIN_DATA.")
    if "speed" in parts:
        measure_speed()


if __name__ == "__main__":
    main()
