"""Align's speed and memory, as ratios with baselines timed in the same run.

Name parts as arguments to run only those: large, million, paper, sharp, sparse, small, tools.
"""

import itertools
import runpy
import shutil
import sys
import time
from unittest.mock import Mock

import numpy as np
import shapely
from osgeo import gdal
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QEventLoop
from qgis.PyQt.QtWidgets import QMainWindow

from roofpin.gis.engine import ENGINE
from roofpin.ui.align.dock import AlignDock
from support import mosaic
from support.baselines import published_self_alignment
from support.data import DATA, ROOT
from support.processing import run, start_qgis
from support.timing import cost_of, cost_of_command, qgis_process

FOLDER = ROOT / "build" / "bench" / "mosaic"
OUTPUT = FOLDER / "result.gpkg"


def inputs(imagery, footprints):
    OUTPUT.unlink(missing_ok=True)
    return {"INPUT": footprints, "IMAGERY": imagery, "OUTPUT": OUTPUT}


def cold(files):
    return qgis_process("align", **inputs(*files))


def warm(files, **parameters):
    with cost_of() as cost:
        run("align", **inputs(*files), **parameters)
    return cost


def through_dock(files):
    """From the press of Align to the result in the project."""
    project, window = QgsProject.instance(), QMainWindow()
    project.addMapLayers([QgsRasterLayer(str(files[0])), QgsVectorLayer(str(files[1]))])
    dock, waiting = AlignDock(Mock(mainWindow=lambda: window)), QEventLoop()
    dock.form.output.setFilePath(str(inputs(*files)["OUTPUT"]))
    dock.task_bar.busy.connect(lambda busy: busy or waiting.quit())
    with cost_of() as cost:
        dock.align_button.click()
        waiting.exec()
    assert len(project.mapLayers()) == 3
    dock.shut_down()
    project.clear()
    return cost


def say(what, cost, remark=""):
    print(f"{what:58} {cost.seconds:7.2f} s {cost.megabytes:6.0f} MB  {remark}", flush=True)


def in_memory(scene):
    pixels, roofs = mosaic.square(scene)
    rings = [shapely.get_coordinates(roof) for roof in roofs]
    to_pixels = np.array([1, -1]) / mosaic.RESOLUTION
    rings = [(ring * to_pixels + (0, mosaic.SIDE)).astype(np.int32) for ring in rings]
    return np.ascontiguousarray(pixels.transpose(1, 2, 0)), rings


def routes(files):
    """Each way of running Align, with its cost."""
    ENGINE.stop()
    yield "qgis_process", cold(files)
    for route, timed in (("Processing", warm), ("dock", through_dock)):
        ENGINE.stop()
        yield f"{route}, cold", timed(files)
        yield f"{route}, warm", timed(files)


def by_command(files):
    paths = inputs(*files).values()
    return cost_of_command([sys.executable, "-m", "roofpin", "align", *paths])


def script_seconds(imagery, footprints):
    """The baseline from files to file, without its imports."""
    script = runpy.run_path(str(DATA / "align" / "correlation_script.py"))["correlation_script"]
    OUTPUT.unlink(missing_ok=True)
    started = time.perf_counter()
    script(footprints, imagery, OUTPUT)
    return time.perf_counter() - started


def large():
    files = mosaic.write_mosaic(FOLDER, 100_000)
    script = script_seconds(*files)
    print(f"The correlation script: {script:.1f} s. The target is 1.25x its speed, cold.")
    for route, cost in itertools.chain([("the command", by_command(files))], routes(files)):
        remark = f"{100_000 / cost.seconds:,.0f}/s, {script / cost.seconds:.2f}x"
        say(f"100,000 buildings, {route}", cost, remark)


def million():
    tenth, whole = (cold(mosaic.write_mosaic(FOLDER, count)) for count in (100_000, 1_000_000))
    remark = f"{whole.seconds / tenth.seconds:.1f}x 100,000; the target is under 1,500 MB"
    say("1,000,000 buildings, qgis_process", whole, remark)


def paper():
    files, (rgb, rings) = mosaic.write_mosaic(FOLDER, 1000), in_memory(mosaic.SCENES[0])
    rings = [ring for ring in rings if ring.max() < 500][:4]
    times = []
    for ring in rings:
        started = time.perf_counter()
        published_self_alignment(rgb[:512, :512].copy(), ring)
        times.append(time.perf_counter() - started)
    warm(files)
    cost, published = warm(files, METHOD="paper"), np.median(times)
    remark = f"{published * 1000 / cost.seconds:.0f}x one published start ({published:.2f} s each)"
    say("1,000 buildings, METHOD=paper with nine starts, warm", cost, remark)


def resampled(imagery, resolution, overviews):
    path = FOLDER / f"{imagery.stem}-{resolution}-{overviews}.tif"
    if not path.exists():
        options = {"xRes": resolution, "yRes": resolution, "resampleAlg": "bilinear"}
        with gdal.Translate(path, imagery, creationOptions=mosaic.JPEG, **options) as raster:
            if overviews:
                raster.BuildOverviews("AVERAGE", [2, 4, 8])
    return path


def sharp():
    imagery, footprints = mosaic.write_mosaic(FOLDER, 1000)
    usual = (resampled(imagery, 0.4, False), footprints)
    warm(usual)
    base = warm(usual)
    say("1,000 buildings at 40 cm, warm", base)
    for overviews in (True, False):
        cost = warm((resampled(imagery, 0.05, overviews), footprints))
        kind = "with" if overviews else "without"
        say(f"  at 5 cm, {kind} overviews", cost, f"{cost.seconds / base.seconds:.1f}x")


def sparse():
    close, apart = (mosaic.write_mosaic(FOLDER, 5000, spacing) for spacing in (1, 27))
    warm(close)
    base, cost = warm(close), warm(apart)
    say("5,000 buildings close together, warm", base)
    side = gdal.Open(apart[0]).RasterXSize
    say(f"  as villages in a {side:,} px raster", cost, f"{cost.seconds / base.seconds:.1f}x")


def small():
    for route, cost in routes(mosaic.write_mosaic(FOLDER, 100)):
        say(f"100 buildings, {route}", cost)


def tools():
    for count in (100, 20_000):
        imagery, footprints = files = mosaic.write_mosaic(FOLDER, count)
        warm(files)
        chips = FOLDER / "chips"
        for name, parameters in {
            "evaluate": {"REFERENCE": footprints, "OUTPUT": FOLDER / "report.html"},
            "exportlabels": {"IMAGERY": imagery, "SKIP_REVIEW": False, "OUTPUT": chips},
            "trainoffsets": {
                "IMAGERY": imagery,
                "STEPS": 20,
                "OUTPUT": FOLDER / "model.safetensors",
            },
        }.items():
            shutil.rmtree(chips, ignore_errors=True)
            with cost_of() as cost:
                run(name, INPUT=OUTPUT, **parameters)
            say(f"{name}, {count:,} buildings, Processing, warm", cost)
            shutil.rmtree(chips, ignore_errors=True)
            say("  qgis_process", qgis_process(name, INPUT=OUTPUT, **parameters))
        say(f"align with MODEL, {count:,} buildings, warm", warm(files, MODEL=parameters["OUTPUT"]))


if __name__ == "__main__":
    start_qgis()
    parts = {part.__name__: part for part in (small, sharp, sparse, paper, tools, large, million)}
    for name in sys.argv[1:] or parts:
        parts[name]()
