import threading
from pathlib import Path

import numpy as np
import pytest
import shapely

from roofpin.core.api.errors import CancelledError, InputError
from roofpin.core.api.statuses import PLACED, Status
from roofpin.core.geometry import iou
from roofpin.core.pipeline.imagery import Imagery
from roofpin.gis.engine import engine_work
from roofpin.gis.export.choice import Choice, chosen
from roofpin.gis.review.decision import Decision
from roofpin.gis.review.edits import save_edits
from roofpin.gis.review.keeper import Keeper
from roofpin.gis.review.stamps import reviewer_name
from roofpin.scripts.town import write_footprints
from support.processing import run
from support.review import cancelling_at, decide, reprojected, snapshot
from support.scenes import Result


@pytest.mark.parametrize("status", [*PLACED, Status.REJECTED, Status.GONE, Status.CANT_TELL])
def test_a_decision_is_one_undo_step_and_keeps_walls(review, terrace, status):
    before, estimate = snapshot(review.layer), review.ledger.states.offsets[terrace[0]].copy()
    decide(review, terrace[1], status, [1.5, -2])
    result = Result(review.layer)
    expected = {Status.REJECTED: 0, Status.GONE: 0, Status.MANUAL: [1.5, -2]}.get(status, estimate)
    assert np.flatnonzero(result["rp_status"] == status.value).tolist() == terrace.tolist()
    assert (result.offsets[terrace] == expected).all()
    assert {(f["rp_by"], f["rp_how"]) for f in result.features if f["rp_when"]} == {
        (reviewer_name(), "single")
    }
    assert shapely.union_all(result.shapes[terrace]).geom_type == "Polygon"
    assert review.layer.undoStack().count() == 1
    review.layer.undoStack().undo()
    review.catch_up()
    assert snapshot(review.layer) == before
    assert review.ledger.progress()[1] == 0


@pytest.mark.parametrize("crs", ["EPSG:32637", "EPSG:4326", "EPSG:3857"])
def test_offsets_are_ground_metres_from_the_original(
    reviewing, aligned, sample, house, tmp_path, crs
):
    review = reviewing(reprojected(aligned, tmp_path / "moved.gpkg", crs))
    original = Result(sample.footprints).shapes[house]
    decide(review, house, Status.MANUAL, [30, 0])
    assert Result(review.layer).shapes[house].centroid.distance(original.centroid) == pytest.approx(
        30, abs=0.03
    )
    decide(review, house, Status.REJECTED)
    assert Result(review.layer).shapes[house].hausdorff_distance(original) < 0.003


def test_a_detached_building_stays_apart_until_that_is_undone(review, terrace):
    decide(review, terrace[0], Status.MANUAL, [0, 9], alone=True)
    decide(review, terrace[1], Status.MANUAL, [2, 2])
    assert Result(review.layer).offsets[terrace].tolist() == [[0, 9], [2, 2], [2, 2]]
    review.layer.undoStack().setIndex(0)
    decide(review, terrace[1], Status.MANUAL, [3, 3])
    assert (Result(review.layer).offsets[terrace] == 3).all()


def test_one_house_of_a_terrace_can_be_accepted_or_gone_alone(review, terrace):
    decide(review, terrace[0], Status.ACCEPTED, alone=True)
    decide(review, terrace[1], Status.GONE)
    assert Result(review.layer)["rp_status"][terrace].tolist() == ["accepted", "gone", "gone"]


def test_a_rough_drop_snaps_to_the_roof(review, sample, house):
    rough = -sample.town.leaning_offsets()[house] + [1.2, -1.0]
    decide(review, house, Status.MANUAL, rough)
    assert Result(review.layer).iou(sample.town.roofs)[house] < 0.8
    decide(review, house, Status.MANUAL, rough, snap=True)
    assert Result(review.layer).iou(sample.town.roofs)[house] > 0.92


def test_a_drop_snaps_beyond_the_largest_shift_and_not_onto_nothing(
    reviewing, sample, house, tmp_path
):
    far = write_footprints(tmp_path / "far.gpkg", sample.town.displaced([0, -9]))
    output = run(
        "align", INPUT=far, IMAGERY=sample.imagery, MAX_SHIFT=3, OUTPUT=tmp_path / "r.gpkg"
    )
    review = reviewing(output["OUTPUT"])
    decide(review, house, Status.MANUAL, [1, 8], snap=True)
    assert Result(review.layer).iou(sample.town.roofs)[house] > 0.92
    decide(review, house, Status.MANUAL, [5000, 0], snap=True)
    assert Result(review.layer).offsets[house].tolist() == [5000, 0]


