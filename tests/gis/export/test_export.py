import shutil

import pytest
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsFeedback, QgsProviderRegistry, QgsVectorLayer

from roofpin.core.api.errors import CancelledError, InputError
from roofpin.core.geometry import iou
from roofpin.gis.export.choice import Choice, choices_for
from roofpin.gis.export.export import Export, formats
from support.review import CONTEXT, judge
from support.scenes import Result

FAR_SIDE = "PROJ:+proj=ortho +lat_0=-37 +lon_0=-142 +datum=WGS84"


@pytest.fixture
def result(align, sample):
    return judge(
        align(sample.footprints), accepted=[1], manual=[2], rejected=[3], gone=[4], review=[5]
    )


@pytest.fixture
def located(sample, tmp_path):
    """Two results of Locate, each with its mask."""
    (tmp_path / "found_masks").mkdir()
    layer = QgsVectorLayer(shutil.copy(sample.footprints, tmp_path / "found.gpkg").as_posix())
    names = "Polygon?field=rp_photo:string&field=rp_verdict:string&field=rp_mask:string"
    layer.dataProvider().deleteFeatures(sorted(layer.allFeatureIds())[2:])
    layer.dataProvider().addAttributes(QgsVectorLayer(names, "", "memory").fields().toList())
    layer.dataProvider().reloadData()
    for fid, verdict in ((1, "accepted"), (2, "guess")):
        mask = f"found_masks/{fid}.tif"
        (tmp_path / mask).write_bytes(b"mask %d" % fid)
        layer.dataProvider().changeAttributeValues({fid: {2: "a.jpg", 3: verdict, 4: mask}})
    return QgsVectorLayer(layer.source(), "Located")


def export(layer, path, **options):
    return Result(Export(layer, path, CONTEXT, **options).run()[0])


def test_the_formats_on_offer():
    parquet = [".parquet"] if gdal.GetDriverByName("Parquet") else []
    assert list(formats()) == [".gpkg", ".shp", ".geojson", ".fgb", *parquet]


@pytest.mark.parametrize("suffix", formats())
def test_each_format_holds_the_reprojected_shapes_and_unsaved_edits(result, tmp_path, suffix):
    degrees = QgsCoordinateReferenceSystem("EPSG:4326")
    written, source = export(result, tmp_path / f"Binalar İ{suffix}", crs=degrees), Result(result)
    assert written.layer.crs().isGeographic()
    assert iou(written.shapes, source.shapes).min() > 0.9999
    assert written["rp_status"].tolist() == source["rp_status"].tolist()
    assert written.offsets == pytest.approx(source.offsets)


def test_a_choice_of_features_without_the_rp_fields(result, tmp_path):
    def bids(choice):
        written = export(result, tmp_path / "out.fgb", choice=choice, with_rp_fields=False)
        assert written.layer.fields().names() == ["fid", "bid"]
        return set(written["bid"].tolist())

    everything = bids(Choice.ALL)
    assert bids(Choice.CONFIRMED) == {1, 2}
    assert everything - bids(Choice.STANDING) == {4}
    assert bids(Choice.TRUSTED) & {0, 1, 2, 3, 4, 5} == {0, 1, 2}


def test_a_geopackage_keeps_its_other_layers(result, sample, tmp_path):
    path = shutil.copy(sample.footprints, tmp_path / "town.gpkg")
    export(result, path, table="aligned")
    assert len(export(result, path, table="aligned", choice=Choice.CONFIRMED).features) == 2
    parts = QgsProviderRegistry.instance().querySublayers(str(path))
    assert sorted(part.name() for part in parts) == ["aligned", "footprints"]
    assert (Result(f"{path}|layername=footprints").shapes == Result(sample.footprints).shapes).all()


@pytest.mark.parametrize("suffix", formats())
def test_a_failed_export_leaves_the_existing_file_whole(result, tmp_path, suffix):
    path, cancelled = tmp_path / "out" / f"town{suffix}", QgsFeedback()
    cancelled.cancel()
    Export(result, path, CONTEXT).run()
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(InputError, match="lies outside"):
        export(result, path, crs=QgsCoordinateReferenceSystem(FAR_SIDE))
    with pytest.raises(CancelledError):
        Export(result, path, CONTEXT).run(cancelled)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_nothing_is_replaced_by_nothing_or_by_itself(align, sample, tmp_path):
    result = align(sample.footprints)
    with pytest.raises(InputError, match="no such features"):
        export(result, tmp_path / "none.gpkg", choice=Choice.CONFIRMED)
    assert not (tmp_path / "none.gpkg").exists()
    with pytest.raises(InputError, match="would replace Result"):
        export(result, tmp_path / "result0.gpkg")
    with pytest.raises(InputError, match="End the file's name"):
        export(result, tmp_path / "notes.txt")


def test_located_objects_take_their_masks_along(located, tmp_path):
    assert choices_for(located.fields()) == [Choice.ALL, Choice.CONFIRMED]
    for _ in range(2):
        written = export(located, tmp_path / "out" / "sent.geojson", choice=Choice.CONFIRMED)
    assert written["rp_mask"].tolist() == ["sent_masks/1.tif"]
    assert [mask.read_bytes() for mask in (tmp_path / "out/sent_masks").iterdir()] == [b"mask 1"]


def test_a_missing_mask_stops_the_export_and_leaves_nothing(located, tmp_path):
    (tmp_path / "found_masks" / "2.tif").unlink()
    with pytest.raises(InputError, match=r"2\.tif is missing"):
        export(located, tmp_path / "out" / "sent.gpkg")
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
