import threading

import numpy as np
import pytest

from roofpin.core.api.errors import OutOfMemoryError, RoofPinError
from roofpin.gis.background import Relay, Worker


def test_a_relay_hands_only_the_latest_outcome_to_the_main_thread(qtbot):
    worker, relay, heard = Worker(), Relay(), []
    for number in (1, 2):
        future = worker.submit(lambda number: (number, threading.current_thread()), number)
        relay.follow(future, lambda outcome: heard.append((*outcome, threading.current_thread())))
    qtbot.waitUntil(lambda: not relay.is_waiting)
    ((number, worked_on, heard_on),) = heard
    assert number == 2
    assert worked_on != heard_on == threading.main_thread()


@pytest.mark.parametrize(
    ("work", "kind"), [(lambda: 1 / 0, RoofPinError), (lambda: np.empty(2**50), OutOfMemoryError)]
)
def test_any_failure_becomes_a_sentence(qtbot, work, kind):
    relay = Relay()
    with qtbot.waitSignal(relay.failed) as failed:
        relay.follow(Worker().submit(work), print)
    assert type(failed.args[0]) is kind
