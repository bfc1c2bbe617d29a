"""QGIS and the library read all of a layer's buildings, or say why not."""

import numpy as np
import pytest
import shapely
from osgeo import ogr
from qgis.core import Qgis, QgsCoordinateTransformContext, QgsFeature, QgsVectorLayer, QgsWkbTypes

import roofpin
from roofpin.core.align.outlines import polygons_of
from roofpin.core.api.errors import InputError
from roofpin.core.geometry import iou
from roofpin.core.pipeline.work import Work
from roofpin.core.standalone.footprints import load_footprints
from roofpin.gis.footprints import Footprints
from roofpin.scripts.town import CORNER, EPSG
from support import scenes, vectors
from support.processing import run
from support.vectors import converted, faceted, geojson_with


def in_qgis(path):
    layer = path if isinstance(path, QgsVectorLayer) else QgsVectorLayer(str(path), "Houses")
    footprints = Footprints(layer, QgsCoordinateTransformContext())
    return polygons_of(footprints.read(type(layer.crs())(f"EPSG:{EPSG}"), Work(None)).shapes)


def in_library(path):
    footprints = load_footprints(path)
    return polygons_of(footprints.read(type(footprints.layer.crs)(EPSG), Work(None)).shapes)


def qgis_aligns(footprints, imagery, output):
    run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=output)


both = pytest.mark.parametrize("read", [in_qgis, in_library])
both_align = pytest.mark.parametrize("align", [qgis_aligns, roofpin.align_to_file])


@pytest.fixture(scope="module")
def shapes(sample):
    return in_library(sample.footprints)


@both
@pytest.mark.parametrize("damage", vectors.DAMAGED)
def test_a_short_read_is_an_error(sample, tmp_path, read, damage):
    with pytest.raises(InputError, match=r"could not be read whole|Only \d+ of the 12\d features"):
        read(vectors.DAMAGED[damage](sample.footprints, tmp_path))


@both
def test_a_deleted_record_is_not_missed(sample, shapes, tmp_path, read):
    assert len(read(vectors.with_deleted_record(sample.footprints, tmp_path))) == len(shapes) - 1


@both
def test_attributes_named_like_geojson_are_no_features(sample, shapes, tmp_path, read):
    write = geojson_with(lambda found: found[7]["properties"].update(coordinates=1, geometry=2))
    assert len(read(write(sample.footprints, tmp_path))) == len(shapes)


def test_filters_and_unsaved_edits_are_no_short_read(sample, shapes, tmp_path):
    layer = QgsVectorLayer(str(converted(sample.footprints, tmp_path / "a.geojson")))
    layer.setSubsetString("bid < 10")
    assert len(in_qgis(layer)) == 10
    layer.setSubsetString("")
    layer.startEditing()
    assert layer.deleteFeatures([1, 2, 3])
    assert layer.addFeature(QgsFeature(layer.fields()))
    assert len(in_qgis(layer)) == len(shapes) - 2
    layer.rollBack()


@both
def test_a_mixed_layer_that_starts_with_a_point(sample, shapes, tmp_path, read):
    point = {"type": "Point", "coordinates": [36, 36]}
    found = read(geojson_with(lambda f: f[0].update(geometry=point))(sample.footprints, tmp_path))
    assert found[0].is_empty
    assert iou(found[1:], shapes[1:]).min() > 0.99


@both
@pytest.mark.parametrize("suffix", [".shp", ".fgb"])
def test_utm_in_feet_is_not_taken_for_metres(sample, shapes, tmp_path, read, suffix):
    feet = f"+proj=utm +zone={EPSG % 100} +datum=WGS84 +units=us-ft"
    # Reading Parquet registers GeoArrow's types, which changes how Arrow hands over the CRS.
    QgsVectorLayer(str(converted(sample.footprints, tmp_path / "other.parquet"))).featureCount()
    found = read(converted(sample.footprints, tmp_path / f"a{suffix}", dstSRS=feet))
    assert iou(shapely.union_all(found), shapely.union_all(shapes)) > 0.99


