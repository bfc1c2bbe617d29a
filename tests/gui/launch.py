"""Run scenarios in the real QGIS under Xvfb: `launch.py align` runs `scenario_align.py`."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.postgis import running_postgis

HERE = Path(__file__).resolve().parent
TIME_LIMIT = 420
WITH_POSTGIS = ("review_delivery",)  # from here, so that it outlives a QGIS that is killed


def profile_without_plugin(folder):
    """For an act whose name ends in `_elsewhere`."""
    settings = folder / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings.parent.mkdir(parents=True)
    offline = (HERE.parents[1] / "scripts" / "profile.ini").read_text()
    settings.write_text(offline.replace("roofpin=true", ""))
    return folder


def launch(name):
    """QGIS is started again for as long as the scenario kills it on purpose."""
    folder = HERE.parents[1] / "build" / "gui" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    variables = {**os.environ, "ROOFPIN_SCENARIO": name, "ROOFPIN_SCENARIO_FOLDER": str(folder)}
    variables["QT_QPA_PLATFORM"] = "xcb"
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24 -dpi 96", "timeout", str(TIME_LIMIT)]
    qgis = ["qgis", "--nologo", "--noversioncheck", "--code", str(HERE / "driver.py")]
    verdict, killed, act = folder / "verdict.txt", folder / "killed.txt", "play"
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "qgis.log").open("w"))
        # Or QGIS would take every layer for a temporary one, where the checkout lies under /tmp.
        variables["TMPDIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        if name in WITH_POSTGIS:
            variables["ROOFPIN_POSTGIS"] = stack.enter_context(running_postgis()).folder
        while act:
            killed.write_text("")
            if act.endswith("_elsewhere"):
                variables["QGIS_CUSTOM_CONFIG_PATH"] = str(profile_without_plugin(folder / "other"))
            subprocess.run(
                screen + qgis, env={**variables, "ROOFPIN_ACT": act}, stderr=log, check=False
            )
            act = killed.read_text()
    text = verdict.read_text() if verdict.exists() else "QGIS ended before the scenario did"
    print(f"{name}: {text} (screenshots and log in {folder})")
    return text == "passed"


if __name__ == "__main__":
    if not shutil.which("xvfb-run"):
        sys.exit("The GUI tests need Xvfb: install the xvfb and xauth packages.")
    verdicts = [launch(name) for name in sys.argv[1:]]
    sys.exit(0 if all(verdicts) else 1)
