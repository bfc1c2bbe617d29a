"""The results file. Outlines come from the town's known roofs, so no model is needed."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import shapely
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDefaultValue,
    QgsGeometry,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    edit,
)

from roofpin.core.api.errors import InputError, RoofPinError
from roofpin.core.api.locate import View
from roofpin.gis.gdal_failures import gdal_failures
from roofpin.gis.imagery import open_imagery
from roofpin.gis.locate import forms
from roofpin.gis.locate.delivery import Delivery, bring_along
from roofpin.gis.locate.examples import read_accepted
from roofpin.gis.locate.filing import Filing
from roofpin.gis.locate.result_layers import IS_MASK, ResultLayers
from roofpin.gis.locate.results import Acceptance, Results
from roofpin.gis.locate.tables import OBJECTS, SIGHTINGS, TABLES, changing, reading
from roofpin.scripts.locate_views import central_roof

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "located_1"  # written by RoofPin 0.1.0
MEASURED = ("rp_area_m2", "rp_lon", "rp_lat")


class Desk:
    """Results beside a saved project, with a folder of photos."""

    def __init__(self, scene, folder):
        self.scene, self.folder, self.project = scene, folder, QgsProject()
        (folder / "photos").mkdir(parents=True)
        for name in ("a.jpg", "b ü.jpg"):
            shutil.copy(scene.photo, folder / "photos" / name)
        self.project.write(str(folder / "job.qgz"))
        layer = QgsRasterLayer(str(scene.imagery))
        self.imagery = open_imagery(layer, self.project.transformContext())
        self.results = Results(folder / "located.gpkg", self.project)
        self.layers = ResultLayers(self.results)

    def roof(self, rank):
        return central_roof(self.scene.town, rank)

    def accept(self, rank, photo="a.jpg", click=None, grown=0, **changes):
        shape = QgsGeometry.fromWkt(self.roof(rank).buffer(grown, join_style="mitre").wkt)
        where = self.folder / "photos" / photo, click or (100.0 * rank, 50.0)
        accepted = Acceptance(*where, View.DRONE, "match", shape, self.imagery.crs)
        receipt = self.results.accept(replace(accepted, **changes))
        self.results.follow_edits(self.imagery)
        self.layers.show()
        return receipt

    def rows(self, table=OBJECTS):
        with reading(self.results.path) as tables:
            return tables.rows(table)

    def contents(self):
        return [[(r.fid, r.values, r.shape.asWkt()) for r in self.rows(t)] for t in TABLES]

    def classify(self, receipt, value):
        self.results.define_fields({"damage": ["none", "minor", "destroyed"]})
        self.results.set_values(receipt, {"damage": value})


@pytest.fixture
def desk(scene, tmp_path):
    desk = Desk(scene, tmp_path / "Hasar (yeni)")
    yield desk
    desk.project.clear()


def masked_area(path):
    raster = gdal.Open(str(path))
    _, across, _, _, _, down = raster.GetGeoTransform()
    return (raster.ReadAsArray() == 1).sum() * abs(across * down)


def test_a_building_seen_in_two_photos_is_one_row_with_two_related_sightings(desk):
    assert desk.accept(0).filing is Filing.NEW
    assert desk.accept(0, "b ü.jpg", grown=0.5).filing is Filing.SEEN_AGAIN
    assert desk.accept(1).filing is Filing.NEW
    first, _ = desk.layers.objects.getFeatures()
    (relation,) = desk.project.relationManager().relations().values()
    photos = [one["rp_photo"] for one in relation.getRelatedFeatures(first)]
    assert photos == ["photos/a.jpg", "photos/b ü.jpg"]
    assert first["rp_area_m2"] == pytest.approx(desk.roof(0).area, rel=0.01)
    assert [layer.name() for layer in desk.project.layerTreeRoot().children()] == [
        "Located",
        "Located masks",
        "Sightings",
    ]
    both = desk.roof(0).area + desk.roof(1).area
    assert masked_area(desk.results.masks.mosaic) == pytest.approx(both, rel=0.05)
    assert desk.layers.masks.extent().contains(desk.layers.objects.extent())


def test_the_registers_id_decides_what_is_one_building(desk):
    desk.accept(0, source_id=7)
    assert desk.accept(0, "b ü.jpg", grown=-2.5, source_id=7).filing is Filing.SEEN_AGAIN
    assert desk.accept(0, "c.jpg", grown=0.5, source_id=8).filing is Filing.NEW
    assert desk.accept(9, source_id=7).filing is Filing.NEW  # another register's 7, far away


def test_another_id_field_makes_no_second_object_of_a_footprint(desk):
    desk.accept(0, source_id=1)
    assert desk.accept(0, "b ü.jpg", source_id="A-101").filing is Filing.SEEN_AGAIN
    assert [row["rp_src_id"] for row in desk.rows()] == ["A-101"]


def test_editing_the_results_makes_gdal_log_no_error(desk):
    desk.classify(receipt := desk.accept(0), "minor")
    layer = desk.layers.objects
    assert list(layer.getFeatures())  # QGIS keeps these readers open
    assert list(desk.layers.sightings.getFeatures())
    with gdal_failures() as failures:
        with edit(layer):
            layer.changeAttributeValue(receipt.object_id, layer.fields().indexOf("damage"), "none")
        desk.layers.show()
    assert failures == []


def test_an_outline_edited_by_hand_replaces_the_known_one(desk):
    desk.accept(0)
    desk.accept(0, "b ü.jpg", grown=0.5, is_edited=True)
    (row,) = desk.rows()
    assert row["rp_area_m2"] > 1.1 * desk.roof(0).area


def test_accepting_twice_writes_once(desk):
    desk.accept(0)
    before = desk.contents()
    assert desk.accept(0).filing is Filing.REPLACED
    assert desk.contents() == before


def test_a_new_answer_to_a_click_replaces_the_old_and_keeps_its_class(desk):
    desk.classify(desk.accept(0, click=(5, 5), source_id=1), "minor")
    assert desk.accept(1, click=(5, 5)).filing is Filing.REPLACED
    (row,) = desk.rows()
    assert (row["damage"], row["rp_src_id"]) == ("minor", None)
    assert shapely.from_wkt(row.shape.asWkt()).contains(desk.roof(1).centroid)
    assert len(desk.rows(SIGHTINGS)) == len(list(desk.results.masks.folder.glob("*.tif"))) == 1


def test_a_replaced_answer_leaves_an_object_that_another_photo_shows(desk):
    desk.accept(0, click=(5, 5))
    desk.accept(0, "b ü.jpg")
    desk.accept(1, click=(5, 5))
    assert [row["rp_photo"] for row in desk.rows()] == ["photos/b ü.jpg", "photos/a.jpg"]
    assert len(desk.rows(SIGHTINGS)) == 2


def test_undo_takes_back_each_kind_of_accept(desk):
    desk.classify(desk.accept(0, click=(5, 5)), "destroyed")
    desk.results.mark_empty(desk.folder / "photos" / "b ü.jpg", True)
    states, receipts = [], []
    # New, seen again, and an answer that moves to a known object and so removes its own.
    for rank, photo, click in ((1, "b ü.jpg", None), (1, "c.jpg", None), (1, "a.jpg", (5, 5))):
        states.append(desk.contents())
        receipts.append(desk.accept(rank, photo, click))
    assert [row["damage"] for row in desk.rows()] == ["destroyed"]
    assert not desk.results.empty_photos()
    while receipts:
        desk.results.undo(receipts.pop())
        desk.results.follow_edits(desk.imagery)
        assert desk.contents() == states.pop()
    assert masked_area(desk.results.masks.mosaic) == pytest.approx(desk.roof(0).area, rel=0.05)


def test_area_mask_and_sightings_follow_edits_and_deletions(desk):
    kept, gone = desk.accept(0), desk.accept(1)
    larger = desk.roof(0).buffer(3)
    with edit(layer := desk.layers.objects):
        layer.changeGeometry(kept.object_id, QgsGeometry.fromWkt(larger.wkt))
        layer.deleteFeature(gone.object_id)
    desk.results.follow_edits()
    (row,) = desk.rows()
    assert row["rp_area_m2"] == pytest.approx(larger.area, rel=0.01)
    assert list(desk.results.masks.folder.glob("*.tif")) == [desk.folder / row["rp_mask"]]
    assert masked_area(desk.results.masks.mosaic) == pytest.approx(larger.area, rel=0.03)
    assert len(desk.rows(SIGHTINGS)) == 1

    with edit(layer):
        layer.deleteFeature(kept.object_id)
    desk.results.follow_edits()
    desk.layers.show()
    assert not any(layer.customProperty(IS_MASK) for layer in desk.project.mapLayers().values())


def test_accepting_again_keeps_an_outline_that_was_reshaped_with_the_tools_of_qgis(desk):
    receipt, larger = desk.accept(0), desk.roof(0).buffer(0.7)
    desk.accept(0, grown=0.1)
    assert desk.rows()[0]["rp_rank"] == 1
    with edit(layer := desk.layers.objects):
        layer.changeGeometry(receipt.object_id, QgsGeometry.fromWkt(larger.wkt))
    desk.results.follow_edits()
    assert desk.accept(0).filing is Filing.REPLACED
    (row,) = desk.rows()
    assert (row["rp_rank"], row["rp_area_m2"]) == (0, pytest.approx(larger.area, rel=0.01))


def test_undo_puts_back_the_class_that_a_known_object_had(desk):
    desk.classify(desk.accept(0), "destroyed")
    desk.classify(again := desk.accept(0, "b ü.jpg"), "minor")
    desk.results.undo(again)
    assert [row["damage"] for row in desk.rows()] == ["destroyed"]


def test_merged_objects_keep_the_photos_of_both(desk):
    kept, merged = desk.accept(0), desk.accept(1, "b ü.jpg")
    desk.accept(1, "a.jpg")
    with edit(layer := desk.layers.objects):
        layer.changeGeometry(kept.object_id, QgsGeometry.fromWkt((desk.roof(0) | desk.roof(1)).wkt))
        layer.deleteFeature(merged.object_id)
    desk.results.follow_edits()
    seen = [(one.object_id, one.photo.name) for one in desk.results.sightings()]
    assert seen == [(kept.object_id, "a.jpg"), (kept.object_id, "b ü.jpg")]


def test_a_deleted_objects_photos_do_not_pass_to_one_that_always_lay_around_it(desk):
    desk.accept(0, grown=20)
    inner = desk.accept(0, "b ü.jpg")
    with edit(layer := desk.layers.objects):
        layer.deleteFeature(inner.object_id)
    desk.results.follow_edits()
    assert [one.photo.name for one in desk.results.sightings()] == ["a.jpg"]


def test_sightings_outlive_the_deletion_of_the_key_field(desk):
    desk.accept(0)
    desk.accept(0, "b ü.jpg")
    with edit(layer := desk.layers.objects):
        layer.deleteAttribute(layer.fields().lookupField("rp_object"))
    desk.results.follow_edits()
    assert sorted(one.photo.name for one in desk.results.sightings()) == ["a.jpg", "b ü.jpg"]


def test_a_pasted_copy_becomes_an_object_of_its_own(desk):
    desk.accept(0)
    (copy,) = (layer := desk.layers.objects).getFeatures()
    copy["fid"] = None
    copy.setGeometry(QgsGeometry.fromWkt(desk.roof(1).wkt))
    with edit(layer):
        layer.addFeature(copy)
    desk.results.follow_edits()
    assert len({row["rp_object"] for row in desk.rows(SIGHTINGS)}) == 2
    assert len({row["rp_mask"] for row in desk.rows()}) == 2


def test_a_filter_and_unsaved_edits_on_the_layer_cost_nothing(desk):
    desk.classify(first := desk.accept(0), "minor")
    desk.accept(1)
    layer = desk.layers.objects
    layer.setSubsetString("damage = 'minor'")
    layer.startEditing()
    layer.changeAttributeValue(first.object_id, layer.fields().lookupField("damage"), "none")
    assert desk.accept(1, "b ü.jpg").filing is Filing.SEEN_AGAIN
    assert len(desk.rows(SIGHTINGS)) == 3
    with pytest.raises(InputError, match="unsaved edits"):
        Delivery(desk.layers, desk.folder / "sent")
    assert layer.commitChanges()
    assert desk.rows()[0]["damage"] == "none"
    layer.startEditing()
    layer.deleteFeature(first.object_id)
    with pytest.raises(InputError, match="unsaved deletions"):
        desk.layers.refuse_unsaved_deletions()


def test_masks_on_imagery_in_another_crs_join_the_one_layer(desk, tmp_path):
    desk.accept(0)
    gdal.Warp(str(tmp_path / "degrees.tif"), str(desk.scene.imagery), dstSRS="EPSG:4326")
    shape, crs = QgsGeometry.fromWkt(desk.roof(1).wkt), desk.imagery.crs
    desk.results.accept(Acceptance(tmp_path / "c.jpg", (1, 1), View.DRONE, "match", shape, crs))
    degrees = QgsRasterLayer(str(tmp_path / "degrees.tif"))
    desk.results.follow_edits(open_imagery(degrees, desk.project.transformContext()))
    both = desk.roof(0).area + desk.roof(1).area
    assert masked_area(desk.results.masks.mosaic) == pytest.approx(both, rel=0.1)


def test_fields_can_be_set_up_first_and_lead_the_form(desk):
    desk.results.create(QgsCoordinateReferenceSystem("EPSG:3857"))
    desk.results.define_fields({"damage": ["none", "minor", "destroyed"], 'it\'s "a" note': []})
    layer = desk.layers.show()
    assert list(forms.choices_of(layer, "damage")) == ["none", "minor", "destroyed"]
    config = layer.editFormConfig()
    assert [field.name() for field in config.tabs()[0].children()] == ["damage", 'it\'s "a" note']
    writable = [f.name() for at, f in enumerate(layer.fields()) if not config.readOnly(at)]
    assert writable == forms.own_fields(layer)
    with pytest.raises(InputError, match="choose another name"):
        desk.results.define_fields({"FID": []})

    layer.setDefaultValueDefinition(layer.fields().lookupField("damage"), QgsDefaultValue("'none'"))
    desk.layers.fill_in_defaults(desk.accept(0).object_id)
    (row,) = desk.rows()
    assert row["damage"] == "none"
    assert row["rp_area_m2"] == pytest.approx(desk.roof(0).area, rel=0.01)


def test_a_failure_halfway_changes_nothing(desk):
    desk.accept(0)
    with closing(sqlite3.connect(desk.results.path)) as database:
        database.execute(
            f"CREATE TRIGGER stop BEFORE INSERT ON {SIGHTINGS} BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    before = desk.contents()
    with pytest.raises(RoofPinError, match="could not be written"):
        desk.accept(1)
    assert desk.contents() == before


def test_a_newer_format_is_refused_and_left_alone(desk):
    desk.accept(0)
    desk.project.clear()
    with closing(sqlite3.connect(desk.results.path)) as database, database:
        raised = "UPDATE located_settings SET value = '3' WHERE (name, value) = ('version', '2')"
        assert database.execute(raised).rowcount == 1
    before = desk.results.path.read_bytes()
    for attempt in (desk.results.sightings, lambda: desk.accept(1)):
        with pytest.raises(InputError, match="newer RoofPin"):
            attempt()
    assert desk.results.path.read_bytes() == before


def test_format_1_is_read_as_it_is_and_migrates_whole(desk):
    shutil.copytree(FORMAT_1, desk.folder, dirs_exist_ok=True)
    old_layer = QgsVectorLayer(f"{desk.results.path}|layername=located", "Mine")
    desk.project.addMapLayer(old_layer)
    for mask in desk.results.masks.folder.iterdir():
        desk.project.addMapLayer(QgsRasterLayer(str(mask))).setCustomProperty(IS_MASK, True)
    old_rows, old_sightings = desk.rows(), desk.results.sightings()
    assert [one.photo.name for one in old_sightings] == ["a.jpg", "a.jpg", "b ü.jpg"]
    assert all(one.photo.exists() for one in old_sightings)
    assert len(read_accepted(old_layer, desk.imagery, desk.project)) == 3
    assert "rp_object" not in desk.rows()[0].values

    assert desk.accept(1, "b ü.jpg", source_id=42).filing is Filing.SEEN_AGAIN
    assert desk.results.sightings()[:3] == old_sightings
    for old, new in zip(old_rows, desk.rows(), strict=True):
        assert (new.fid, new.shape.asWkt()) == (old.fid, old.shape.asWkt())
        for name in old.values.keys() - {"rp_photo", "rp_mask"}:
            assert new[name] == (pytest.approx(old[name]) if name in MEASURED else old[name])
        assert masked_area(desk.folder / new["rp_mask"]) == masked_area(
            desk.folder / old["rp_mask"]
        )
    assert desk.layers.objects is old_layer
    assert len(desk.project.mapLayers()) == 3
    assert all(one.isValid() for one in desk.project.relationManager().relations().values())
    assert len(read_accepted(old_layer, desk.imagery, desk.project)) == 4


def test_format_1_paths_start_from_the_project(desk):
    shutil.copytree(FORMAT_1, desk.folder / "elsewhere")
    results = Results(desk.folder / "elsewhere" / "located.gpkg", desk.project)
    results.follow_edits()
    alone = Results(results.path, QgsProject()).sightings()
    assert [one.photo.parent for one in alone] == [desk.folder / "photos"] * 3


def test_results_are_brought_beside_the_project_with_their_settings(desk, tmp_path):
    desk.classify(desk.accept(0), "minor")
    layer = desk.layers.show()
    home = tmp_path / "project"
    home.mkdir()
    (home / "located.gpkg").write_text("someone else's")
    moved = bring_along(desk.layers, home)
    assert moved.path == home / "located 2.gpkg"
    assert moved.sightings() == desk.results.sightings()
    assert ResultLayers(moved).show() is layer
    assert [feature["damage"] for feature in layer.getFeatures()] == ["minor"]
    assert forms.choices_of(layer, "damage")
    assert moved.choices() == desk.results.choices()
    assert all(str(home) in one.source() for one in desk.project.mapLayers().values())
    assert masked_area(moved.masks.mosaic) == masked_area(desk.results.masks.mosaic)


def test_an_export_opens_elsewhere_with_style_masks_and_photos(desk, tmp_path):
    (desk.folder / "photos" / "day 2").mkdir()
    (desk.folder / "photos" / "day 2" / "A.jpg").write_bytes(b"another")
    desk.classify(desk.accept(0), "minor")
    desk.accept(0, "day 2/A.jpg")
    desk.accept(1, "lost.jpg")
    with changing(desk.results.path) as tables:
        tables._dataset.CreateLayer("private")
    desk.layers.objects.setOpacity(0.4)
    delivery = Delivery(desk.layers, tmp_path / "sent")
    name = delivery.run().name
    assert [photo.name for photo in delivery.missing] == ["lost.jpg"]
    desk.project.clear()
    shutil.rmtree(desk.folder)
    there = (tmp_path / "sent").rename(tmp_path / "received")

    assert desk.project.read(str(there / name))
    layers = ResultLayers(Results(there / "located.gpkg", desk.project))
    assert len(desk.project.mapLayers()) == 3
    assert layers.objects.opacity() == 0.4
    assert forms.choices_of(layers.objects, "damage")
    (relation,) = desk.project.relationManager().relations().values()
    photos_in_form = layers.objects.editFormConfig().tabs()[1]
    assert photos_in_form.init(desk.project.relationManager())
    photos = [one["rp_photo"] for one in relation.getRelatedFeatures(layers.objects.getFeature(1))]
    assert photos == ["photos/a.jpg", "photos/A 2.jpg"]
    assert (there / photos[1]).read_bytes() == b"another"
    assert masked_area(layers.masks.source()) > desk.roof(0).area
    assert not QgsVectorLayer(f"{there}/located.gpkg|layername=private").isValid()
