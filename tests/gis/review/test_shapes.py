import numpy as np
import pytest
import shapely
from qgis.core import QgsPointXY
from shapely import affinity

from roofpin.core.api.statuses import Status
from roofpin.core.geometry import iou
from roofpin.gis.review.shapes import OutlineFinder, reshaping, turned
from support.review import by_hand, decide, reprojected
from support.scenes import Result


def turn(review, rows, degrees, scale):
    review.write(reshaping(review, "Turn", turned(review, np.array(rows), degrees, scale)))


@pytest.fixture
def finder(review):
    finder = OutlineFinder(review)
    yield finder
    finder.close()


@pytest.mark.parametrize("crs", ["EPSG:32637", "EPSG:4326"])
def test_a_terrace_turns_on_the_ground_and_keeps_its_walls(
    reviewing, aligned, terrace, tmp_path, crs
):
    review = reviewing(reprojected(aligned, tmp_path / "r.gpkg", crs))
    before = shapely.union_all(Result(review.layer).shapes[terrace], grid_size=1e-6)
    turn(review, terrace, 30, 1.2)
    result = Result(review.layer)
    expected = affinity.scale(affinity.rotate(before, 30, "centroid"), 1.2, 1.2, origin="centroid")
    after = shapely.union_all(result.shapes[terrace], grid_size=1e-6)
    assert after.geom_type == "Polygon"
    assert after.hausdorff_distance(expected) < 0.01
    assert set(result["rp_status"][terrace]) == {"manual"}
    assert decide(review, terrace[0], Status.MANUAL, [1, 1]).own == len(terrace)


def test_a_loose_outline_is_offered_fitted_to_its_roof(review, finder, sample, house):
    turn(review, [house], 6, 1.15)
    assert Result(review.layer).iou(sample.town.roofs)[house] < 0.8
    offered = finder.fit(house).result()
    assert Result(review.layer).iou(sample.town.roofs)[house] < 0.8
    review.write(reshaping(review, "Fit", {house: finder.fitted(offered, house)}))
    assert Result(review.layer).iou(sample.town.roofs)[house] > 0.93
    assert review.ledger.lines.reshaped[house]


def test_a_fit_leaves_shared_walls_where_they_are(review, finder, terrace):
    turn(review, terrace, 0, 1.1)
    shapes = Result(review.layer).shapes[terrace]
    offered = shapely.from_wkb(finder.fit(terrace[1]).result().asWkb().data())
    assert (shapely.area(shapely.intersection(offered, shapes[[0, 2]])) < 1e-3).all()
    assert (shapely.distance(offered, shapes[[0, 2]]) < 1e-6).all()


def test_a_click_adds_a_roof_that_overlaps_no_neighbour(review, finder, sample, house):
    roof = sample.town.roofs[house]
    with by_hand(review.layer):
        review.layer.deleteFeature(int(review.ledger.ids[house]))
    review.catch_up()
    row = review.add([finder.trace(QgsPointXY(*roof.representative_point().coords[0])).result()])[0]
    (feature,) = review.features(np.array([row]))
    assert (feature["rp_status"], feature["rp_how"]) == ("added", "single")
    assert iou(shapely.from_wkb(feature.geometry().asWkb().data()), roof) > 0.8
    decide(review, row, Status.MANUAL, [1, 0])
    assert review.features(np.array([row]))[0]["rp_status"] == "added"
    decide(review, row, Status.REJECTED)
    assert not review.features(np.array([row]))
