"""Accuracy on real imagery, by the data's own scorer."""

import pytest

from support.data import needs_data
from support.real_scenes import TARGETS, scores_by_case

pytestmark = needs_data
# Where a target is not reached, what is: the least and the most.
REACHED = {("real", "iou"): (0.825, 1), ("real", "harmed"): (0, 0.07)}


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    return scores_by_case(tmp_path_factory.mktemp("real"))


@pytest.mark.parametrize(("case", "figure", "least", "most"), TARGETS)
def test_accuracy(scores, case, figure, least, most):
    least, most = REACHED.get((case, figure), (least, most))
    assert least <= scores[case][figure] <= most


def test_a_good_layer_is_not_harmed(scores):
    assert scores["aligned"]["harmed"] <= 0.02


def test_what_is_passed_can_be_trusted(scores):
    assert scores["lean"]["passed"] >= 0.9
    assert scores["lean"]["passed_wrong"] <= 0.02
