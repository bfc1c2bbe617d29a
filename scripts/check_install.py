"""Install the ZIP and its engine for real, in a QGIS that has no torch, and align with them.

Run by `make check-install`. Needs the network, Xvfb and several gigabytes, which it frees again.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile

import numpy as np

from .check_qgis import ROOT, run_desktop, stock_qgis, variables_in
from .package import write_package
from .town import make_town, write_footprints


def main() -> None:
    folder = ROOT / "build" / "install"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    town = make_town()
    town.write_image(folder / "imagery.tif")
    write_footprints(folder / "footprints.gpkg", town.displaced(np.array([-4, -3])))
    write_package(folder / "roofpin.zip")
    with tempfile.TemporaryDirectory(prefix="Profil İslahiye (yeni) ") as home:
        variables = variables_in(stock_qgis(), QGIS_CUSTOM_CONFIG_PATH=home)
        del variables["ROOFPIN_PYTHON"]
        variables["PYTHONPATH"] += os.pathsep + str(ROOT / "tests")
        run_desktop(ROOT / "tests" / "gis" / "install" / "first_use.py", variables, folder)
        command = ["qgis_process", "run", "roofpin:align", "--", "INPUT=footprints.gpkg"]
        command += ["IMAGERY=imagery.tif", "OUTPUT=from_the_command_line.gpkg"]
        sys.exit(subprocess.run(command, env=variables, cwd=folder, check=False).returncode)


if __name__ == "__main__":
    main()
