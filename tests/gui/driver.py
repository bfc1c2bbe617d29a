"""Runs inside QGIS: calls one scenario's `play(analyst)` and records how it went."""

import importlib
import os
import sys
import traceback
from pathlib import Path

from qgis.PyQt.QtCore import QTimer

from support.analyst import Analyst


def main():
    folder = Path(os.environ["ROOFPIN_SCENARIO_FOLDER"])
    tracebacks = []
    sys.excepthook = lambda *error: tracebacks.append("".join(traceback.format_exception(*error)))
    try:
        scenario = importlib.import_module(f"gui.scenario_{os.environ['ROOFPIN_SCENARIO']}")
        scenario.play(Analyst(folder))
    except Exception:
        tracebacks.append(traceback.format_exc())
        Analyst(folder).screenshot("failure")
    (folder / "verdict.txt").write_text("\n".join(tracebacks) or "passed")
    sys.stdout.flush()
    os._exit(0)


QTimer.singleShot(500, main)
