"""The same scene gives the same result in whatever form its footprints come."""

import shutil

import numpy as np
import pytest
import shapely
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProject,
    QgsVectorLayer,
)

from roofpin.scripts.town import CORNER
from support.processing import run
from support.scenes import Result, align, memory_layer, mixed_layer

FILES = {
    "degrees": ("a.gpkg", {"dstSRS": "EPSG:4326"}),
    "web mercator": ("a.gpkg", {"dstSRS": "EPSG:3857"}),
    "the next UTM zone": ("a.gpkg", {"dstSRS": "EPSG:32636"}),
    "feet": ("a.gpkg", {"dstSRS": "+proj=tmerc +lon_0=36 +lat_0=36 +datum=WGS84 +units=us-ft"}),
    "multipart": ("a.gpkg", {"geometryType": "MULTIPOLYGON"}),
    "curved": ("a.gpkg", {"geometryType": "CONVERT_TO_CURVE"}),
    "Z and M": ("a.gpkg", {"dim": "XYZM"}),
    "Shapefile": ("Binalar İslahiye (yeni)/şehir.shp", {}),
    "GeoJSON": ("a.geojson", {"dstSRS": "EPSG:4326"}),
    "CSV": ("a.csv", {"layerCreationOptions": ["GEOMETRY=AS_WKT", "CREATE_CSVT=YES"]}),
}
# In metres from where the first house of the sample was put.
AWKWARD = {
    "hole": "Polygon Z((0 0 1,12 0 2,12 9 3,0 9 4,0 0 1),(3 3 5,3 5 5,5 5 5,3 3 5))",
    "parts": "MultiPolygon(((0 0,5 0,5 9,0 9,0 0)),((7 0,12 0,12 9,7 9,7 0)))",
    "bow tie": "Polygon((0 0,12 9,12 0,0 9,0 0))",
    "repeated points": "Polygon((0 0,0 0,12 0,12 9,12 9,0 9,0 0))",
    "spike": "Polygon((0 0,12 0,20 0,12 0,12 9,0 9,0 0))",
    "unclosed": "Polygon((0 0,12 0,12 9,0 9))",
    "circle": "CurvePolygon(CircularString(0 5,10 5,0 5))",
    "measured": "Polygon M((0 0 7,12 0 8,12 9 9,0 0 7))",
    "speck": "Polygon((0 0,0.2 0,0.2 0.2,0 0.2,0 0))",
}
UNUSABLE = ["", "Polygon EMPTY", "Polygon((0 0,5 5,0 0))", "Polygon((0 0,1 1,2 2,0 0))"]


@pytest.mark.parametrize("form", FILES)
def test_files(sample, aligned, tmp_path, form):
    name, options = FILES[form]
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    gdal.VectorTranslate(path, sample.footprints, **options).Close()
    result = align(path.parent, path, sample.imagery)
    given = QgsVectorLayer(str(path))
    assert result.layer.crs().toProj() == given.crs().toProj()
    assert result.layer.wkbType() == given.wkbType()
    assert shapely.hausdorff_distance(result.shapes, aligned.shapes).max() < 0.05
    np.testing.assert_allclose(result.offsets, aligned.offsets, atol=0.05)


@pytest.mark.parametrize(
    ("crs", "corner", "footprint_crs"),
    [
        ("EPSG:32634", (400_000, 7_770_000), "EPSG:3857"),  # 70 degrees north
        ("EPSG:32760", (819_300, 8_140_000), "EPSG:4326"),  # Taveuni, on the antimeridian
    ],
)
@pytest.mark.parametrize("imagery_crs", [None, "EPSG:4326"])
def test_far_places(sample, aligned, tmp_path, crs, corner, footprint_crs, imagery_crs):
    west, south = corner
    imagery, footprints = tmp_path / "far.tif", tmp_path / "far.gpkg"
    bounds = [west, south + 288, west + 340, south]
    gdal.Translate(imagery, sample.imagery, outputSRS=crs, outputBounds=bounds).Close()
    if imagery_crs:
        eastwards = "+proj=longlat +datum=WGS84 +lon_wrap=180"
        turned = gdal.Warp("", imagery, format="MEM", dstSRS=eastwards, resampleAlg="cubic")
        gdal.Translate(imagery, turned, outputSRS=imagery_crs).Close()
    east, north = np.array(corner) - CORNER
    move = f"SELECT bid, ST_Translate(geom, {east}, {north}, 0) AS geom FROM footprints"
    options = {
        "SQLStatement": move,
        "srcSRS": crs,
        "dstSRS": footprint_crs,
        "geometryType": "POLYGON",
    }
    gdal.VectorTranslate(footprints, sample.footprints, **options).Close()
    run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=tmp_path / "out.gpkg")
    with gdal.VectorTranslate(tmp_path / "back.gpkg", tmp_path / "out.gpkg", dstSRS=crs) as back:
        shapes = shapely.from_wkb([bytes(f.geometry().ExportToWkb()) for f in back.GetLayer(0)])
    shapes = shapely.transform(shapes, lambda points: points - (east, north))
    assert shapely.hausdorff_distance(shapes, aligned.shapes).max() < 0.25


