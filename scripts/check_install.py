"""Install the ZIP and its engine for real, in a QGIS that has no torch, and use both tools.

Run by `make check-install`. Needs the network, Xvfb and several gigabytes, which it frees again.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..core.geometry import iou
from .check_qgis import ROOT, run_desktop, stock_qgis, variables_in
from .locate_views import Shot, central_roof, render, write_photo
from .lock import LOCK, is_of_one_build
from .package import write_package
from .town import make_town, write_footprints

_LEAST_IOU = 0.8


def main() -> None:
    folder = ROOT / "build" / "install"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    town = make_town()
    town.write_image(folder / "imagery.tif")
    write_footprints(folder / "footprints.gpkg", town.displaced(np.array([-4, -3])))
    roof = central_roof(town)
    shot = Shot.from_the_air(roof, heading=130)
    write_photo(folder / "drone.jpg", render(town, shot), shot.spoiled(10, 20))
    write_package(folder / "roofpin.zip")
    with tempfile.TemporaryDirectory(prefix="Profil İslahiye (yeni) ") as home:
        variables = variables_in(stock_qgis(), QGIS_CUSTOM_CONFIG_PATH=home)
        variables["HF_HUB_CACHE"] = str(Path(home, "models"))  # so that they are downloaded too
        del variables["ROOFPIN_PYTHON"]
        variables["PYTHONPATH"] += os.pathsep + str(ROOT / "tests")
        run_desktop(ROOT / "tests" / "gis" / "install" / "first_use.py", variables, folder)

        def process(algorithm: str, *parameters: str) -> NDArray[np.object_]:
            command = ["qgis_process", "run", f"roofpin:{algorithm}", "--", *parameters]
            command += ["IMAGERY=imagery.tif", f"OUTPUT={algorithm}.gpkg"]
            subprocess.run(command, env=variables, cwd=folder, check=True)
            return shapely.from_wkb(pyogrio.raw.read(folder / f"{algorithm}.gpkg")[2])

        aligned = process("align", "INPUT=footprints.gpkg")
        located = process("locate", "PHOTO=drone.jpg", "CLICKS={},{}".format(*shot.click_on(roof)))
        scores = {"Align": iou(aligned, town.roofs).mean(), "Locate": iou(located[0], roof)}
        unlocked = _unlocked_packages(Path(home))
    for tool, score in scores.items():
        print(f"{tool}: IoU {score:.3f}")
    if unlocked:
        sys.exit(f"These are not the locked versions: {', '.join(unlocked)}")
    if min(scores.values()) < _LEAST_IOU:
        sys.exit(f"Each IoU should be {_LEAST_IOU} or more.")


def _unlocked_packages(profiles: Path) -> list[str]:
    (packages,) = profiles.glob("profiles/default/roofpin/engine/env-*/lib/*/site-packages")
    found = metadata.distributions(path=[str(packages)])
    pins = {f"{canonicalize_name(one.name)}=={Version(one.version).public}" for one in found}
    return sorted(pin for pin in pins - set(LOCK.read_text().split()) if not is_of_one_build(pin))


if __name__ == "__main__":
    main()
