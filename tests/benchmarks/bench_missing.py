"""Finding missing roofs with default settings, against its targets.

Name parts as arguments to run only those: rough, aligned, alone, speed, scale.
"""

import json
import subprocess
import sys

import geopandas
import numpy as np
import shapely
from osgeo import gdal

from roofpin.scripts.town import CORNER, EPSG, write_footprints
from support.data import DATA, ROOT
from support.mosaic import JPEG, RESOLUTION, SCENES, SIDE, square
from support.processing import run, start_qgis
from support.timing import qgis_process
from support.unmapped import best_ious

RESULTS = ROOT / "build" / "bench" / "missing"
TRAINING_SCENE = "banepa_town"
TARGETS = {"recall": 0.70, "precision": 0.75, "iou": 0.70}
ON_A_ROOF, FOUND_IOU, LEAST_AREA = 0.4, 0.25, 25  # as in the data's own scorer
FOOTPRINTS_PER_FALSE_ROOF, SECONDS_PER_KM2 = 50, 40


def scenes():
    found = sorted(path.parent for path in DATA.glob("align/*/rough.gpkg"))
    return [scene for scene in found if scene.name != TRAINING_SCENE]


def propose(scene, case):
    """For the result of aligning a case; `alone` has no footprints."""
    folder, given = RESULTS / case / scene.name, {"IMAGERY": scene / "image.tif"}
    if case != "alone":
        aligned = run("align", INPUT=scene / f"{case}.gpkg", OUTPUT=folder / "result.gpkg", **given)
        given["INPUT"] = aligned["OUTPUT"]
    run("findmissing", OUTPUT=folder / "missing.gpkg", **given)
    return folder / "missing.gpkg"


def judged(scene, case):
    """The proposals, the true roofs, and which proposals lie on none of those."""
    crs = geopandas.read_file(scene / "answers.gpkg", layer="aligned").crs
    found = geopandas.read_file(propose(scene, case)).to_crs(crs)
    truth = geopandas.read_file(scene / "truth.gpkg").to_crs(crs)
    truth.geometry = truth.make_valid()
    return found, truth, found.intersection(truth.union_all()).area < ON_A_ROOF * found.area


def verdict(is_met):
    return "met" if is_met else "MISSED"


def rough():
    for scene in scenes():
        propose(scene, "rough")
    scorer = [sys.executable, DATA / "align" / "score_missing.py", RESULTS / "rough", "--json"]
    figures = json.loads(subprocess.check_output(scorer))
    print(f"rough: {figures['proposed']} proposals for {figures['missing']} missing roofs")
    for name, least in TARGETS.items():
        print(
            f"  {name:9} {figures[name]:.3f}   at least {least} {verdict(figures[name] >= least)}"
        )


def aligned():
    """An upper bound, since the answers lack some real roofs: look at each false.gpkg."""
    false = footprints = 0
    for scene in scenes():
        found, _, is_false = judged(scene, "aligned")
        found[is_false].to_file(RESULTS / "aligned" / scene.name / "false.gpkg")
        false += is_false.sum()
        footprints += len(geopandas.read_file(scene / "aligned.gpkg"))
    rate = FOOTPRINTS_PER_FALSE_ROOF * false / footprints
    print(
        f"aligned: {false} proposals on no known roof for {footprints:,} footprints, "
        f"{rate:.2f} for {FOOTPRINTS_PER_FALSE_ROOF}   under 1 {verdict(rate < 1)}"
    )


def alone():
    best, false = [], []
    for scene in scenes():
        found, truth, is_false = judged(scene, "alone")
        whole = truth[~truth["cut"].astype(bool) & (truth.area >= LEAST_AREA)]
        best += list(best_ious(whole.geometry, found.geometry))
        false += list(is_false)
    hits = [iou for iou in best if iou >= FOUND_IOU]
    print(
        f"without footprints: recall {len(hits) / len(best):.3f}, "
        f"precision {1 - np.mean(false):.3f}, iou {np.mean(hits):.3f}"
    )


def write_area(square_kilometres):
    """A square of real scenes side by side, with nine in ten of their footprints."""
    size = round(1000 * square_kilometres**0.5 / RESOLUTION)
    imagery, shapes = RESULTS / f"area{square_kilometres}.tif", []
    RESULTS.mkdir(parents=True, exist_ok=True)
    with gdal.GetDriverByName("GTiff").Create(imagery, size, size, 3, options=JPEG) as raster:
        raster.SetGeoTransform((CORNER[0], RESOLUTION, 0, CORNER[1], 0, -RESOLUTION))
        raster.SetProjection(f"EPSG:{EPSG}")
        for number, (x, y) in enumerate(SIDE * np.array(list(np.ndindex((-(-size // SIDE),) * 2)))):
            pixels, roofs = square(SCENES[number % len(SCENES)])
            raster.WriteArray(pixels[:, : size - y, : size - x], int(x), int(y))
            corner = CORNER + RESOLUTION * np.array([x, -y - SIDE])
            kept = roofs[np.arange(len(roofs)) % 10 > 0]
            shapes += list(shapely.transform(kept, lambda points, at=corner: points + at))
    return imagery, write_footprints(imagery.with_suffix(".gpkg"), np.array(shapes))


def timed(square_kilometres):
    imagery, footprints = write_area(square_kilometres)
    output = RESULTS / "timed.gpkg"
    cost = qgis_process("findmissing", INPUT=footprints, IMAGERY=imagery, OUTPUT=output)
    each = cost.seconds / square_kilometres
    print(
        f"{square_kilometres} km², cold, from files to file: {cost.seconds:.1f} s, "
        f"{cost.megabytes:,.0f} MB, {len(geopandas.read_file(output)):,} proposals; "
        f"{each:.1f} s a km²   at most {SECONDS_PER_KM2} {verdict(each <= SECONDS_PER_KM2)}"
    )


PARTS = {
    "rough": rough,
    "aligned": aligned,
    "alone": alone,
    "speed": lambda: timed(1),
    "scale": lambda: timed(10),
}

if __name__ == "__main__":
    start_qgis()
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
        sys.stdout.flush()