@both
@pytest.mark.parametrize(
    ("write", "advice"),
    [
        (vectors.microsoft, r"\.geojsonl"),
        (vectors.open_buildings, "field geometry|GEOM_POSSIBLE_NAMES=geometry"),
        (vectors.drawing, "Lines to Polygons|-nlt POLYGON"),
    ],
)
def test_a_download_is_refused_with_the_way_to_load_it(sample, tmp_path, read, write, advice):
    with pytest.raises(InputError, match=advice):
        read(write(sample.footprints, tmp_path))


FORMS = {
    "polyhedra": lambda path, shapes, _: faceted(path, shapes, "POLYHEDRALSURFACE"),
    "TIN": lambda path, shapes, _: faceted(path, shapes, "TIN"),
    "curves, Z and M": lambda path, _, source: converted(
        source, path, dstSRS=None, geometryType="CONVERT_TO_CURVE", dim="XYZM"
    ),
    "M": lambda path, _, source: converted(source, path, dstSRS=None, dim="XYM"),
}


@both
@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_outline_from_above(sample, shapes, tmp_path, read, form):
    assert (
        iou(read(FORMS[form](tmp_path / "a.gpkg", shapes, sample.footprints)), shapes).min() > 0.999
    )


def stored(path):
    """Each feature's geometry, and its offset if it has one, by `bid`."""
    vectors.keep_curves()
    with ogr.Open(path) as source:
        features = sorted(source.GetLayer(), key=lambda feature: feature["bid"])
        return [(f.geometry().Clone(), f.items().get("rp_dx_m")) for f in features]


@both_align
@pytest.mark.parametrize("form", FORMS)
def test_any_form_is_only_translated(sample, shapes, tmp_path, align, form):
    given = FORMS[form](tmp_path / "a.gpkg", shapes[:30], sample.footprints)
    align(given, sample.imagery, tmp_path / "b.gpkg")
    before, after = stored(given), stored(tmp_path / "b.gpkg")
    assert len(after) == len(before)
    for (old, _), (new, east) in zip(before, after):
        assert (new.GetGeometryType(), new.WkbSize()) == (old.GetGeometryType(), old.WkbSize())
        change = np.subtract(new.GetEnvelope3D(), old.GetEnvelope3D())
        np.testing.assert_allclose(change[[0, 1, 4, 5]], [east, east, 0, 0], atol=0.25)
    assert np.median([abs(east) for _, east in after]) > 1


@pytest.mark.parametrize("output", ["b.gpkg", "b.geojson"])
def test_a_mixed_layer_keeps_its_heights(sample, shapes, tmp_path, output):
    texts = [f"Point({CORNER[0]} {CORNER[1]})", *shapely.to_wkt(shapely.force_3d(shapes[:9], 8))]
    given = scenes.mixed_layer(tmp_path, texts, texts)
    result = scenes.align(tmp_path, given, sample.imagery, OUTPUT=tmp_path / output)
    kinds = [QgsWkbTypes.flatType(f.geometry().wkbType()) for f in result.features]
    assert kinds == [Qgis.WkbType.Point, *[Qgis.WkbType.Polygon] * 9]
    assert {vertex.z() for f in result.features[1:] for vertex in f.geometry().vertices()} == {8}


@both_align
@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".fgb"])
@pytest.mark.parametrize("form", ["TIN", "curves, Z and M"])
def test_any_form_can_be_saved_in_any_format(sample, shapes, tmp_path, align, form, suffix):
    given = FORMS[form](tmp_path / "a.gpkg", shapes[:30], sample.footprints)
    align(given, sample.imagery, tmp_path / f"b{suffix}")
    found = shapely.union_all(in_library(tmp_path / f"b{suffix}"))
    assert iou(found, shapely.union_all(sample.town.roofs[: len(stored(given))])) > 0.85
