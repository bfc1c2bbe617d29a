import numpy as np
import pytest
import shapely
from qgis.core import QgsProcessingException

from roofpin.core.align.controls import fit_controls, fit_prior
from roofpin.core.api.align import Shapes
from roofpin.core.api.offsets import FitControls
from roofpin.core.engine.job import Job
from roofpin.scripts.town import CORNER, write_footprints
from support.scenes import Result, align


def fitted(controls, footprints):
    shapes = [Shapes.of(list(shapely.to_wkb(layer))) for layer in (controls, footprints)]
    unknown, metres = np.full((len(controls), 2), np.nan), np.tile(np.eye(2), (len(controls), 1, 1))
    return fit_controls(FitControls(shapes[0], unknown, metres, shapes[1], 15), Job())


@pytest.fixture(scope="module")
def plain_paper(sample, tmp_path_factory):
    result = align(
        tmp_path_factory.mktemp("paper"), sample.footprints, sample.imagery, METHOD="paper"
    )
    return result.iou(sample.town.roofs)


def test_an_independent_region_with_missing_outlines_is_matched(sample):
    town, offsets = sample.town, sample.town.leaning_offsets()
    region = np.flatnonzero(shapely.bounds(town.roofs)[:, 0] < CORNER[0] + 120)
    drawn, unmapped = region[region % 4 > 0], region[region % 8 == 1]
    mapped = np.setdiff1d(np.arange(len(offsets)), unmapped)
    fit = fitted(shapely.buffer(town.roofs[drawn], 0.3), town.displaced(offsets)[mapped])
    matched = mapped[fit.footprints]
    assert np.isclose(fit.offsets, -offsets[matched], atol=0.1).all(axis=1).sum() == len(
        np.setdiff1d(drawn, unmapped)
    )
    assert fit.mean == pytest.approx(-offsets[drawn].mean(axis=0), abs=0.4)


def test_windows_serve_where_the_layers_divide_buildings_differently(sample):
    roofs = sample.town.roofs[:30]
    west, south, east, north = shapely.bounds(roofs).T
    cuts = west + np.outer([0, 1 / 3, 2 / 3, 1], east - west)
    thirds = np.concatenate(
        [roofs & shapely.box(cuts[i], south, cuts[i + 1], north) for i in range(3)]
    )
    assert fitted(thirds, sample.town.displaced([-5, 3.5])).mean == pytest.approx(
        [5, -3.5], abs=0.5
    )


@pytest.mark.parametrize("offsets", [[[3, 4]], [[3, 4], [5, 6]], [[3, 4]] * 50])
def test_few_or_identical_controls_give_a_prior_with_some_width(offsets):
    _, (xx, xy, yy) = fit_prior(np.array(offsets, float))
    assert np.linalg.eigvalsh([[xx, xy], [xy, yy]]).min() > (0.1 if len(offsets) > 2 else 2)


def test_ten_controls_lift_the_papers_method(sample, plain_paper, tmp_path):
    controls = write_footprints(tmp_path / "controls.gpkg", sample.town.roofs[::13])
    result = align(tmp_path, sample.footprints, sample.imagery, METHOD="paper", CONTROL=controls)
    others = ~np.isin(sample.town.rows, sample.town.rows[::13])
    assert result.iou(sample.town.roofs)[others].mean() > plain_paper[others].mean() + 0.15
    assert result.iou(sample.town.roofs)[::13].min() > 0.97

    mean, (xx, xy, yy) = fit_prior(result.offsets[::13])
    stray = result.offsets[others] - mean
    squared = (stray @ np.linalg.inv([[xx, xy], [xy, yy]]) * stray).sum(axis=1)
    np.testing.assert_allclose(result["rp_conf"][others], np.exp(-squared / 2), atol=0.01)


def test_buildings_fixed_in_review_guide_auto(sample, tmp_path):
    reviewed = align(tmp_path, sample.town.displaced([-6, 3]), sample.imagery).layer
    with pytest.raises(QgsProcessingException, match="holds no controls"):
        align(tmp_path, sample.footprints, sample.imagery, CONTROL=reviewed)
    status = reviewed.fields().indexOf("rp_status")
    accepted = {feature.id(): {status: "accepted"} for feature in Result(reviewed).features[:5]}
    reviewed.dataProvider().changeAttributeValues(accepted)
    # Alone and on open ground, this footprint has nothing else to go by.
    roofless = shapely.box(*(CORNER + np.array([150, 5])), *(CORNER + np.array([159, 11])))
    result = align(tmp_path, np.array([roofless]), sample.imagery, CONTROL=reviewed)
    assert result.offsets[0] == pytest.approx([6, -3], abs=0.5)


def test_controls_far_from_any_footprint_are_refused(sample, tmp_path):
    controls = write_footprints(tmp_path / "controls.gpkg", sample.town.displaced([900, 0])[:3])
    with pytest.raises(QgsProcessingException, match="No control lies within 100 m"):
        align(tmp_path, sample.footprints, sample.imagery, CONTROL=controls)
