import numpy as np
import pytest
from qgis.core import QgsCoordinateReferenceSystem

from roofpin.core.api.statuses import OPEN, REASONS, STATUSES, Reason, Status
from roofpin.gis.ground import ground_of
from roofpin.gis.review.ledger import Ledger, Lines
from roofpin.gis.review.queue import Order, Queue
from roofpin.scripts.town import CORNER, EPSG
from support.review import CONTEXT


@pytest.fixture
def queue():
    """Five buildings along a street; Align was sure of the last."""
    status = [STATUSES.index(s) for s in [Status.REVIEW] * 4 + [Status.ALIGNED]]
    reason = [REASONS.index(r) for r in [Reason.AMBIGUOUS, Reason.NO_ROOF] * 2 + [Reason.NONE]]
    corners = CORNER + np.outer([0, 10, 30, 70, 75], [1.0, 0])
    confidence, no = np.array([0.1, 0.4, 0.3, 0.2, 0.95]), np.zeros(5, bool)
    states = (
        np.ones((5, 2)),
        confidence,
        np.array([0.9, np.nan, 0.2, 0.5, 0.1]),
        *np.uint8([status, reason]),
    )
    lines = Lines(np.arange(11, 16), *states, np.hstack([corners, corners + 5]), no, no)
    return Queue(Ledger(lines, ground_of(QgsCoordinateReferenceSystem(f"EPSG:{EPSG}"), CONTEXT)))


def walk(queue, steps):
    return [queue.advance() for _ in range(steps)]


def test_the_least_confident_come_first_and_the_skipped_come_round_again(queue):
    assert walk(queue, 6) == [0, 3, 2, 1, 0, 3]


def test_nearest_next_follows_the_street(queue):
    queue.order = Order.NEAREST
    assert walk(queue, 4) == [0, 1, 2, 3]


def test_the_poorest_fits_come_first_and_the_unjudged_last(queue):
    queue.order = Order.FIT
    assert walk(queue, 4) == [2, 3, 0, 1]


def test_filters_narrow_and_widen_it(queue):
    queue.statuses = OPEN
    assert queue.waiting().sum() == 5
    queue.reason = Reason.NO_ROOF
    assert walk(queue, 2) == [3, 1]
    queue.limit_to([11, 12, 99])
    assert np.flatnonzero(queue.waiting()).tolist() == [1]
    queue.limit_to([])
    assert queue.advance() is None


def test_back_retraces_steps_and_next_repeats_them(queue):
    walk(queue, 3)
    assert [queue.back(), queue.back(), queue.back()] == [3, 0, 0]
    assert walk(queue, 2) == [3, 2]


def test_buildings_that_are_passed_over_are_no_stop(queue):
    queue.advance()
    queue.pass_over(np.array([3]))
    assert queue.advance() == 2
