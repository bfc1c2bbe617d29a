"""The library's writer keeps the plugin's guarantees."""

import datetime
import decimal
import json

import geopandas
import pyarrow as pa
import pyogrio
import pyproj
import pytest
import shapely
from qgis.core import QgsGeometry, QgsVectorLayer

from roofpin.core.api.errors import InputError, OutputError
from roofpin.core.api.output.inputs import InputFile
from roofpin.core.standalone.output import check_output, write_layer
from support.outputs import SQUARE, SUFFIXES, contents, counts, room_for

WKB = shapely.from_wkt(SQUARE).wkb


def write(path, columns, layer=None, crs="EPSG:32614", kind="Polygon", then=None, key=None):
    table = pa.table({"shape": [WKB] * len(next(iter(columns.values()))), **columns})

    def batches():
        yield from table.to_batches(500)
        if then:
            raise then

    write_layer(
        path,
        layer,
        pa.RecordBatchReader.from_batches(table.schema, batches()),
        geometry_name="shape",
        geometry_type=kind,
        crs=pyproj.CRS(crs).to_wkt(),
        key_field=key,
        metadata={"RUN": "this"},
    )


def read(path):
    return (
        geopandas.read_parquet(path) if path.suffix == ".parquet" else pyogrio.read_dataframe(path)
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:31467",
        "+proj=utm +zone=14 +datum=WGS84 +units=us-ft",
        "+proj=utm +zone=14 +ellps=intl +towgs84=-87,-98,-121",
        "+proj=eqearth +lon_0=11 +datum=WGS84",
    ],
)
def test_the_crs_survives(tmp_path, suffix, crs):
    write(path := tmp_path / f"out{suffix}", {"n": [1]}, crs=crs)
    expected = geopandas.GeoSeries.from_wkb([WKB], crs=crs).to_crs(4326).total_bounds
    assert read(path).to_crs(4326).total_bounds == pytest.approx(expected, abs=1e-7)
    in_qgis = QgsVectorLayer(str(path)).crs()
    assert ("us-ft" in in_qgis.toProj()) == ("us-ft" in crs)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".fgb"])
def test_what_the_format_cannot_hold_is_converted(tmp_path, suffix):
    columns = {
        "shape": [WKB, None],
        "names": [{"primary": "Şehir", "levels": [1]}, None],
        "tags": pa.array([[("a", "b")], None], pa.map_(pa.string(), pa.string())),
        "huge": pa.array([2**63 + 1, None], pa.uint64()),
        "price": [decimal.Decimal("12345678901234567.89"), None],
        "kind": pa.array(["house", None]).dictionary_encode(),
        "time": [datetime.time(3, 4, 5), None],
        "nothing": [None, None],
        "fid": ["A-7", "A-7"],
        "geometry": ["flat", None],
    }
    write(path := tmp_path / f"out{suffix}", columns, kind="MultiPolygon")
    first, second = QgsVectorLayer(str(path)).getFeatures()
    for name, value in (("names", columns["names"][0]), ("tags", {"a": "b"})):
        assert (json.loads(first[name]) if isinstance(first[name], str) else first[name]) == value
    texts = [first[name] for name in ("huge", "price", "kind", "fid", "geometry")]
    assert texts == [str(2**63 + 1), "12345678901234567.89", "house", "A-7", "flat"]
    assert first.geometry().isMultipart()
    assert (second.hasGeometry(), bool(second["names"])) == (False, False)


def test_geoparquet_keeps_every_type(tmp_path):
    write(tmp_path / "a.parquet", {"names": [{"primary": "Hall"}], "geometry": ["flat"]})
    frame = read(tmp_path / "a.parquet")
    assert (frame["names"][0], frame["geometry"][0]) == ({"primary": "Hall"}, "flat")
    assert frame.area[0] == 50


def test_a_shapefile_says_what_it_cut(tmp_path, caplog):
    when = datetime.datetime(2020, 1, 2, 3, 4, 5)
    write(tmp_path / "a.shp", {"description": ["ş" * 200], "when": [when]})
    assert next(QgsVectorLayer(str(tmp_path / "a.shp")).getFeatures()).attributes() == [
        "ş" * 127,
        when.isoformat(),
    ]
    assert "description to descriptio" in caplog.text
    assert "holds in: descriptio" in caplog.text


def test_geojson_says_what_its_shapes_lost(tmp_path, caplog):
    circle = QgsGeometry.fromWkt(
        "CurvePolygon M(CircularString M(0 5 1,5 10 2,10 5 3,5 0 4,0 5 1))"
    )
    write(tmp_path / "a.geojson", {"shape": [circle.asWkb().data()]}, kind="Unknown")
    assert read(tmp_path / "a.geojson").area[0] == pytest.approx(78.5, abs=0.2)
    assert "holds no curves" in caplog.text
    assert "holds no M values" in caplog.text


def test_a_geopackage_keeps_its_other_layers_and_the_key_and_metadata(tmp_path):
    path = tmp_path / "town.gpkg"
    for layer, numbers in (("roads", [1]), ("houses", [4, 5, 6]), ("houses", [7, 9])):
        write(path, {"n": numbers}, layer, key="n")
    assert counts(path) == {"roads": 1, "houses": 2}
    assert pyogrio.read_dataframe(path, "houses", fid_as_index=True).index.tolist() == [7, 9]
    assert pyogrio.read_info(path, "houses")["layer_metadata"] == {"RUN": "this"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_existed_is_intact(tmp_path, suffix):
    path, columns = tmp_path / f"out{suffix}", {"n": list(range(2000)), "text": ["a" * 200] * 2000}
    write(path, columns)
    before = contents(tmp_path)
    for error in (KeyboardInterrupt(), InputError("The input is cut short.")):
        with pytest.raises(type(error)) as raised:
            write(path, columns, then=error)
        assert raised.value is error
    largest = max(map(len, before.values()))
    for size in (largest // 3, largest - 500, largest - 3):
        with room_for(size), pytest.raises(OutputError, match="free space"):
            write(path, columns)
    assert contents(tmp_path) == before


def test_what_is_refused_before_any_work(tmp_path):
    write(path := tmp_path / "a.gpkg", {"n": [1]}, "houses")
    write(tmp_path / "a.shp", {"n": [1]})
    check_output(path, "aligned", [path, "https://example.org/a.tif"])
    for sentence, *arguments in (
        ("would replace a.gpkg", path, "Houses", [str(path)]),
        ("would replace Houses", path, "houses", [InputFile("Houses", path, "houses")]),
        ("would replace a.shp", tmp_path / "a.SHP", None, [tmp_path / "a.shp"]),
        ("would replace", tmp_path / "a.shp", None, [tmp_path]),
        ("no other format", tmp_path / "a.xlsx", None, []),
        ("that kind of address", type(path)("s3://me:secret@bucket/a.gpkg"), None, []),
    ):
        with pytest.raises(OutputError, match=sentence):
            check_output(*arguments)
    path.chmod(0o444)
    with pytest.raises(OutputError, match="read-only"):
        check_output(path, "aligned", [])
