"""Runs inside QGIS: calls one scenario's `play(analyst)` and records how it went.

If that returns another function, QGIS is killed, and a new one goes on with that.
"""

import importlib
import os
import signal
import sys
import traceback
from pathlib import Path

from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QMessageBox

from support.analyst import Analyst

FOLDER = Path(os.environ["ROOFPIN_SCENARIO_FOLDER"])
UNANSWERED_MS = 10_000
tracebacks, questions = [], []


def main():
    sys.excepthook = lambda *error: tracebacks.append("".join(traceback.format_exception(*error)))
    watchdog = QTimer(interval=UNANSWERED_MS, timeout=fail_if_stuck)
    watchdog.start()
    try:
        scenario = importlib.import_module(f"gui.scenario_{os.environ['ROOFPIN_SCENARIO']}")
        next_act = getattr(scenario, os.environ["ROOFPIN_ACT"])(Analyst(FOLDER))
        if next_act and not tracebacks:
            (FOLDER / "killed.txt").write_text(next_act.__name__)
            os.kill(os.getpid(), signal.SIGKILL)
    except Exception:
        tracebacks.append(traceback.format_exc())
        Analyst(FOLDER).screenshot("failure")
    finish()


def fail_if_stuck():
    """A question that nobody answers would otherwise cost the whole time limit."""
    questions.append(question := QApplication.activeModalWidget())
    if isinstance(question, QMessageBox) and questions[-2:] == [question] * 2:
        tracebacks.append(f"Nobody answered: {question.text()}")
        finish()


def finish():
    (FOLDER / "verdict.txt").write_text("\n".join(tracebacks) or "passed")
    sys.stdout.flush()
    os._exit(0)


QTimer.singleShot(500, main)
