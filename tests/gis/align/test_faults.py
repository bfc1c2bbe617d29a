"""Bad input and bad luck: one clear sentence, nothing lost, and the next run works."""

import os
import resource
import shutil
import signal
import threading

import psutil
import pytest
import shapely
from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
)

from roofpin.gis.engine import ENGINE
from support.scenes import Result, align, memory_layer


def refused(sentence):
    return pytest.raises(QgsProcessingException, match=sentence)


def test_no_overlap(sample, tmp_path):
    with refused("do not overlap; choose imagery of this place"):
        align(tmp_path, sample.town.displaced([9000, 0]), sample.imagery)


def test_no_crs(sample, tmp_path):
    footprints, imagery = (
        QgsVectorLayer(str(sample.footprints), "Houses"),
        QgsRasterLayer(str(sample.imagery), "Photo"),
    )
    footprints.setCrs(QgsCoordinateReferenceSystem())
    imagery.setCrs(QgsCoordinateReferenceSystem())
    with refused("Houses has no CRS; set one"):
        align(tmp_path, footprints, sample.imagery)
    with refused("Photo has no CRS; set one"):
        align(tmp_path, sample.footprints, imagery)


def test_metres_that_claim_to_be_degrees(sample, tmp_path):
    footprints = QgsVectorLayer(str(sample.footprints))
    footprints.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    with refused("check each layer's CRS"):
        align(tmp_path, footprints, sample.imagery)


def test_not_polygons(sample, tmp_path):
    lines = memory_layer("LineString", shapely.to_wkt(shapely.boundary(sample.town.roofs)))
    with refused("holds lines, not polygons"):
        align(tmp_path, lines, sample.imagery)


def test_no_features(sample, tmp_path):
    with refused("has no features to align"):
        align(tmp_path, memory_layer("Polygon", []), sample.imagery)


def test_imagery_too_coarse(sample, tmp_path):
    gdal.Translate(tmp_path / "coarse.tif", sample.imagery, xRes=10, yRes=10).Close()
    with refused(r"too coarse \(10 m a pixel\) for buildings about 1\d m wide; use imagery of 1 m"):
        align(tmp_path, sample.footprints, tmp_path / "coarse.tif")


@pytest.mark.parametrize("shift", [0, 101, 1e9])
def test_a_shift_past_the_limit(sample, tmp_path, shift):
    with refused("at most 100 m"):
        align(tmp_path, sample.footprints, sample.imagery, MAX_SHIFT=shift)


def test_a_truncated_raster(sample, tmp_path):
    (tmp_path / "cut.tif").write_bytes(sample.imagery.read_bytes()[:2_000_000])
    with refused("could not be (read|opened)"):
        align(tmp_path, sample.footprints, tmp_path / "cut.tif")
    assert not list(tmp_path.glob("result*"))


def test_the_engine_killed_in_mid_run(sample, tmp_path):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent == 5 and kill_during_next_request())

    def kill_during_next_request():
        os.kill(pid := ENGINE.pid, signal.SIGSTOP)
        threading.Timer(0.5, os.kill, (pid, signal.SIGKILL)).start()

    with refused("The engine stopped unexpectedly"):
        align(tmp_path, sample.footprints, sample.imagery, feedback=feedback)
    assert not list(tmp_path.iterdir())
    assert align(tmp_path, sample.footprints, sample.imagery).passed.all()


def test_the_engine_out_of_memory(sample, tmp_path):
    align(tmp_path, sample.footprints, sample.imagery)
    ENGINE.stop()
    align(tmp_path, sample.town.roofs[:1], sample.imagery)
    usual = resource.prlimit(ENGINE.pid, resource.RLIMIT_DATA)
    in_use = psutil.Process(ENGINE.pid).memory_info().data
    resource.prlimit(ENGINE.pid, resource.RLIMIT_DATA, (in_use + (30 << 20), usual[1]))
    with refused(r"^RoofPin ran out of memory; close other programs"):
        align(tmp_path, sample.footprints, sample.imagery, MAX_SHIFT=100)
    ENGINE.stop()
    assert align(tmp_path, sample.footprints, sample.imagery).passed.all()


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".fgb"])
def test_a_full_disk_leaves_the_earlier_result_whole(sample, tmp_path, suffix):
    output = tmp_path / f"out{suffix}"
    align(tmp_path, sample.town.roofs[:5], sample.imagery, OUTPUT=output)
    before = {path: path.read_bytes() for path in tmp_path.glob("out*")}
    feedback, usual = QgsProcessingFeedback(), resource.getrlimit(resource.RLIMIT_FSIZE)
    fill_up = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, usual[1]))  # noqa: E731
    feedback.progressChanged.connect(lambda percent: percent == 90 and fill_up())
    try:
        with refused("could not be written"):
            align(tmp_path, sample.footprints, sample.imagery, OUTPUT=output, feedback=feedback)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {path: path.read_bytes() for path in tmp_path.glob("out*")} == before
    assert not list(tmp_path.glob(".*"))


@pytest.mark.skipif(not os.path.isdir("/proc"), reason="needs a folder that even root cannot write")  # noqa: PTH112
def test_a_read_only_folder(sample, tmp_path):
    with refused("could not be written .*choose a writable folder"):
        align(tmp_path, sample.footprints, sample.imagery, OUTPUT="/proc/out.gpkg")


def test_the_output_may_not_replace_the_input(sample, tmp_path):
    footprints = shutil.copy(sample.footprints, tmp_path)
    with refused("would replace"):
        align(tmp_path, footprints, sample.imagery, OUTPUT=footprints)
    assert Result(footprints).layer.fields().names() == ["fid", "bid"]


@pytest.mark.parametrize("output", ["{path}", "ogr:dbname='{path}' table=\"city\" (geom)"])
def test_other_layers_of_a_geopackage_are_kept(sample, aligned, tmp_path, output):
    path = shutil.copy(sample.footprints, tmp_path / "city.gpkg")
    for _ in range(2):
        source = f"{path}|layername=footprints"
        result = align(tmp_path, source, sample.imagery, OUTPUT=output.format(path=path))
    with ogr.Open(path) as file:
        assert {layer.GetName(): len(layer) for layer in file} == {"footprints": 123, "city": 123}
    assert (result.offsets == aligned.offsets).all()
