"""What is refused before any work: inputs, by any name, and what RoofPin does not write."""

import json
import os
import shutil

import pytest
from osgeo import gdal, ogr
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)

from support.locate import Listener
from support.outputs import contents, counts
from support.processing import run


@pytest.fixture
def folder(sample, tmp_path, monkeypatch):
    """The current folder, with the footprints in many forms."""
    monkeypatch.chdir(tmp_path)
    for name in ("a.shp", "a.geojson"):
        gdal.VectorTranslate(name, str(sample.footprints))
    for table in ("first", "second"):
        mode = None if table == "first" else "update"
        gdal.VectorTranslate("a.gpkg", str(sample.footprints), layerName=table, accessMode=mode)
    with ogr.Open("a.gpkg", update=True) as source:
        source.ExecuteSQL("CREATE VIEW seen AS SELECT * FROM second")
        source.ExecuteSQL(
            "INSERT INTO gpkg_contents (table_name, data_type) VALUES ('seen', 'features')"
        )
        source.ExecuteSQL(
            "INSERT INTO gpkg_geometry_columns VALUES ('seen', 'geom', 'POLYGON', 32637, 0, 0)"
        )
    (tmp_path / "a.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="a">'
        '<SrcDataSource relativeToVRT="1">a.shp</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>'
    )
    (tmp_path / "link.geojson").symlink_to("a.geojson")
    (tmp_path / "here").symlink_to(".")
    os.link("a.geojson", "hard.geojson")
    os.link("a.gpkg", "hard.gpkg")
    yield tmp_path
    QgsProject.instance().clear()


@pytest.fixture
def refused(folder, sample):
    def refused(sentence, tool="align", **parameters):
        usual = {"INPUT": str(folder / "a.geojson"), "IMAGERY": sample.imagery}
        before, listener = contents(folder), Listener()
        with pytest.raises(QgsProcessingException, match=sentence) as raised:
            run(tool, listener, **{**usual, **parameters})
        assert not listener.heard
        assert contents(folder) == before
        assert "hunter2" not in str(raised.value)

    return refused


@pytest.mark.parametrize(
    ("given", "output"),
    [
        ("a.shp", "a.SHP"),
        ("a.shp", "A.shp"),
        ("a.dbf", "a.shp"),
        ("a.vrt", "a.shp"),
        ("|layername=a", "a.shp"),
        ("", "a.shp"),
        ("a.shp", "ogr:a.shp"),
        ("a.shp", "ogr:dbname='a.shp' table=\"other\""),
        ("a.geojson", "link.geojson"),
        ("link.geojson", "a.geojson"),
        ("a.geojson", "hard.geojson"),
        ("a.geojson", "here/../{name}/a.geojson"),
        ("a.geojson", "a.geojson|layername=other"),
        ("a.gpkg", "a.gpkg|layername=FIRST"),
        ("a.gpkg|layerid=1", "a.gpkg|layername=second"),
        ("a.gpkg|layername=second|subset=bid < 9", "ogr:dbname='hard.gpkg' table=\"Second\" (g)"),
        ("a.gpkg|layername=seen", "a.gpkg|layername=second"),
        ("a.gpkg|subset=SELECT * FROM second", "a.gpkg|layername=second"),
    ],
)
def test_an_input_is_never_the_output(refused, folder, given, output):
    layer = QgsVectorLayer(f"{folder}/{given}".replace("/|", "|"), "Houses")
    refused("would replace Houses", INPUT=layer, OUTPUT=output.format(name=folder.name))


def test_nor_is_a_layer_behind_an_input(refused, folder):
    project = QgsProject.instance()
    layer, joined = (QgsVectorLayer(str(folder / n), "houses") for n in ("a.geojson", "a.shp"))
    project.addMapLayers([layer, joined])
    refused(
        "would replace", INPUT=QgsProcessingFeatureSourceDefinition(joined.id()), OUTPUT="a.shp"
    )
    refused("would replace", CONTROL=joined, OUTPUT=QgsProcessingOutputLayerDefinition("a.shp"))
    for source in (f"layer_ref={joined.id()}:t", f"layer=ogr:{folder}/a.shp:t:UTF-8"):
        virtual = QgsVectorLayer(f"?{source}&query=SELECT * FROM t", "Query", "virtual")
        refused("would replace Query", INPUT=virtual, OUTPUT="a.shp")
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(joined)
    join.setJoinFieldName("bid")
    join.setTargetFieldName("bid")
    layer.addJoin(join)
    refused("would replace", INPUT=layer, OUTPUT="a.shp")