def test_the_projects_datum_transformation_is_followed(sample, aligned, tmp_path):
    """Without it these footprints, in a datum 60 m away, would not find their roofs."""
    wkts = shapely.to_wkt(sample.town.displaced(sample.town.leaning_offsets() + np.array([60, 0])))
    layer, project = memory_layer("Polygon", wkts), QgsProject.instance()
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:23037"))
    usual, context = project.transformContext(), project.transformContext()
    context.addCoordinateOperation(layer.crs(), aligned.layer.crs(), "+proj=affine +xoff=-60")
    project.setTransformContext(context)
    try:
        result = align(tmp_path, layer, sample.imagery)
    finally:
        project.setTransformContext(usual)
    np.testing.assert_allclose(result.offsets, aligned.offsets, atol=0.02)


def test_filters_and_unsaved_edits_are_what_is_aligned(sample, tmp_path):
    layer = QgsVectorLayer(str(shutil.copy(sample.footprints, tmp_path)))
    layer.setSubsetString("bid < 40")
    layer.startEditing()
    first, second, *_ = layer.getFeatures()
    layer.deleteFeature(first.id())
    layer.translateFeature(second.id(), 0.5, 0.5)
    copy = QgsFeature(first)
    copy["fid"] = second["fid"]
    layer.addFeature(copy)
    result = align(tmp_path, layer, sample.imagery)
    layer.rollBack()
    assert list(result["bid"]) == list(range(40))
    assert list(result["fid"][:2]) == [2, 2]
    assert result.iou(sample.town.roofs).min() > 0.85


def test_the_users_own_fid_and_rp_fields_survive_and_steer_nothing(sample, aligned, tmp_path):
    fields = "&field=fid:string&field=RP_DX_M:double&field=rp_status:string&field=user_rp_status"
    layer = memory_layer("Polygon", shapely.to_wkt(Result(sample.footprints).shapes), fields)
    changes = {f.id(): {1: "A-7", 2: 99.0, 3: "rejected", 4: "mine"} for f in layer.getFeatures()}
    layer.dataProvider().changeAttributeValues(changes)
    result = align(tmp_path, layer, sample.imagery)
    assert set(result["fid"]) == {"A-7"}
    assert set(result["user_RP_DX_M"]) == {99}
    assert set(result["user_user_rp_status"]) == {"rejected"}
    assert set(result["user_rp_status"]) == {"mine"}
    np.testing.assert_allclose(result.offsets, aligned.offsets, atol=0.01)


def placed(wkt, x, y):
    geometry = QgsGeometry.fromWkt(wkt)
    geometry.translate(*(CORNER + np.array([x, y])))
    return geometry.asWkt(9)


def vertices(geometry):
    return np.nan_to_num([(v.x(), v.y(), v.z(), v.m()) for v in geometry.vertices()])


@example([(wkt, 25, 30, "each kind") for wkt in [*AWKWARD.values(), *UNUSABLE]])
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*AWKWARD.values(), *UNUSABLE]),
            st.integers(-60, 380),
            st.integers(-30, 300),
            st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), min_size=1),
        ),
        max_size=12,
    )
)
def test_every_feature_comes_out_once_with_its_attributes_only_translated(sample, tmp_path, rows):
    rows = [(AWKWARD["spike"], 25, 30, "on the imagery"), *rows]
    layer = mixed_layer(tmp_path, [placed(*row[:3]) for row in rows], [row[3] for row in rows])
    result = QgsVectorLayer(
        run("align", INPUT=layer, IMAGERY=sample.imagery, OUTPUT=f"{layer.source()}.gpkg")["OUTPUT"]
    )
    assert result.featureCount() == len(rows)
    for row, before, after in zip(rows, layer.getFeatures(), result.getFeatures()):
        assert (after["bid"], after["note"]) == (before["bid"], row[3])
        assert (after["rp_status"] == "skipped") == (row[0] in UNUSABLE)
        if row[0] in AWKWARD.values():
            change = vertices(after.geometry()) - vertices(before.geometry())
            expected = [after["rp_dx_m"], after["rp_dy_m"], 0, 0]
            assert np.ptp(change, axis=0).max() < 1e-6
            # Grid north is 0.7 degrees off true north here.
            assert np.linalg.norm(change[0] - expected) <= 0.015 * np.linalg.norm(expected) + 1e-6
