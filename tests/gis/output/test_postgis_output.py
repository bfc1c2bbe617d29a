import datetime
import json

import pytest
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsProcessingException,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QByteArray, QDateTime, Qt

from roofpin.gis.output.destinations import destination_of
from support.outputs import SQUARE, layer_of
from support.processing import run
from support.scenes import Result, mixed_layer


def opened(address):
    layer = QgsVectorLayer(address.removeprefix("postgres://"), "Result", "postgres")
    assert layer.isValid()
    return layer


def write(layer, address, kind=None):
    form = layer.fields(), layer.wkbType() if kind is None else kind, layer.crs()
    with destination_of(address).open(*form, None) as sink:
        sink.add(list(layer.getFeatures()))
    return sink


@pytest.fixture
def align(sample):
    def align(output, footprints=sample.footprints):
        return run("align", INPUT=footprints, IMAGERY=sample.imagery, OUTPUT=output)["OUTPUT"]

    return align


def refused(sentence):
    return pytest.raises(QgsProcessingException, match=f"^(?!.*hunter2).*{sentence}")


def test_a_result_replaces_an_earlier_one_and_keeps_its_readers(database, align, sample):
    write(layer_of([(SQUARE,)]), database.address("It's New"))
    database.execute("""GRANT SELECT ON "It's New" TO reader""")
    result = Result(opened(align(database.address("It's New"))))
    assert result.iou(sample.town.roofs).min() > 0.85
    assert result.layer.crs().authid() == "EPSG:32637"
    assert database.execute('SELECT count(*) FROM "It\'s New"', user="reader") == [(123,)]
    assert database.execute('INSERT INTO "It\'s New" (bid) VALUES (7) RETURNING id') == [(124,)]


def test_an_input_is_never_the_output(database, align):
    address = align(database.address("houses"))
    by_another_name = QgsDataSourceUri(address.removeprefix("postgres://"))
    by_another_name.setConnection(by_another_name.host() + "/.", "", "postgres", "owner", "")
    query = QgsDataSourceUri(by_another_name)
    query.setDataSource("", "(SELECT * FROM houses WHERE bid < 9)", "geom", "", "id")
    for given in (address, opened(by_another_name.uri()), opened(query.uri())):
        with refused("would replace"):
            align(database.address("houses"), given)
    assert database.execute("SELECT count(*) FROM houses") == [(123,)]


def test_only_our_own_tables_are_replaced(database, align):
    database.execute("CREATE TABLE parcels (rp_status text); INSERT INTO parcels VALUES ('listed')")
    with refused("public.parcels exists and is not a result of RoofPin"):
        align(database.address("parcels"))
    assert database.execute("SELECT * FROM parcels") == [("listed",)]


def test_what_cannot_be_written_names_the_cause_and_no_password(database, align):
    write(layer_of([(SQUARE,)]), database.address("used"))
    database.execute("CREATE VIEW map AS SELECT * FROM used")
    with refused("a view draws on it"):
        align(database.address("used"))
    with refused("your role may not create tables in public"):
        align(database.address("new", user="reader"))
    with refused("refused the connection"):
        align(database.address("new", user="nobody"))
    with refused('schema "absent" does not exist'):
        align(database.address("new").replace("public", "absent"))
    with refused("Name the PostGIS table"):
        align("postgres://me:hunter2@server/gis")


def test_values_and_names_that_postgresql_would_not_take_as_they_are(database, tmp_path):
    hostile = "'); DROP TABLE t; -- \\ {0}"
    rows = [{"xmin": 1.5, "id": "x", "geom": hostile, "no": 12, "names": {"a": [1]}}, {"no": "12a"}]
    features = [{"type": "Feature", "properties": row, "geometry": None} for row in rows]
    (tmp_path / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    sink = write(QgsVectorLayer(str(tmp_path / "a.geojson")), database.address("t"))
    assert sink.notes == ["Fields were renamed to fit PostGIS: xmin to xmin_2."]
    assert database.execute("SELECT xmin_2, id, geom, no, names FROM t ORDER BY id_") == [
        tuple(rows[0].values()),
        (None, None, None, "12a", None),
    ]


def test_times_keep_their_zone_or_their_lack_of_one(database):
    texts = "2020-01-02T03:04:05+02:00", "2020-01-02T03:04:05"
    times = [QDateTime.fromString(text, Qt.DateFormat.ISODate) for text in texts]
    fields = "field=zoned:datetime&field=local:datetime&field=raw:binary"
    write(layer_of([(SQUARE, *times, QByteArray(b"\0'"))], fields), database.address("t"))
    [(*stored, raw)] = database.execute("SELECT zoned, local, raw FROM t")
    assert stored == [datetime.datetime.fromisoformat(text) for text in texts]
    assert bytes(raw) == b"\0'"


def test_shapes_take_the_one_type_that_holds_them_all(database):
    layer = layer_of([(SQUARE,), ("",), ("Polygon EMPTY",)], kind="MultiSurfaceZ")
    write(layer, database.address("t"))
    areas = database.execute("SELECT coalesce(ST_Area(geom), 0) FROM t ORDER BY id")
    assert areas == [(50,), (0,), (0,)]


def test_a_table_that_mixes_kinds_of_shape_opens_on_its_polygons(database, tmp_path):
    layer = mixed_layer(tmp_path, [SQUARE, "Point Z(1 2 3)", ""], "abc")
    written = opened(write(layer, database.address("t"), Qgis.WkbType.Unknown).destination)
    assert "a" in [feature["note"] for feature in written.getFeatures()]
    assert database.execute("SELECT count(*), count(geom) FROM t") == [(3, 2)]


def test_a_crs_without_a_code_is_added_to_the_database_once(database):
    layer = layer_of([(SQUARE,)])
    layer.setCrs(QgsCoordinateReferenceSystem("PROJ:+proj=utm +zone=14 +datum=WGS84 +units=us-ft"))
    for table in "ab":
        assert (
            "+units=us-ft"
            in opened(write(layer, database.address(table)).destination).crs().toProj()
        )
    assert database.execute("SELECT ST_SRID(a.geom) = ST_SRID(b.geom) FROM a, b") == [(True,)]
