"""Applying more than shifts: the original comes to equal the reviewed result."""

import numpy as np
import pytest
import shapely
from osgeo import gdal
from qgis.core import QgsVectorLayer

from roofpin.core.api.errors import CancelledError, InputError
from roofpin.core.api.statuses import Status
from roofpin.gis.export.apply import Application
from roofpin.gis.export.choice import Choice
from roofpin.gis.export.export import Export
from roofpin.gis.export.lacking import put_up_for_review
from roofpin.gis.export.plan import ForGone, GonePolicy
from roofpin.scripts.town import write_footprints
from support.postgis import running_postgis
from support.processing import run
from support.review import (
    CONTEXT,
    apply,
    building,
    by_hand,
    cancelling_at,
    draw,
    judge,
    merge,
    outlines,
    rotate,
    snapshot,
    split,
    standing,
)
from support.scenes import Result, box

DELETING = GonePolicy(ForGone.DELETE)


@pytest.fixture(scope="module")
def server():
    with running_postgis() as database:
        yield database


@pytest.fixture
def houses(sample):
    return np.flatnonzero(np.bincount(sample.town.rows)[sample.town.rows] == 1).tolist()


@pytest.fixture
def original(request, sample, tmp_path):
    form = getattr(request, "param", "gpkg")
    if form == "postgis":
        layer = request.getfixturevalue("server").load(sample.footprints, "register")
    else:
        gdal.VectorTranslate(str(tmp_path / f"original.{form}"), str(sample.footprints))
        layer = QgsVectorLayer(str(tmp_path / f"original.{form}"), "Original")
    yield layer
    layer.rollBack()


def correct(result, houses):
    judge(result, accepted=[f["bid"] for f in result.getFeatures("rp_status = 'review'")])
    for edit in (
        lambda: rotate(result, houses[0]),
        lambda: split(result, houses[1]),
        lambda: merge(result, houses[3], houses[4]),
        lambda: result.deleteFeature(building(result, houses[6]).id()),
        lambda: draw(result, box(5, 5, 8, 6)),
    ):
        with by_hand(result):
            edit()
    return result


@pytest.mark.parametrize("original", ["gpkg", "shp", "postgis"], indirect=True)
def test_the_original_equals_the_result_again_and_again(align, original, houses):
    result = correct(align(original), houses)
    plan = apply(result, original, Choice.TRUSTED, DELETING)
    assert plan.changes()[1:] == [
        "3 reshaped",
        "1 added",
        "1 added as split parts",
        "1 deleted, as merged into another",
        "1 deleted as gone",
    ]
    assert original.undoStack().count() == 1
    assert original.commitChanges()
    assert outlines(original) == standing(result)
    assert len(list(original.getFeatures(f"bid IN ({houses[1]}, 999)"))) == 3
    assert apply(result, original, Choice.TRUSTED, DELETING).is_empty

    assert result.commitChanges()
    with by_hand(result):
        for bid in (houses[0], houses[8], 999):
            rotate(result, bid)
    plan = apply(result, original, Choice.TRUSTED, DELETING)
    assert (plan.changes(), plan.refused) == (["3 reshaped"], [])
    assert outlines(original) == standing(result)


def test_gone_buildings_stay_unless_asked_and_the_counts_say_so(align, original, houses):
    result = judge(align(original), gone=houses[:2], review=houses[2:5], cant_tell=houses[5:6])
    plan = apply(result, original, Choice.TRUSTED)
    assert {"2 gone", "1 can't tell"} < set(plan.omissions())
    assert plan.left[Status.REVIEW] >= 3
    assert len(plan.moves) + plan.in_place + plan.left.total() == original.featureCount()
    apply(result, original, gone=GonePolicy(ForGone.FLAG, "state", "it's gone"))
    assert [f["bid"] for f in original.getFeatures("state = 'it''s gone'")] == houses[:2]
    with pytest.raises(InputError, match="cannot hold"):
        apply(result, original, gone=GonePolicy(ForGone.FLAG, "bid", "gone"))