def test_the_roof_is_among_the_other_positions_of_a_misplaced_building(review, sample, house):
    decide(review, house, Status.MANUAL, [-6, 7])
    others = review.alternatives(house).result()
    np.testing.assert_allclose(others[0], -sample.town.leaning_offsets()[house], atol=0.4)
    assert len(others) > 1
    assert (np.hypot(*(others[1:] - others[0]).T) > 1).all()


def test_realigning_drops_a_decision_and_touches_nothing_else(review, sample, house):
    review.teaches = False
    decide(review, house, Status.REJECTED)
    edit = review.align(house).result()
    review.write(edit)
    assert edit.rows.tolist() == [house]
    assert Result(review.layer).iou(sample.town.roofs)[house] > 0.9
    assert not len(review.align(house).result().rows)


def test_bulk_acceptance_takes_whole_terraces_and_spares_decisions(review, terrace, house):
    decide(review, house, Status.REJECTED)
    picked = review.ledger.open_rows(np.array([terrace[0], house]))
    review.write(review.decide_all(picked, Status.ACCEPTED).result())
    assert np.flatnonzero(Result(review.layer)["rp_status"] == "accepted").tolist() == list(terrace)
    assert set(Result(review.layer)["rp_how"][terrace]) == {"bulk"}
    assert not chosen_features(review.layer, Choice.CONFIRMED)
    review.write(review.decide_all(review.ledger.open_rows(), Status.ACCEPTED).result())
    assert np.flatnonzero(Result(review.layer)["rp_status"] != "accepted").tolist() == [house]
    assert review.layer.undoStack().count() == 3


def test_an_edit_that_was_overtaken_is_refused(review, house):
    edit = review.decide(Decision(house, Status.GONE)).result()
    decide(review, house, Status.ACCEPTED)
    with pytest.raises(InputError, match="edited in the meantime"):
        review.write(edit)
    assert Result(review.layer)["rp_status"][house] == "accepted"


def chosen_features(layer, choice):
    return chosen(choice, list(layer.getFeatures()), layer.fields())


def test_cant_tell_empties_the_queue_and_keeps_its_note(review, house):
    decide(review, house, Status.CANT_TELL, note="under a <cloud>")
    decide(review, house, Status.CANT_TELL)
    assert house not in review.ledger.open_rows()
    assert Result(review.layer).features[house]["rp_note"] == "under a <cloud>"
    assert house not in [f["bid"] for f in chosen_features(review.layer, Choice.TRUSTED)]


def test_decisions_survive_saving_and_another_run(
    review, reviewing, sample, house, terrace, tmp_path
):
    decide(review, house, Status.MANUAL, [-3, 4])
    decide(review, terrace[0], Status.REJECTED)
    save_edits(review.layer)
    again = run(
        "align", INPUT=review.layer.source(), IMAGERY=sample.imagery, OUTPUT=tmp_path / "2.gpkg"
    )
    rows, saved = [house, *terrace], Result(review.layer.source())
    result = Result(reviewing(again["OUTPUT"]).layer)
    assert result["rp_status"][rows].tolist() == ["manual", *["rejected"] * 3]
    assert (iou(result.shapes[rows], saved.shapes[rows]) > 1 - 1e-9).all()


def test_closing_does_not_wait_for_a_stalled_read(review, house, monkeypatch):
    stalled, released = threading.Event(), threading.Event()

    def stall(*_):
        stalled.set()
        released.wait(60)

    monkeypatch.setattr(Imagery, "read", stall)
    looking = review.look_at(house, then=0)
    deciding = review.decide(Decision(house, Status.ACCEPTED))
    assert stalled.wait(60)
    review.close()
    assert not looking.done()
    released.set()
    assert deciding.cancelled() or deciding.exception()


@pytest.mark.parametrize("status", [Status.ACCEPTED, Status.GONE])
@pytest.mark.parametrize("percent", [20, 70])
def test_a_decision_in_bulk_that_is_cancelled_leaves_nothing(
    review, house, status, percent, monkeypatch
):
    monkeypatch.setattr("roofpin.gis.review.edits._PACE", 5)
    decide(review, house, Status.ACCEPTED)
    (journal,) = Path(review.layer.source()).parent.glob("*.unsaved")
    before, written, progress = (
        snapshot(review.layer),
        journal.read_bytes(),
        review.ledger.progress(),
    )
    edit = review.decide_all(review.ledger.open_rows(), status).result()
    with pytest.raises(CancelledError):
        review.write(edit, engine_work(cancelling_at(percent)))
    Keeper.of(review.layer).settle()
    review.catch_up()
    assert snapshot(review.layer) == before
    assert (journal.read_bytes(), review.ledger.progress()) == (written, progress)
    review.write(edit)
    assert not len(review.ledger.open_rows())
    review.layer.undoStack().undo()
    review.catch_up()
    assert (snapshot(review.layer), review.ledger.progress()) == (before, progress)
