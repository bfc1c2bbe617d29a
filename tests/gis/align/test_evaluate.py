"""The metrics, against values worked out by hand or by another library."""

import numpy as np
import pytest
import shapely
import torch
from qgis.core import QgsProcessingException
from torch.distributions import MultivariateNormal, kl_divergence

from roofpin.core.align.outlines import centres
from roofpin.scripts.town import CORNER, write_footprints
from support.processing import run
from support.scenes import box, memory_layer

TRUE = [box(0, 0, 10, 10), box(40, 0, 10, 10), box(80, 30, 20, 20)]
FOUND = [box(2, 0, 10, 10), box(40, 0, 10, 10), box(20, 30, 5, 4), box(22, 30, 5, 4)]


def layer(shapes, fields=""):
    return memory_layer("Polygon", shapely.to_wkt(shapes), fields)


def test_figures_worked_out_by_hand():
    figures = run("evaluate", INPUT=layer(FOUND), REFERENCE=layer(TRUE))
    both, either, area = 80 + 100, 120 + 100 + 400 + 28, 100 * 50
    assert figures["BUILDING_IOU"] == pytest.approx(100 * both / either)
    assert figures["MIOU"] == pytest.approx(50 * (both / either + (area - either) / (area - both)))
    assert figures["MEAN_IOU"] == pytest.approx((80 / 120 + 1) / 2)
    assert figures["MEAN_ERROR_M"] == pytest.approx(1, abs=0.001)
    assert [figures[name] for name in ("ON_ROOF", "MATCHED", "UNMATCHED", "MISSED")] == [
        0.5,
        2,
        2,
        1,
    ]
    assert figures["KL_DIVERGENCE"] is None


def test_an_extent_cuts_what_is_compared():
    x, y = CORNER
    extent = f"{x + 5},{x + 25},{y},{y + 20} [EPSG:32637]"
    figures = run("evaluate", INPUT=layer(FOUND), REFERENCE=layer(TRUE), EXTENT=extent)
    assert figures["MIOU"] == pytest.approx(50 * (50 / 70 + 330 / 350))


def test_ids_match_buildings_that_do_not_overlap():
    figures = run("evaluate", INPUT=layer(FOUND), REFERENCE=layer(TRUE), ID_FIELD="bid")
    assert figures["MEAN_IOU"] == pytest.approx((80 / 120 + 1 + 0) / 3)


def test_the_divergence_of_a_result(sample, aligned, tmp_path):
    noise = np.random.default_rng(0).normal([0.5, 0], 0.7, (len(sample.town.roofs), 2))
    reference = write_footprints(tmp_path / "reference.gpkg", sample.town.displaced(noise))
    report = tmp_path / "report.html"
    figures = run(
        "evaluate", INPUT=aligned.layer, REFERENCE=reference, ID_FIELD="bid", OUTPUT=report
    )
    misses = centres(sample.town.roofs) + noise - centres(aligned.shapes)
    clouds = map(torch.tensor, (aligned.offsets + misses, aligned.offsets))
    expected = kl_divergence(*(MultivariateNormal(c.mean(0), c.T.cov()) for c in clouds))
    assert figures["KL_DIVERGENCE"] == pytest.approx(expected.item(), rel=0.02)
    assert report.read_text().count("<svg") == 4
    assert "http" not in report.read_text()


def test_names_and_attributes_stay_text(tmp_path):
    found, true = (layer(shapes, "&field=name:string") for shapes in (FOUND, TRUE))
    found.setName("<script>alert(1)</script>")
    for each in (found, true):
        each.dataProvider().changeAttributeValues({1: {1: "<img src=x> İ"}})
    run("evaluate", INPUT=found, REFERENCE=true, ID_FIELD="name", OUTPUT=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "&lt;img src=x&gt; İ" in page
    assert "<script" not in page
    assert "<img" not in page


def test_a_repeated_id_is_refused():
    found = layer(FOUND)
    found.dataProvider().changeAttributeValues({2: {0: 0}})
    with pytest.raises(QgsProcessingException, match="bid is 0 more than once"):
        run("evaluate", INPUT=found, REFERENCE=layer(TRUE), ID_FIELD="bid")
