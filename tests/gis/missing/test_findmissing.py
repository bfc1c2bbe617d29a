import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsVectorLayer

from roofpin.core.api.missing import traits_in
from roofpin.core.pipeline.proposal_file import StoredProposal
from roofpin.gis.review.sources import proposal_file_of
from roofpin.scripts.town import CORNER, EPSG, Town, write_footprints
from support.data import DATA, needs_data
from support.processing import run
from support.scenes import box
from support.unmapped import best_ious, overlap, write_partly_mapped


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_partly_mapped(tmp_path_factory.mktemp("unmapped"))


def find(folder, **parameters):
    """The proposals, and the log."""
    feedback, output = QgsProcessingFeedback(), folder / "proposed.gpkg"
    run("findmissing", feedback, OUTPUT=output, **parameters)
    return geopandas.read_file(output), feedback.textLog()


def test_it_proposes_the_unmapped_roofs_and_maps_all(town, tmp_path):
    roof_map = tmp_path / "map.tif"
    found, log = find(tmp_path, INPUT=town.footprints, IMAGERY=town.imagery, OUTPUT_MAP=roof_map)
    assert list(found.columns) == ["rp_conf", "rp_traits", "geometry"]
    traits = [traits_in(text) for text in found["rp_traits"]]
    assert np.linalg.norm(traits, axis=1) == pytest.approx(1, abs=0.01)
    assert found["rp_conf"].is_monotonic_decreasing
    assert found["rp_conf"].between(0, 1).all()
    assert np.mean(best_ious(town.unmapped, found.geometry) > 0.6) >= 0.7
    assert best_ious(found.geometry, town.unmapped).min() > 0.6
    assert found.is_valid.all()
    assert np.median(found.count_coordinates()) <= 7  # squared
    assert overlap(found.geometry, town.mapped) == 0
    assert found.union_all().area == pytest.approx(found.area.sum())
    assert "shipped weights" not in log

    with rasterio.open(roof_map) as raster:
        on_roofs = raster.sample(shapely.get_coordinates(shapely.point_on_surface(town.town.roofs)))
        on_road = raster.sample([CORNER + np.array([x, 20]) for x in range(30, 200, 10)])
        assert np.median(list(on_roofs)) > 80
        assert np.median(list(on_road)) < 10


def test_dismissed_roofs_stay_away_and_the_layer_keeps_its_crs(town, tmp_path):
    path = tmp_path / "degrees.gpkg"
    geopandas.read_file(town.footprints).to_crs(4326).to_file(path)
    refused = StoredProposal(geopandas.GeoSeries(town.unmapped, crs=EPSG).to_crs(4326)[0].wkb, 0.5)
    stored = proposal_file_of(QgsVectorLayer(str(path)))
    stored.add([refused])
    stored.dismiss([refused.name], {})
    found, log = find(tmp_path, INPUT=path, IMAGERY=town.imagery)
    assert found.crs.to_epsg() == 4326
    first, *others = best_ious(town.unmapped, found.to_crs(EPSG).geometry)
    assert first == 0
    assert np.median(others) > 0.6
    assert "dismissed in Review: 1 proposal." in log


@needs_data
@pytest.mark.parametrize("layer", ["none", "empty"])
def test_without_footprints_it_uses_the_shipped_weights_and_says_so(tmp_path, layer):
    """On real imagery, since those weights have seen drawn towns."""
    imagery = shutil.copy(DATA / "align" / "kampala_a" / "image.tif", tmp_path)
    truth = geopandas.read_file(DATA / "align" / "kampala_a" / "truth.gpkg")
    truth = truth.to_crs(truth.estimate_utm_crs())
    area = truth.union_all().centroid.buffer(70).envelope
    west, south, east, north = area.bounds
    extent = f"{west},{east},{south},{north} [{truth.crs}]"
    given = {"INPUT": write_footprints(tmp_path / "empty.gpkg", [])} if layer == "empty" else {}
    found, log = find(tmp_path, IMAGERY=imagery, EXTENT=extent, **given)
    found = found.to_crs(truth.crs)
    assert "shipped weights" in log
    assert found.centroid.within(area.buffer(3)).all()
    inside = truth.geometry[truth.within(area) & (truth.area > 25)].to_numpy()
    assert np.mean(best_ious(inside, found.geometry) > 0.25) > 0.7


def test_what_cannot_work_is_refused_in_one_sentence(town, tmp_path):
    def refusal(**parameters):
        with pytest.raises(QgsProcessingException) as error:
            find(tmp_path, **{"IMAGERY": town.imagery, **parameters})
        assert not (tmp_path / "proposed.gpkg").exists()
        return str(error.value)

    def raster(name, pixels, resolution):
        return Town(pixels, resolution, town.mapped, town.mapped).write_image(tmp_path / name)

    far = write_footprints(tmp_path / "far.gpkg", [box(50_000, 0, 10, 10)])
    assert "do not overlap" in refusal(INPUT=far)
    assert "extent lies off" in refusal(EXTENT=f"0,10,0,10 [EPSG:{EPSG}]")
    assert "too coarse" in refusal(IMAGERY=raster("coarse.tif", town.town.image, 3))
