"""What goes into a file comes out of it, in each format."""

import base64
import json
import os
import sqlite3
from contextlib import closing

import pytest
from osgeo import gdal, ogr
from osgeo_utils.samples import validate_gpkg
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, Qt, QTime

from roofpin.core.api.errors import OutputError
from roofpin.gis.output import drafts, unused_path
from support.outputs import SQUARE, SUFFIXES, contents, counts, layer_of, room_for, write

FEET = "+proj=utm +zone=14 +datum=WGS84 +units=us-ft"
KNOWN_DATUM = (
    'PROJCS["Grid",GEOGCS["ED50",DATUM["European_Datum_1950",SPHEROID["Intl",6378388,297],'
    'TOWGS84[-50,-60,-70,0,0,0,0],AUTHORITY["EPSG","6230"]],PRIMEM["Greenwich",0],'
    'UNIT["degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],'
    'PARAMETER["central_meridian",-2],PARAMETER["false_easting",500000],UNIT["metre",1]]'
)
CRSS = {
    "UTM in feet": f"PROJ:{FEET}",
    "no code": "PROJ:+proj=laea +lat_0=30 +lon_0=-99 +ellps=GRS80",
    "a datum shift": "PROJ:+proj=utm +zone=14 +ellps=intl +towgs84=-87,-98,-121,0,0,0,0",
    "a shift on a known datum": "WKT:" + KNOWN_DATUM,
    "northing first": "EPSG:31467",
    "a code of ESRI": "ESRI:102003",
    "with heights": "EPSG:5972",
    "beyond WKT 1": "PROJ:+proj=eqearth +lon_0=11 +datum=WGS84",
}
NUMBERED = [(SQUARE, number) for number in range(40)]


def in_crs(definition):
    layer = layer_of([(SQUARE,)])
    layer.setCrs(QgsCoordinateReferenceSystem(definition))
    return layer


def degrees(layer):
    ends = layer.crs(), QgsCoordinateReferenceSystem("EPSG:4326"), QgsCoordinateTransformContext()
    return tuple(QgsCoordinateTransform(*ends).transform(layer.extent().center()))


def rows_of(path):
    source = ogr.Open(str(path))
    return [feature.items() for feature in source.GetLayer(0)]


def geojson(path, *rows):
    shape = json.loads(ogr.CreateGeometryFromWkt(SQUARE).ExportToJson())
    features = [{"type": "Feature", "properties": row, "geometry": shape} for row in rows]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return QgsVectorLayer(str(path))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("crs", CRSS)
def test_the_crs_survives(tmp_path, suffix, crs):
    layer = in_crs(CRSS[crs])
    written = QgsVectorLayer(write(layer, tmp_path / f"out{suffix}").destination)
    assert degrees(written) == pytest.approx(degrees(layer), abs=1e-7)


def test_crss_without_a_code_stay_apart_in_one_geopackage(tmp_path):
    path, layers = tmp_path / "all.gpkg", {name: in_crs(crs) for name, crs in CRSS.items()}
    for name, layer in [*layers.items()] * 2:
        write(layer, path, name)
        if name == "with heights" and len(counts(path)) < len(layers):
            assert_valid(path)  # the next adds a column, with a default that the standard lacks
    for name, layer in layers.items():
        assert degrees(QgsVectorLayer(f"{path}|layername={name}")) == pytest.approx(degrees(layer))


def assert_valid(path):
    validate_gpkg.check(str(path), extra_checks=False)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_nested_and_mixed_values_survive(tmp_path, suffix):
    nested = {"names": {"primary": "Şehir", "common": None}, "sources": [{"id": 1}], "tags": ["a"]}
    layer = geojson(tmp_path / "in.geojson", {**nested, "no": 12, "text": "[1]"}, {"no": "12a"})
    first, second = rows_of(write(layer, tmp_path / f"out{suffix}").destination)
    for name, value in nested.items():
        assert (json.loads(first[name]) if isinstance(first[name], str) else first[name]) == value
        assert second[name] is None
    assert (str(first["no"]), second["no"], first["text"]) == ("12", "12a", "[1]")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_kind_of_value_survives(tmp_path, suffix):
    moment = QDateTime.fromString("2020-01-02T03:04:05.678+02:00", Qt.DateFormat.ISODateWithMs)
    values = [2**62, 0.1234567890123, True, QDate(1890, 1, 2), QTime(3, 4, 5), moment]
    kinds = ["long", "double", "boolean", "date", "time", "datetime", "binary"]
    fields = "&".join(f"field=a_{kind}:{kind}(0,0)" for kind in kinds)
    layer = layer_of([(SQUARE, *values, QByteArray(b"\0\xff")), (SQUARE, *[None] * 7)], fields)
    written = QgsVectorLayer(write(layer, tmp_path / f"out{suffix}").destination)
    full, empty = sorted(written.getFeatures(), key=lambda feature: not feature["a_long"])
    *plain, time, when, raw = full.attributes()[-7:]
    assert plain[:3] == values[:3]
    assert plain[3] in (values[3], QDateTime(values[3]))  # FlatGeobuf has only the latter
    assert time in (values[4], "03:04:05.000")
    assert when in (moment, "2020-01-02T03:04:05.678+02:00")
    assert raw in (QByteArray(b"\0\xff"), base64.b64encode(b"\0\xff").decode())
    assert not any(empty.attributes()[-7:])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_that_clash_keep_their_values_apart(tmp_path, suffix):
    names = ["Name", "name", "fid", "geom", "geometry", "yükseklik_m", "yükseklik_ft", "addr:a b"]
    layer = geojson(tmp_path / "in.geojson", {name: f"of {name}" for name in names})
    sink = write(layer, tmp_path / f"out{suffix}")
    [row] = rows_of(sink.destination)
    assert list(row.values()) == [f"of {name}" for name in names]
    for given, kept in zip(names, row):
        assert given == kept or f"{given} to {kept}" in sink.notes[0]