def test_nor_is_any_input_of_any_other_output(refused, folder, sample):
    refused("would replace", "evaluate", REFERENCE=folder / "a.shp", OUTPUT="a.dbf.html/../a.shp")
    refused("ends in .html", "evaluate", REFERENCE=folder / "a.shp", OUTPUT="a.gpkg")
    refused("ends in .safetensors", "trainoffsets", OUTPUT="a.dbf")
    shutil.copy(sample.imagery, "tile.tif")
    gdal.BuildVRT("inner.vrt", ["tile.tif"]).Close()
    gdal.BuildVRT("mosaic.vrt", ["inner.vrt"]).Close()
    photo = {"PHOTO": "a.prj", "CLICKS": "1,1", "IMAGERY": folder / "mosaic.vrt"}
    refused("would replace mosaic", "locate", **photo, OUTPUT="b.gpkg", OUTPUT_MASK="tile.tif")
    refused("would replace", "locate", **photo, EXTENT=folder / "a.geojson", OUTPUT="a.geojson")
    for name in ("start.pth.best", "split.pth"):
        (folder / name).touch()
    refused("would replace split.pth", "trainlocator", EXAMPLES=folder, OUTPUT="split.pth")
    start = {"EXAMPLES": sample.imagery.parent, "CHECKPOINT": "start.pth.best"}
    refused("would replace start.pth.best", "trainlocator", **start, OUTPUT="start.pth")


def test_a_result_may_share_a_geopackage_with_its_inputs(folder, sample):
    options = ["RASTER_TABLE=photo", "APPEND_SUBDATASET=YES"]
    gdal.Translate("a.gpkg", str(sample.imagery), creationOptions=options).Close()
    inputs = {"INPUT": "a.gpkg|layername=first", "IMAGERY": folder / "a.gpkg"}
    for _ in range(2):
        assert run("align", **inputs, OUTPUT="a.gpkg")["OUTPUT"] == "a.gpkg|layername=a"
    assert counts("a.gpkg") == dict.fromkeys(["first", "second", "seen", "a"], 123)


@pytest.mark.parametrize(
    "output",
    [
        "mssql://dbname='gis' user='me' password='hunter2' table=\"dbo\".\"t\" (geom)",
        "oracle:dbname='gis' password='hunter2' table=\"t\"",
        "spatialite://dbname='b.sqlite' table=\"t\" (geom)",
        "dbname='gis' password='hunter2' table=\"t\".gpkg",
        "ogr:PG:dbname=gis password=hunter2",
        "ogr:dbname='MSSQL:server=x;pwd=hunter2' table=\"t\"",
        "postgresql://me:hunter2@localhost/gis.gpkg",
        "/vsimem/b.gpkg",
    ],
)
def test_other_databases_and_addresses(refused, output):
    refused("does not write to that kind of", OUTPUT=output)


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "kml", "sqlite", "dbf", "mif", "gpkg.zip"])
def test_other_formats(refused, suffix):
    refused("RoofPin writes no other format", OUTPUT=f"b.{suffix}")


@pytest.mark.parametrize(("output", "locked"), [("a.gpkg", "a.gpkg"), ("a.shp", "a.dbf")])
def test_a_read_only_file(refused, folder, output, locked):
    (folder / locked).chmod(0o444)
    refused(f"{locked} is read-only", OUTPUT=output)


def test_a_shapefile_does_not_take_another_files_table(refused, folder):
    shutil.copy("a.dbf", "owners.dbf")
    refused("would replace owners.dbf", OUTPUT="owners.shp")


@pytest.mark.parametrize("output", ["b.gpkg", "a.prj/b.gpkg", f"{'b' * 300}.gpkg"])
def test_a_bad_name_is_not_blamed_on_the_disk(refused, folder, output):
    (folder / "b.gpkg").mkdir()
    refused(r"could not be written \([^)]*\)\.$", OUTPUT=output)


def test_a_name_without_a_suffix_is_a_geopackage(folder, sample):
    written = run("align", INPUT="a.geojson", IMAGERY=sample.imagery, OUTPUT="new/b")["OUTPUT"]
    assert (written, counts(written)) == ("new/b.gpkg", {"b": 123})


def test_what_a_shapefile_cut_reaches_the_log(folder, sample):
    layer, listener = QgsVectorLayer("a.geojson"), Listener()
    layer.dataProvider().renameAttributes({0: "building_number"})
    layer.updateFields()
    run("align", listener, INPUT=layer, IMAGERY=sample.imagery, OUTPUT="b.shp")
    assert "building_number to building_n" in listener.heard


def test_a_temporary_layer_holds_nested_and_mixed_values_and_is_loaded(folder, sample):
    collection = json.loads((folder / "a.geojson").read_text())
    for number, feature in enumerate(collection["features"]):
        feature["properties"] = {"names": {"primary": "Hall"}, "number": number or "12a"}
    (folder / "b.geojson").write_text(json.dumps(collection))
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("roofpin:align")
    output = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", QgsProject.instance())
    given, context = {"INPUT": "b.geojson", "IMAGERY": str(sample.imagery)}, QgsProcessingContext()
    outputs, _ = algorithm.run({**given, "OUTPUT": output}, context, QgsProcessingFeedback())
    assert list(context.layersToLoadOnCompletion()) == [outputs["OUTPUT"]]
    layer = QgsProcessingUtils.mapLayerFromString(outputs["OUTPUT"], context)
    first, second, *_ = (feature.attributes()[:2] for feature in layer.getFeatures())
    assert (first, second) == ([{"primary": "Hall"}, "12a"], [{"primary": "Hall"}, "1"])
