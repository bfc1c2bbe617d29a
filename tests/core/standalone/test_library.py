import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import shapely
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer

import roofpin
from roofpin.core.api import fields
from roofpin.core.geometry import iou
from roofpin.core.pipeline.align.originals import decode
from roofpin.gis.review.layers import imagery_of, original_of
from roofpin.scripts.town import EPSG
from support.command import command
from support.file_server import serving_folder
from support.locate import make_scene
from support.scenes import align

OFFSETS = ["rp_dx_m", "rp_dy_m"]


@pytest.fixture(scope="module")
def expected(sample):
    return roofpin.align(sample.footprints, sample.imagery)


def share_within(found, expected, metres=0.1):
    return np.mean(np.hypot(*(np.asarray(found) - np.asarray(expected)).T) < metres)


def test_it_gives_what_the_plugin_gives(sample, expected, tmp_path):
    plugin = align(tmp_path, sample.footprints, sample.imagery)
    assert list(expected.columns) == [*plugin.layer.fields().names(), "geometry"]
    assert share_within(expected[OFFSETS], plugin.offsets) == 1
    assert list(expected["rp_status"]) == list(plugin["rp_status"])
    assert list(expected["rp_src_id"]) == list(plugin["rp_src_id"])
    assert expected.attrs["summary"] == plugin.outputs["SUMMARY"]
    assert iou(expected.geometry.to_numpy(), sample.town.roofs).mean() > 0.9


def test_a_geodataframe_keeps_its_index_columns_and_crs(sample, expected):
    frame = geopandas.read_file(sample.footprints).to_crs(4326).rename_geometry("shape")
    frame.index = pd.Index([f"house {number}" for number in frame["bid"]], name="name")
    frame["kind"] = pd.Categorical(["hall"] * len(frame))
    frame[7] = [{"any": object}] * len(frame)
    before = frame.copy()
    with rasterio.open(sample.imagery) as dataset:
        result = roofpin.align(frame, dataset)
        assert not dataset.closed
    assert frame.equals(before)
    assert result[["bid", "kind", 7]].equals(frame[["bid", "kind", 7]])
    assert (result.geometry.name, result.crs) == ("shape", frame.crs)
    assert list(result["rp_src_id"]) == list(frame.index)
    assert iou(result.to_crs(EPSG).geometry.to_numpy(), expected.geometry.to_numpy()).min() > 0.97


def test_a_result_is_searched_again_from_its_origins_and_keeps_decisions(sample, expected):
    earlier = expected.copy()
    earlier.loc[0, "rp_status"] = "accepted"
    again = roofpin.align(earlier, sample.imagery)
    assert sorted(again.columns) == sorted(expected.columns)
    assert again.loc[0, "rp_status"] == "accepted"
    assert share_within(again[OFFSETS], expected[OFFSETS], 0.2) == 1
    assert list(again["rp_src_id"]) == list(expected["rp_src_id"])


@pytest.mark.parametrize("crs", [EPSG, 4326])
def test_an_edit_in_another_program_is_a_decision(sample, expected, crs):
    edited = expected.to_crs(crs)
    edited.loc[3, "geometry"] = expected.translate(4, 0).to_crs(crs)[3]
    again = roofpin.align(edited, sample.imagery)
    assert list(np.flatnonzero(again["rp_status"] == "manual")) == [3]
    assert again.geometry[3] == edited.geometry[3]
    assert again["rp_dx_m"][3] == pytest.approx(expected["rp_dx_m"][3] + 4, abs=0.05)
    assert again["rp_orig"].equals(expected["rp_orig"])


def test_a_result_of_the_first_format_gets_its_originals(sample, expected):
    again = roofpin.align(expected.drop(columns=list(fields.HISTORY)), sample.imagery)
    kept = shapely.from_wkb([decode(text).wkb for text in again["rp_orig"]])
    given = geopandas.read_file(sample.footprints).geometry.to_numpy()
    assert shapely.equals_exact(kept, given, 1e-3).all()


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_geoparquet_is_read_and_written(sample, expected, tmp_path, encoding):
    frame = geopandas.read_file(sample.footprints)
    frame["names"] = [{"primary": "Hall", "others": ["a", "b"]}] * len(frame)
    frame.to_parquet(tmp_path / "in.parquet", geometry_encoding=encoding, write_covering_bbox=True)
    roofpin.align_to_file(tmp_path / "in.parquet", sample.imagery, tmp_path / "out.parquet")
    result = geopandas.read_parquet(tmp_path / "out.parquet")
    assert result.geom_equals_exact(expected.geometry, 1e-6).all()
    assert (result.crs, list(result["names"][0]["others"])) == (frame.crs, ["a", "b"])