def test_a_shapefile_says_which_texts_it_cut(tmp_path):
    layer = layer_of([(SQUARE, "ş" * 127, "ş" * 128)], "field=fits:string(0)&field=long:string(0)")
    sink = write(layer, tmp_path / "out.shp")
    assert rows_of(sink.destination) == [{"fits": "ş" * 127, "long": "ş" * 127}]
    assert sink.notes == ["Texts were cut to the 254 bytes that a Shapefile holds in: long."]


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_a_text_keeps_its_width_but_is_not_cut_to_it(tmp_path, suffix):
    write(
        layer_of([(SQUARE, "a", "b")], "field=a:string(5)&field=b:string(7)"), tmp_path / "a.gpkg"
    )
    with ogr.Open(tmp_path / "a.gpkg", update=True) as source:
        source.ExecuteSQL("UPDATE a SET a = 'far too long'")
    sink = write(QgsVectorLayer(str(tmp_path / "a.gpkg")), tmp_path / f"out{suffix}")
    assert rows_of(sink.destination)[0]["a"] == "far too long"
    assert QgsVectorLayer(sink.destination).fields()["b"].length() == 7


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_features_without_a_shape_are_written(tmp_path, suffix):
    rows = [("", 0), (SQUARE, 1), ("Polygon EMPTY", 2), ("Polygon((0 0,5 5,0 0))", 3)]
    sink = write(layer_of(rows, "field=n:integer"), tmp_path / f"out{suffix}")
    assert [row["n"] for row in rows_of(sink.destination)] == [0, 1, 2, 3]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_curves_and_m_values_are_kept_or_the_run_says_so(tmp_path, suffix):
    circle = "CurvePolygon M(CircularString M(0 5 1,5 10 2,10 5 3,5 0 4,0 5 1))"
    sink = write(layer_of([(circle,)], kind="CurvePolygonM"), tmp_path / f"out{suffix}")
    shape = next(QgsVectorLayer(sink.destination).getFeatures()).geometry()
    assert shape.area() == pytest.approx(78.5, abs=0.2)
    assert shape.constGet().hasCurvedSegments() != ("no curves" in str(sink.notes))
    assert shape.constGet().isMeasure() != ("no M values" in str(sink.notes))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("kind", "rows"), [("None", [("", 1), ("", 2)]), ("Polygon", [])])
def test_a_layer_without_shapes_or_without_features(tmp_path, suffix, kind, rows):
    layer = layer_of(rows, "field=n:integer", kind)
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32614"))
    assert len(rows_of(write(layer, tmp_path / f"out{suffix}").destination)) == len(rows)


@pytest.mark.parametrize("name", ["o.json", "o.SHP", "o.GPKG", "o.GeoJSON", "a.b c'd.fgb"])
def test_the_path_that_is_given_back_holds_the_layer(tmp_path, name):
    for _ in range(2):
        sink = write(layer_of(NUMBERED, "field=n:integer"), tmp_path / name)
    assert sink.destination == str(tmp_path / name)
    assert QgsVectorLayer(sink.destination).featureCount() == len(NUMBERED)


def test_nothing_of_a_replaced_shapefile_stays(tmp_path):
    write(layer_of([(SQUARE,)]), tmp_path / "a.shp")
    for path in [*tmp_path.iterdir()]:
        path.rename(path.with_suffix(path.suffix.upper()))
    (tmp_path / "a.qix").write_bytes(b"old index")
    (tmp_path / "a.qml").write_text("a style")
    write(layer_of([(SQUARE,)] * 2), tmp_path / "a.shp")
    assert {path.suffix for path in tmp_path.iterdir()} == {
        ".shp",
        ".shx",
        ".dbf",
        ".prj",
        ".cpg",
        ".qml",
    }