def test_a_split_a_merge_and_a_deletion_give_way_to_a_colleague(align, original, houses):
    result = correct(align(original), houses)
    original.startEditing()
    for bid in (houses[1], houses[4], houses[6]):
        rotate(original, bid, 2)
    draw(original, box(5.5, 5, 8, 6), 500)
    assert original.commitChanges()
    theirs = f"bid IN ({houses[1]}, {houses[3]}, {houses[4]}, {houses[6]}, 500, 999)"
    before = outlines(original, theirs)
    plan = apply(result, original, Choice.TRUSTED, DELETING)
    assert (len(plan.refused), len(plan.held)) == (4, 2)
    assert outlines(original, theirs) == before


def test_a_merged_building_stays_once_nothing_covers_it(align, original, houses):
    result = align(original)
    shape = building(result, houses[3]).geometry()
    for edit in (
        lambda: merge(result, *houses[3:5]),
        lambda: result.changeGeometry(houses[3] + 1, shape),
    ):
        with by_hand(result):
            edit()
    assert not apply(result, original, Choice.TRUSTED, DELETING).merged


def test_a_shift_that_is_rejected_after_it_was_applied_is_taken_back(align, original, houses):
    result, before = judge(align(original), accepted=houses[:1]), snapshot(original)
    apply(result, original)
    result.changeGeometry(
        houses[0] + 1, QgsVectorLayer(original.source()).getFeature(houses[0] + 1).geometry()
    )
    for name, value in (("rp_dx_m", 0), ("rp_dy_m", 0), ("rp_status", "rejected")):
        result.changeAttributeValue(houses[0] + 1, result.fields().lookupField(name), value)
    apply(result, original)
    assert snapshot(original) == before


def test_a_shapefile_result_needs_no_room_for_a_long_original(sample, houses, tmp_path):
    shapes = shapely.segmentize(Result(sample.footprints).shapes, 2)
    original = QgsVectorLayer(str(write_footprints(tmp_path / "long.gpkg", shapes)))
    run("align", INPUT=original, IMAGERY=sample.imagery, OUTPUT=tmp_path / "result.shp")
    result = correct(QgsVectorLayer(str(tmp_path / "result.shp")), houses)
    assert result.commitChanges()
    assert not apply(result, original, Choice.TRUSTED, DELETING).refused
    assert outlines(original) == standing(result)
    original.rollBack()


@pytest.mark.parametrize("name", ["export.gpkg", "export.shp"])
def test_an_export_holds_every_edit_and_no_path(align, original, houses, tmp_path, name):
    result = correct(align(original), houses)
    export = Export(result, tmp_path / name, CONTEXT, choice=Choice.STANDING)
    assert outlines(QgsVectorLayer(export.run()[0])) == standing(result)
    assert not export.notes
    for file in tmp_path.glob("export.*"):
        assert str(tmp_path).encode() not in file.read_bytes()


@pytest.mark.parametrize("original", ["gpkg", "shp"], indirect=True)
def test_a_building_deleted_without_the_plugin_is_named_and_can_be_reviewed(
    align, original, houses
):
    result, (deleted, redrawn) = align(original), houses[:2]
    assert result.dataProvider().deleteFeatures([building(result, deleted).id()])
    original.startEditing()
    rotate(original, redrawn, 5)
    assert original.commitChanges()

    plan = apply(result, original, Choice.TRUSTED, DELETING)
    assert [feature["bid"] for feature in plan.lacking] == [deleted]
    assert "1 that the result lacks" in plan.omissions()
    assert building(original, deleted)

    put_up_for_review(result, original, plan.lacking)
    assert building(result, deleted)["rp_status"] == "review"
    assert not apply(judge(result, gone=[deleted]), original, Choice.TRUSTED, DELETING).lacking
    assert not outlines(original, f"bid = {deleted}")


def test_an_apply_that_is_cancelled_changes_neither_layer(align, original, monkeypatch):
    monkeypatch.setattr("roofpin.gis.review.edits._PACE", 5)
    result = align(original)
    before = snapshot(result), snapshot(original)
    application = Application(result, original, CONTEXT)
    with pytest.raises(CancelledError):
        application.apply(application.plan(), cancelling_at(50))
    assert (snapshot(result), snapshot(original)) == before
    assert not original.isModified()
