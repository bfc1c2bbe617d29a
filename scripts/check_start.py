"""How long the plugin adds to the start of QGIS. Run by `make check-start`."""

from __future__ import annotations

import os
import statistics
import tempfile
from pathlib import Path

from .check_qgis import run_desktop

_STARTS = 5
# The two calls with which QGIS starts a plugin.
_TIMED_START = """
import os, sys, time, qgis.utils
assert "roofpin" not in sys.modules
started = time.perf_counter()
if qgis.utils.loadPlugin("roofpin") and qgis.utils.startPlugin("roofpin"):
    print(1e3 * (time.perf_counter() - started), file=open("times.txt", "a"), flush=True)
os._exit("roofpin" not in qgis.utils.active_plugins)
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "start.py").write_text(_TIMED_START)
        for _ in range(_STARTS):
            run_desktop(
                folder / "start.py", {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": name}, folder
            )
        times = [float(line) for line in (folder / "times.txt").read_text().split()]
    print(f"Starting RoofPin: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


if __name__ == "__main__":
    main()
