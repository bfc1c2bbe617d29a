"""Unsaved decisions after a crash. The scenario `delivery` kills a real QGIS."""

import shutil
from pathlib import Path

import pytest
from osgeo import gdal
from qgis.core import QgsVectorLayer

from roofpin.core.api.statuses import Status
from roofpin.gis.review.edits import save_edits
from roofpin.gis.review.keeper import Keeper
from support.postgis import running_postgis
from support.review import building, by_hand, decide, draw, rotate, split
from support.scenes import Result, box


def contents(layer):
    """Whatever ids and keys the features have."""
    names = [name for name in layer.fields().names() if name != "fid"]
    features = layer.getFeatures()
    return sorted((f.geometry().asWkt(), [str(f[name]) for name in names]) for f in features)


def journals(layer):
    return list(Path(layer.source()).parent.glob("*.unsaved"))


def after_a_crash(layer, reopen=None):
    """The layer as the next QGIS opens it, and what that tells the analyst."""
    Keeper.of(layer).settle()
    layer.willBeDeleted.emit()
    layer.rollBack()
    again, said = reopen() if reopen else QgsVectorLayer(layer.source(), "Result"), []
    keeper = Keeper.of(again)
    keeper.told.connect(said.append)
    keeper.failed.connect(lambda error: said.append(str(error)))
    keeper.recover()
    return again, said


def work(review, house):
    """Four steps, and one that is undone. Gives the layer's contents before and after each."""
    layer, history = review.layer, [contents(review.layer)]
    decide(review, house, Status.CANT_TELL, note="Ünder a tree")
    history.append(contents(layer))
    decide(review, house + 3, Status.GONE)
    layer.undoStack().undo()
    for edit in (
        lambda: split(layer, house),
        lambda: draw(layer, box(5, 5, 8, 6)),
        lambda: rotate(layer, 999),
    ):
        with by_hand(layer):
            edit()
        history.append(contents(layer))
    return history


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_every_step_comes_back_and_can_still_be_undone(reviewing, aligned, house, tmp_path, suffix):
    path = tmp_path / f"result{suffix}"
    gdal.VectorTranslate(str(path), str(aligned))
    review = reviewing(path)
    history = work(review, house)
    layer, said = after_a_crash(review.layer)
    assert said == ["Restored unsaved steps in Result: 4. Save to keep them."]
    layer, _ = after_a_crash(layer)
    for expected in reversed(history):
        assert contents(layer) == expected
        layer.undoStack().undo()
    layer.undoStack().setIndex(4)
    save_edits(layer)
    assert len(Result(path).features) == len(history[-1])
    assert not journals(layer)


def test_a_table_whose_ids_do_not_last_is_restored_too(reviewing, aligned, house):
    with running_postgis() as database:
        database.load(aligned, "r")
        database.execute(
            "ALTER TABLE r DROP id, ADD fid uuid PRIMARY KEY DEFAULT gen_random_uuid()"
        )
        review = reviewing(database.layer("r", "fid"))
        decide(review, house, Status.MANUAL, [2, 2])
        expected = contents(review.layer)
        database.execute("CLUSTER r USING r_pkey")
        layer, _ = after_a_crash(review.layer, lambda: database.layer("r", "fid"))
        assert contents(layer) == expected
        layer.rollBack()


@pytest.mark.parametrize(
    "end", [save_edits, QgsVectorLayer.rollBack, lambda one: one.undoStack().undo()]
)
def test_what_was_saved_discarded_or_undone_does_not_come_back(review, house, end):
    decide(review, house, Status.GONE)
    assert journals(review.layer)
    end(review.layer)
    layer, said = after_a_crash(review.layer)
    assert (layer.isModified(), said, journals(layer)) == (False, [], [])


def test_the_edits_of_a_running_qgis_are_left_to_it(review, house):
    decide(review, house, Status.GONE)
    other = QgsVectorLayer(review.layer.source())
    Keeper.of(other).recover()
    assert not other.isModified()


def test_a_line_that_the_crash_cut_short_costs_only_its_step(review, house):
    review.teaches = False
    decide(review, house, Status.GONE)
    decide(review, house + 3, Status.GONE)
    (journal,) = journals(review.layer)
    journal.write_bytes(journal.read_bytes()[:-20])
    layer, _ = after_a_crash(review.layer)
    assert Result(layer)["rp_status"][[house, house + 3]].tolist() == ["gone", "aligned"]
    layer.rollBack()


def test_what_a_colleague_has_saved_since_is_not_overwritten(review, house):
    review.teaches = False
    decide(review, house, Status.GONE)
    decide(review, house + 3, Status.GONE)

    def reopen():
        theirs = QgsVectorLayer(review.layer.source(), "Result")
        index = theirs.fields().lookupField("rp_status")
        theirs.dataProvider().changeAttributeValues(
            {building(theirs, house).id(): {index: "accepted"}}
        )
        return theirs

    layer, said = after_a_crash(review.layer, reopen)
    assert Result(layer)["rp_status"][[house, house + 3]].tolist() == ["accepted", "gone"]
    assert "1 buildings in Result were not restored" in said[-1]
    assert Path(said[-1].rpartition(" ")[2][:-1]).is_file()
    layer.rollBack()


def test_the_journal_moves_with_its_folder(review, house, tmp_path_factory):
    decide(review, house, Status.GONE)
    source, folder = Path(review.layer.source()), tmp_path_factory.mktemp("moved")
    for file in (source, *journals(review.layer)):
        shutil.copy(file, folder)
    layer, _ = after_a_crash(review.layer, lambda: QgsVectorLayer(str(folder / source.name)))
    assert Result(layer)["rp_status"][house] == "gone"
    layer.rollBack()
