"""Accuracy on real imagery, by the data's own scorer."""

import json
import subprocess
import sys

import pytest

from support.data import DATA, needs_data
from support.processing import run

pytestmark = needs_data
LEAST_IOU = {
    "shift": 0.90,
    "lean": 0.87,
    "scatter": 0.83,
    "rough": 0.84,
    "real": 0.78,
    "aligned": 0.98,
}


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    results = tmp_path_factory.mktemp("real")
    for footprints in (path for case in LEAST_IOU for path in DATA.glob(f"align/*/{case}.gpkg")):
        output = results / footprints.parent.name / footprints.name
        run("align", INPUT=footprints, IMAGERY=footprints.with_name("image.tif"), OUTPUT=output)
    command = [sys.executable, DATA / "align" / "score.py", results, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("case", LEAST_IOU)
def test_overlap_with_the_answers(scores, case):
    assert scores[case]["iou"] >= LEAST_IOU[case]


def test_a_good_layer_is_not_harmed(scores):
    assert scores["aligned"]["harmed"] <= 0.03


def test_what_is_passed_can_be_trusted(scores):
    assert scores["lean"]["passed"] >= 0.85
    assert scores["lean"]["passed_wrong"] <= 0.02
    assert scores["rough"]["phantoms_flagged"] >= 0.9
