from xml.etree import ElementTree

import numpy as np
import pytest

from roofpin.core.api.review import Gaussian
from roofpin.core.pipeline import plots


def polygons(svg):
    """With y up, as north is."""
    found = ElementTree.fromstring(svg).iter("polygon")
    return [np.loadtxt(one.get("points").split(), delimiter=",") * (1, -1) for one in found]


def test_a_scatter_has_north_up_and_ellipses_at_one_and_two_deviations():
    fit = Gaussian(np.array([1.0, 3.0]), np.diag([0.25, 0.04]))
    svg = plots.scatter([(fit.mean[None], "red"), (np.zeros((0, 2)), "blue")], [(fit, "black")])
    assert "rim at 4 m" in svg
    assert 'cx="25.0" cy="-75.0"' in svg
    widths = [np.ptp(ellipse, axis=0) for ellipse in polygons(svg)]
    np.testing.assert_allclose(widths, [(25, 10), (50, 20)], atol=0.2)


def test_a_roses_petals_are_as_long_as_their_shares():
    svg = plots.rose([(np.array([[0, 5], [3, 0], [1, 0], [0, 0]]), "red")])
    assert "rim at 67%" in svg
    np.testing.assert_allclose([petal[3] for petal in polygons(svg)], [(0, 50), (100, 0)])
    assert not polygons(plots.rose([(np.zeros((3, 2)), "red")]))


def test_a_histograms_last_bar_holds_the_rest():
    bars = polygons(plots.histogram(np.array([0.1, 8, 50]), 8, "red"))
    assert [np.ptp(bar[:, 1]) for bar in bars] == pytest.approx([100, *18 * [0], 200])
