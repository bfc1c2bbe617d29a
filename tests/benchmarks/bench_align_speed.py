"""Align's speed and memory, as ratios with baselines timed in the same run.

Name parts as arguments to run only those: large, million, paper, sharp, sparse, small.
"""

import sys
import time

import numpy as np
import shapely
from osgeo import gdal

from roofpin.gis.engine import ENGINE
from support import mosaic
from support.baselines import correlation_loop, published_self_alignment
from support.data import ROOT
from support.processing import run, start_qgis
from support.timing import cost_of, qgis_process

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


def say(what, cost, remark=""):
    print(f"{what:58} {cost.seconds:7.2f} s {cost.megabytes:6.0f} MB  {remark}", flush=True)


def in_memory(scene):
    pixels, roofs = mosaic.square(scene)
    rings = [shapely.get_coordinates(roof) for roof in roofs]
    to_pixels = np.array([1, -1]) / mosaic.RESOLUTION
    rings = [(ring * to_pixels + (0, mosaic.SIDE)).astype(np.int32) for ring in rings]
    return np.ascontiguousarray(pixels.transpose(1, 2, 0)), rings


def large():
    files = mosaic.write_mosaic(FOLDER, 100_000)
    squares = [in_memory(scene) for scene in mosaic.SCENES]
    done, started = 0, time.perf_counter()
    while done < 100_000:
        done += sum(len(correlation_loop(*square)) for square in squares)
    rate = done / (time.perf_counter() - started)
    print(f"Correlation loop on pixels in memory: {rate:,.0f} buildings/s")
    ENGINE.stop()
    for route, cost in (
        ("qgis_process", cold(files)),
        ("Processing, cold", warm(files)),
        ("Processing, warm", warm(files)),
    ):
        ours = 100_000 / cost.seconds
        say(f"100,000 buildings, {route}", cost, f"{ours:,.0f}/s, {ours / rate:.2f}x the loop")


def million():
    tenth, whole = (cold(mosaic.write_mosaic(FOLDER, count)) for count in (100_000, 1_000_000))
    say("1,000,000 buildings, qgis_process", whole, f"{whole.seconds / tenth.seconds:.1f}x 100,000")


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
    files = mosaic.write_mosaic(FOLDER, 100)
    ENGINE.stop()
    for route, cost in (
        ("qgis_process", cold(files)),
        ("Processing, cold", warm(files)),
        ("Processing, warm", warm(files)),
    ):
        say(f"100 buildings, {route}", cost)


if __name__ == "__main__":
    start_qgis()
    parts = {part.__name__: part for part in (small, sharp, sparse, paper, large, million)}
    for name in sys.argv[1:] or parts:
        parts[name]()