@pytest.mark.parametrize("part", [".shp", ".shx", ".dbf", ".geojson", ".fgb", ".parquet"])
@pytest.mark.parametrize("missing", [3, 60])
def test_a_file_that_was_cut_without_an_error_replaces_nothing(
    tmp_path, monkeypatch, part, missing
):
    path = tmp_path / f"out{'.shp' if part in ('.shx', '.dbf') else part}"
    write(layer_of([(SQUARE,)]), path)
    before, convert = contents(tmp_path), drafts.convert

    def cutting(staging, draft, *more):
        notes = convert(staging, draft, *more)
        os.truncate(draft.with_suffix(part), draft.with_suffix(part).stat().st_size - missing)
        return notes

    monkeypatch.setattr(drafts, "convert", cutting)
    with pytest.raises(OutputError, match="could not be written") as raised:
        write(layer_of(NUMBERED, "field=n:integer"), path)
    assert "free space" not in str(raised.value)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_disk_that_fills_near_the_end(tmp_path, suffix):
    layer, path = layer_of(NUMBERED * 40, "field=n:integer"), tmp_path / f"out{suffix}"
    write(layer, path)
    before = contents(tmp_path)
    for share in (0.3, 0.9, 0.999):
        with (
            room_for(int(share * path.stat().st_size)),
            pytest.raises(OutputError, match="free space"),
        ):
            write(layer, path)
        assert contents(tmp_path) == before


def test_a_disk_that_fills_as_a_layer_joins_a_larger_geopackage(tmp_path):
    path = tmp_path / "town.gpkg"
    write(layer_of(NUMBERED * 100, "field=n:integer"), path, "roads")
    before = contents(tmp_path)
    with room_for(path.stat().st_size // 2), pytest.raises(OutputError, match="free space"):
        write(layer_of([(SQUARE,)]), path, "houses")
    assert contents(tmp_path) == before


def test_a_layer_joins_a_geopackage_that_qgis_has_open(tmp_path, sample):
    path = tmp_path / "town.gpkg"
    gdal.Translate(
        path, sample.imagery, srcWin=[0, 0, 9, 9], creationOptions=["RASTER_TABLE=photo"]
    )
    write(layer_of([(SQUARE,)]), path, "roads", metadata={"OF": "roads"})
    roads = QgsVectorLayer(f"{path}|layername=roads")
    roads.startEditing()
    for count in (3, 2):
        layer = layer_of(NUMBERED[5 : 5 + count], "field=n:integer")
        sink = write(layer, path, 'It\'s "new"', key_field="n", metadata={"OF": f"run {count}"})
    assert roads.deleteFeature(1)
    assert roads.commitChanges()
    new = QgsVectorLayer(sink.destination)
    assert [feature.id() for feature in new.getFeatures(new.extent())] == [5, 6]
    assert new.dataProvider().deleteFeatures([5])
    del roads, new
    assert counts(path) == {"roads": 0, 'It\'s "new"': 1}
    with gdal.OpenEx(path) as file:
        assert file.RasterXSize == 9
        assert {file.GetLayer(n).GetMetadataItem("OF") for n in (0, 1)} == {"roads", "run 2"}
    with pytest.raises(OutputError, match="uses the name PHOTO for something else"):
        write(layer, path, "PHOTO")


def test_two_runs_into_one_new_geopackage_both_survive(tmp_path, monkeypatch):
    path, link = tmp_path / "two.gpkg", os.link

    def overtaken(*paths):
        monkeypatch.undo()
        write(layer_of([(SQUARE,)] * 2), path, "north")
        link(*paths)

    monkeypatch.setattr(os, "link", overtaken)
    write(layer_of([(SQUARE,)]), path, "south")
    assert counts(path) == {"north": 2, "south": 1}
    assert_valid(path)


def test_a_file_that_is_no_geopackage_stays(tmp_path):
    (tmp_path / "a.gpkg").write_text("notes " * 99)
    with pytest.raises(OutputError, match="cannot be read as a GeoPackage"):
        write(layer_of([(SQUARE,)]), tmp_path / "a.gpkg")
    assert (tmp_path / "a.gpkg").read_text() == "notes " * 99


def test_on_windows_a_draft_takes_its_folders_permissions(tmp_path, monkeypatch):
    """There, `mkdir` with the mode 0o700 shuts everyone else out of all that is made inside."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: modes.append(mode) or mkdir(path, mode))
    write(layer_of([(SQUARE,)]), tmp_path / "a.gpkg")
    assert set(modes) == {0o777}


def test_on_windows_a_folder_only_seems_writable(tmp_path, monkeypatch):
    layer = QgsVectorLayer(write(layer_of([(SQUARE,)]), tmp_path / "a.gpkg").destination)
    tries, mkdir = [], os.mkdir

    def denied(path, mode):
        if tmp_path in path.parents:
            tries.append(path)
            raise PermissionError(13, "Access is denied")
        mkdir(path, mode)

    monkeypatch.setattr(os, "mkdir", denied)
    monkeypatch.setattr(QgsProject, "homePath", lambda _: str(tmp_path))
    assert unused_path(layer, "b", ".gpkg").parent.name == "results"
    with pytest.raises(OutputError, match=r"Access is denied\); choose a writable folder"):
        write(layer, tmp_path / "b.gpkg")
    assert len(tries) == 2
