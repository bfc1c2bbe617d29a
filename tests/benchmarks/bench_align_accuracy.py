"""Every real scene through `roofpin:align` with default settings, scored by the data's own scorer.

Name methods as arguments to run only those.
"""

import subprocess
import sys
import time

from roofpin.core.api.align import METHODS
from support.data import DATA, ROOT
from support.processing import run, start_qgis

CASES = ("shift", "lean", "scatter", "rough", "real", "aligned")


def main():
    start_qgis()
    for method in sys.argv[1:] or METHODS:
        results, started = ROOT / "build" / "bench" / "align" / method, time.perf_counter()
        for footprints in sorted(p for case in CASES for p in DATA.glob(f"align/*/{case}.gpkg")):
            output = results / footprints.parent.name / footprints.name
            output.unlink(missing_ok=True)
            imagery = footprints.with_name("image.tif")
            run("align", INPUT=footprints, IMAGERY=imagery, METHOD=method, OUTPUT=output)
        print(f"\nMETHOD={method}, {time.perf_counter() - started:.0f} s", flush=True)
        subprocess.run([sys.executable, DATA / "align" / "score.py", results], check=True)


if __name__ == "__main__":
    main()
