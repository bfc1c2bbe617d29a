"""A result of format 1, written and reviewed by RoofPin 0.1.0 on the town of `old`."""

import shutil

import pytest
import shapely
from qgis.core import QgsCategorizedSymbolRenderer, QgsVectorLayer

from roofpin.core.api import fields
from roofpin.core.api.errors import InputError
from roofpin.core.api.statuses import Status
from roofpin.gis.align.record import record_of
from roofpin.gis.align.schema import new_field
from roofpin.gis.align.style import renew_style, style_by_status
from roofpin.gis.export.choice import Choice
from roofpin.gis.review.migration import migrate
from roofpin.scripts.town import make_town
from support.data import ROOT
from support.processing import run
from support.review import apply, by_hand, decide, moved_bids, outlines, rotate, snapshot, standing
from support.scenes import Result, TownFiles

DECISIONS = {0: "accepted", 1: "manual", 2: "rejected", 6: "gone"}


@pytest.fixture
def old(tmp_path):
    shutil.copytree(ROOT / "tests" / "fixtures" / "format_1", tmp_path, dirs_exist_ok=True)
    town = make_town(blocks=(1, 2), missing=0.1)
    return TownFiles(town, town.write_image(tmp_path / "imagery.tif"), tmp_path / "footprints.gpkg")


@pytest.fixture
def result(old, tmp_path):
    layer = QgsVectorLayer(str(tmp_path / "result.gpkg"), "Result")
    assert not fields.has_history(layer.fields().names())
    yield layer
    layer.rollBack()


def test_it_opens_whole_and_gains_its_originals(reviewing, old, result):
    before = snapshot(result)
    review = reviewing(result, old.imagery)
    assert not result.isModified()
    for fid, (wkb, values) in snapshot(QgsVectorLayer(result.source())).items():
        assert (wkb, values[: len(before[fid][1])]) == before[fid]
    assert set(fields.NAMES) < set(result.fields().names())
    assert record_of(result).options.max_shift == 15
    assert review.ledger.progress() == (1, len(DECISIONS))
    assert review.record_outside_edits() == 0
    originals = [shape.asWkb().data() for shape in review.originals_of(Result(result).features)]
    assert (
        shapely.hausdorff_distance(shapely.from_wkb(originals), Result(old.footprints).shapes).max()
        < 0.002
    )
    decide(review, 16, Status.GONE)


def test_an_edit_without_review_migrates_it_and_is_applied(old, result):
    with by_hand(result):
        rotate(result, 1)
    original = QgsVectorLayer(str(old.footprints))
    assert not apply(result, original).refused
    assert moved_bids(original, old) == [0, 1]
    assert outlines(original, "bid = 1")[0] in standing(result)
    original.rollBack()


def test_it_is_applied_reported_and_aligned_again_unchanged(old, result, tmp_path):
    original = QgsVectorLayer(str(old.footprints))
    plan = apply(result, original, Choice.TRUSTED)
    original.rollBack()
    assert (len(plan.moves), plan.refused) == (20, [])
    run("report", INPUT=result, OUTPUT=tmp_path / "report.html")
    assert "Confirmed by a person: 2." in (tmp_path / "report.html").read_text()
    again = Result(
        run("align", INPUT=result, IMAGERY=old.imagery, OUTPUT=tmp_path / "2.gpkg")["OUTPUT"]
    )
    assert again["rp_status"][list(DECISIONS)].tolist() == list(DECISIONS.values())
    assert all(again["rp_orig"])
    assert not fields.has_history(QgsVectorLayer(result.source()).fields().names())


def test_a_users_field_with_a_new_name_makes_way(result):
    result.dataProvider().addAttributes([new_field("rp_note", str)])
    result.updateFields()
    result.dataProvider().changeAttributeValues(
        {1: {result.fields().lookupField("rp_note"): "mine"}}
    )
    migrate(result)
    assert (result.getFeature(1)["user_rp_note"], result.getFeature(1)["rp_note"]) == ("mine", None)


def test_unsaved_edits_are_not_put_at_risk(result):
    result.startEditing()
    result.deleteFeature(1)
    with pytest.raises(InputError, match="save or discard"):
        migrate(result)


def test_an_old_projects_style_draws_the_new_statuses(result):
    style_by_status(result)
    categories = result.renderer().categories()[:5]
    result.setRenderer(QgsCategorizedSymbolRenderer("rp_status", categories))
    renew_style(result)
    assert {one.value() for one in result.renderer().categories()} == {one.value for one in Status}
