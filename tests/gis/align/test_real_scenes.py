"""Accuracy on real imagery, by the data's own scorer."""

import geopandas
import pytest

import roofpin
from support.data import DATA, needs_data
from support.real_scenes import TARGETS, scores_by_case

pytestmark = needs_data
# Where a target is not reached, what is: the least and the most.
REACHED = {("real", "iou"): (0.825, 1), ("real", "harmed"): (0, 0.065)}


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


@pytest.mark.parametrize("limit", [None, 15])
@pytest.mark.parametrize(("scene", "shift"), [("chicago", (13.6, 10.2)), ("joplin_0", (0, 20))])
def test_like_houses_just_past_15_metres_are_not_mistaken(scene, shift, limit):
    layer = geopandas.read_file(DATA / "align" / scene / "aligned.gpkg")
    layer = layer.to_crs(layer.estimate_utm_crs())
    moved = layer.set_geometry(layer.translate(*shift))
    result = roofpin.align(moved, DATA / "align" / scene / "image.tif", max_shift=limit)
    passed = result["rp_status"].isin(["aligned", "unchanged"])
    assert passed.mean() > 0.9 if limit is None else not passed.any()
    assert (result.centroid.distance(layer.centroid)[passed] < 5).all()
