"""A grid of identical houses, where the imagery alone cannot tell a roof from the next one."""

import cv2
import numpy as np
import pytest
import shapely

from roofpin.core.api.statuses import Status
from roofpin.scripts.town import CORNER, Town, write_footprints
from support.processing import run
from support.review import decide
from support.scenes import Result

PITCH, OFFSET = 14, np.array([8.0, 0.0])  # so the wrong roof is the nearer one


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder, image = tmp_path_factory.mktemp("estate"), np.full((400, 400, 3), 90, np.uint8)
    for x, y in np.ndindex(14, 14):
        image[2 * PITCH * y + 4 :][:16, 2 * PITCH * x + 4 :][:, :16] = (190, 100, 70)
    grain = np.random.default_rng(0).integers(0, 8, image.shape, np.uint8)
    corners = CORNER + (2, 190) + PITCH * (np.array(list(np.ndindex(4, 4))) + 5) * (1, -1)
    roofs = shapely.box(*corners.T, *(corners + 8).T)
    town = Town(cv2.GaussianBlur(image, (0, 0), 0.6) + grain, 0.5, roofs, np.arange(len(roofs)))
    footprints = write_footprints(folder / "footprints.gpkg", town.displaced(-OFFSET))
    return town, town.write_image(folder / "imagery.tif"), footprints


@pytest.fixture
def review(estate, reviewing, tmp_path):
    _, imagery, footprints = estate
    result = run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=tmp_path / "result.gpkg")
    return reviewing(result["OUTPUT"], imagery)


def on_roofs(review, estate):
    return Result(review.layer).iou(estate[0].roofs) > 0.75


def test_a_few_fixes_carry_the_rest_along(review, estate):
    assert not on_roofs(review, estate).any()
    for row in (5, 10, 6):
        decide(review, row, Status.MANUAL, OFFSET)
    assert on_roofs(review, estate).all()
    assert review.ledger.progress()[1] == review.layer.undoStack().count() == 3


def test_a_person_is_never_overruled(review):
    decide(review, 0, Status.REJECTED)
    decide(review, 15, Status.MANUAL, [0, 3])
    for row in (5, 10, 6):
        decide(review, row, Status.MANUAL, OFFSET)
    result = Result(review.layer)
    assert result["rp_status"][[0, 15]].tolist() == ["rejected", "manual"]
    assert result.offsets[[0, 15]].tolist() == [[0, 0], [0, 3]]


def test_teaching_can_be_switched_off(review, estate):
    review.teaches = False
    for row in (5, 10, 6):
        decide(review, row, Status.MANUAL, OFFSET)
    assert np.flatnonzero(on_roofs(review, estate)).tolist() == [5, 6, 10]


def test_what_the_runs_controls_settled_is_not_forgotten(estate, reviewing, tmp_path):
    town, imagery, footprints = estate
    controls = write_footprints(tmp_path / "controls.gpkg", town.roofs[[0, 3, 12]])
    output = tmp_path / "result.gpkg"
    run("align", INPUT=footprints, IMAGERY=imagery, CONTROL=controls, OUTPUT=output)
    review = reviewing(output, imagery)
    assert np.flatnonzero(review.ledger.states.on_control).tolist() == [0, 3, 12]
    assert on_roofs(review, estate).all()
    placed = Result(review.layer).offsets[[0, 3, 12]]
    decide(review, 5, Status.GONE)
    decide(review, 9, Status.ACCEPTED)
    review.write(review.align(15).result())
    assert np.flatnonzero(~on_roofs(review, estate)).tolist() == [5]
    assert (Result(review.layer).offsets[[0, 3, 12]] == placed).all()


def test_the_runs_model_still_guides_or_else_nothing_is_taught(estate, reviewing, tmp_path):
    town, imagery, footprints = estate
    controls = write_footprints(tmp_path / "controls.gpkg", town.roofs)
    layers, model = {"INPUT": footprints, "IMAGERY": imagery}, tmp_path / "model.safetensors"
    taught = run("align", **layers, CONTROL=controls, OUTPUT=tmp_path / "taught.gpkg")["OUTPUT"]
    run("trainoffsets", INPUT=taught, IMAGERY=imagery, STEPS=4, RESOLUTION=1, OUTPUT=model)
    output = run("align", **layers, MODEL=model, OUTPUT=tmp_path / "result.gpkg")["OUTPUT"]
    review = reviewing(output, imagery)
    assert on_roofs(review, estate).all()
    review.write(review.align(15).result())
    assert on_roofs(review, estate).all()
    model.unlink()
    assert (review.teaches, reviewing(output, imagery).teaches) == (True, False)


def test_a_result_that_moved_far_stays_on_its_roofs(sample, reviewing, tmp_path):
    far = write_footprints(tmp_path / "far.gpkg", sample.town.displaced([60, -70]))
    result = run("align", INPUT=far, IMAGERY=sample.imagery, OUTPUT=tmp_path / "result.gpkg")
    review = reviewing(result["OUTPUT"])
    decide(review, 40, Status.MANUAL, Result(review.layer).offsets[40] + [0.3, 0])
    after = Result(review.layer)
    assert after.iou(sample.town.roofs).min() > 0.85
    assert "review" not in after["rp_status"]