def test_single_and_multiple_polygons_with_heights_share_one_type(sample, tmp_path):
    frame = geopandas.read_file(sample.footprints)
    shapes = shapely.force_3d(frame.geometry.to_numpy(), 12)
    shapes[:2] = shapely.multipolygons(shapes[:2]), None
    frame.set_geometry(shapes, crs=EPSG).to_file(tmp_path / "in.shp")
    roofpin.align_to_file(tmp_path / "in.shp", sample.imagery, tmp_path / "out.gpkg")
    result = geopandas.read_file(tmp_path / "out.gpkg")
    assert set(result.geom_type.dropna()) == {"MultiPolygon"}
    assert set(result.get_coordinates(include_z=True)["z"]) == {12}
    assert result["rp_status"][1] == "skipped"


def test_a_cog_and_a_vrt_are_read_over_http(sample, expected, tmp_path):
    rasterio.shutil.copy(sample.imagery, tmp_path / "town.tif", driver="COG")
    rasterio.shutil.copy(tmp_path / "town.tif", tmp_path / "town.vrt", driver="VRT")
    with serving_folder(tmp_path) as address:
        for name in ("town.tif", "town.vrt"):
            # In another process, because rasterio holds the GIL while it opens a source.
            run = command("align", sample.footprints, f"{address}/{name}", tmp_path / "out.gpkg")
            assert run.returncode == 0, run.stderr
            assert geopandas.read_file(tmp_path / "out.gpkg")[OFFSETS].equals(expected[OFFSETS])
            assert b"127.0.0.1" not in (tmp_path / "out.gpkg").read_bytes()


def test_the_review_finds_the_layers_of_a_geopackage(sample, tmp_path):
    roofpin.align_to_file(sample.footprints, sample.imagery, tmp_path / "out.gpkg")
    project, result = QgsProject(), QgsVectorLayer(str(tmp_path / "out.gpkg"))
    original = project.addMapLayer(QgsVectorLayer(str(sample.footprints)))
    imagery = project.addMapLayer(QgsRasterLayer(str(sample.imagery)))
    assert (original_of(result, project), imagery_of(result, project)) == (original, imagery)


def test_one_of_several_layers_must_be_named(sample, tmp_path):
    path, frame = tmp_path / "city.gpkg", geopandas.read_file(sample.footprints)
    for name in ("houses", "parcels"):
        frame.to_file(path, layer=name)
    with pytest.raises(roofpin.InputError, match=r"several layers \(houses, parcels\)"):
        roofpin.align(path, sample.imagery)
    with pytest.raises(roofpin.InputError, match="would replace"):
        roofpin.align_to_file(
            f"{path}|layername=houses", sample.imagery, f"{path}|layername=Houses"
        )
    roofpin.align_to_file(f"{path}|layername=houses", sample.imagery, f"{path}|layername=aligned")
    assert set(geopandas.list_layers(path)["name"]) == {"houses", "parcels", "aligned"}


def test_a_layer_that_matches_nothing_raises_a_warning(sample):
    frame = geopandas.read_file(sample.footprints)
    with pytest.warns(UserWarning, match="match nothing"):
        roofpin.align(frame.set_geometry(frame.translate(17, 23)), sample.imagery, max_shift=3)


def test_locate_gives_what_the_plugin_gives(tmp_path):
    scene = make_scene(tmp_path)
    found = roofpin.locate(scene.photo, [scene.click], scene.imagery, footprints=scene.footprints)
    plugin = scene.locate(FOOTPRINTS=scene.footprints)
    assert list(found.columns) == [*plugin[0].fields().names()[1:], "geometry"]
    for name in ("rp_rank", "rp_verdict", "rp_src_id"):
        assert found[name][0] == plugin[0][name]
    assert found["rp_area_m2"][0] == pytest.approx(plugin[0]["rp_area_m2"], rel=0.02)
    assert found["rp_src_id"][0] == scene.number_of(scene.roof) + 1
    assert found.crs.to_epsg() == EPSG
    assert iou(found.geometry[0], scene.roof) > 0.7
