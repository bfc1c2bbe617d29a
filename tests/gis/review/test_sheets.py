import numpy as np
import pytest
from qgis.PyQt.QtGui import QColor

from roofpin.core.api.statuses import OPEN, Status
from roofpin.gis.review.pictures import NOW
from roofpin.gis.review.queue import Queue
from roofpin.gis.review.sheets import SHEET_SIZE, Pile, Sheets
from support.processing import run
from support.review import decide
from support.scenes import Result


@pytest.fixture
def sheets(review):
    queue = Queue(review.ledger)
    queue.statuses = OPEN
    sheets = Sheets(review, queue)
    yield sheets
    sheets.close()


def test_a_sheet_is_one_step_and_its_wrong_ones_stay_in_the_queue(review, sheets):
    rows = sheets.remaining()[:SHEET_SIZE]
    review.write(sheets.judged(rows, rows[:2].tolist(), rows[2:3].tolist(), review.revision))
    result = Result(review.layer)
    assert result["rp_status"][rows].tolist() == ["review"] * 2 + ["aligned"] + ["accepted"] * 37
    assert set(result["rp_how"][rows[3:]]) == {"sheet"}
    assert Queue(review.ledger).waiting()[rows[:2]].all()
    assert not np.isin(rows, sheets.remaining()).any()
    assert review.layer.undoStack().count() == 1


def test_align_does_not_overrule_a_building_that_was_marked_wrong(
    review, sheets, sample, house, tmp_path
):
    review.write(sheets.judged(np.array([house]), [house], [], review.revision))
    decide(review, house + 1, Status.MANUAL, review.ledger.states.offsets[house + 1] + 1)
    again = run("align", INPUT=review.layer, IMAGERY=sample.imagery, OUTPUT=tmp_path / "2.gpkg")
    for result in (Result(review.layer), Result(again["OUTPUT"])):
        assert result.features[house]["rp_status"] == "review"
        assert result.features[house]["rp_reason"] == "marked_wrong"


def test_the_poorest_fits_are_dealt_first(review, sheets):
    sheets.pile = Pile.POOREST_FIT
    fits = Result(review.layer)["rp_fit"][sheets.remaining()]
    assert fits.tolist() == sorted(Result(review.layer)["rp_fit"])


def test_a_sample_is_remembered_after_its_wrong_ones_are_corrected(review, sheets):
    sheets.pile = Pile.SAMPLE
    rows = sheets.remaining()[:SHEET_SIZE]
    assert (np.diff(rows) < 0).any()
    review.write(sheets.judged(rows, [int(rows[0])], [], review.revision))
    decide(review, rows[0], Status.MANUAL, [1, 1])
    assert Result(review.layer)["rp_sample"][rows].tolist() == ["wrong"] + ["right"] * 39


def test_a_picture_has_the_outline_around_its_roof_or_is_missing(review, sheets, house):
    decide(review, house + 1, Status.MANUAL, [5000, 0])
    (picture, _), missing = sheets.draw(np.array([house, house + 1]), 120).result()
    assert missing is None
    pixels = np.array([[picture.pixelColor(x, y).getRgb() for x in range(120)] for y in range(120)])
    rows, columns = np.nonzero(abs(pixels - QColor(NOW).getRgb()).max(axis=2) < 60)
    np.testing.assert_allclose(
        [rows.min() + rows.max(), columns.min() + columns.max()], 119, atol=3
    )
