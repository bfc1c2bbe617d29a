import re

import pytest
from qgis.core import QgsProcessingException, QgsVectorLayer

from roofpin.gis.report.report import wilson_interval
from support.processing import run
from support.review import building, by_hand, draw, judge, rotate
from support.scenes import box

HOSTILE = '<script>alert("x")</script>'


def text_of(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


@pytest.fixture
def report(tmp_path):
    def write(result, **parameters):
        run("report", INPUT=result, OUTPUT=tmp_path / "report.html", **parameters)
        return (tmp_path / "report.html").read_text()

    return write


def test_it_tells_what_was_done_and_by_whom(align, sample, report, tmp_path):
    result = judge(align(sample.footprints), accepted=range(10, 50))
    result.setName(str(tmp_path / "named after its path"))

    def put(bid, **values):
        for name, value in values.items():
            index = result.fields().lookupField(name)
            result.changeAttributeValue(building(result, bid).id(), index, value)

    for bid in range(10, 50):
        put(bid, rp_sample="wrong" if bid < 12 else "right", rp_how="bulk" if bid > 44 else "sheet")
    put(3, rp_status="gone", rp_by=HOSTILE, rp_note=HOSTILE, rp_when="2030-05-06T07:08:09Z")
    with by_hand(result):
        rotate(result, 1)
        draw(result, box(30, 30, 8, 6))
    html = report(result, IMAGERY=sample.imagery)
    for told in (
        "Accepted 40",
        "(5 in bulk, unseen)",
        "Corrected 1",
        "(1 reshaped)",
        "Confirmed by a person: 37.",
        "found 2 wrong: 5.0%. With 95% confidence",
        "between 1.4% and 16.5%",
        "Gone: 1",
        "Added: 1",
        "2030-05-06",
        "m east and",
    ):
        assert told in text_of(html)
    assert html.count("data:image/jpeg") == 2 * 9
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert str(tmp_path.parent) not in html
    assert "http" not in html.replace("http://www.w3.org/2000/svg", "")


def test_it_needs_no_imagery_and_claims_no_error_rate_without_a_sample(align, sample, report):
    html = report(align(sample.footprints))
    assert "No random sample was checked" in html
    assert "<img" not in html


def test_other_layers_are_refused(sample, report):
    with pytest.raises(QgsProcessingException, match="not a result of Align"):
        report(QgsVectorLayer(str(sample.footprints)))


def test_the_interval_is_wilsons():
    assert wilson_interval(0, 40) == pytest.approx((0, 0.0876), abs=1e-4)
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
