"""Every real scene through `roofpin:align`, scored by the data's own scorer."""

import json
import subprocess
import sys

import numpy as np

from support.data import DATA
from support.processing import run

FOLDERS = ("align", "misaligned", "far")
# Case, figure, and the least and the most that it should be.
TARGETS = [
    ("real", "iou", 0.85, 1),
    ("real", "harmed", 0, 0.035),
    ("real", "passed", 0.82, 1),
    ("real", "passed_wrong", 0, 0.02),
    ("real", "queued", 0, 0.30),
    ("beyond", "iou", 0.88, 1),
    ("far", "iou", 0.87, 1),
    ("towers", "iou", 0.85, 1),
    *((case, "passed_wrong", 0, 0.01) for case in ("beyond", "far", "towers")),
    ("shift", "iou", 0.901, 1),
    ("lean", "iou", 0.882, 1),
    ("scatter", "iou", 0.848, 1),
    ("rough", "iou", 0.854, 1),
    ("aligned", "iou", 0.994, 1),
    ("rough", "phantoms_flagged", 0.95, 1),
]


def scores_by_case(results, folders=FOLDERS, **parameters):
    """Each case's figures, averaged over its scenes. The results are written under `results`."""
    by_scene = {}
    for folder in folders:
        for answers in sorted(DATA.glob(f"{folder}/*/answers.gpkg")):
            _align_cases(answers.parent, results / folder, parameters)
        command = [sys.executable, DATA / "align" / "score.py", results / folder]
        options = ["--scenes", DATA / folder, "--by-scene", "--json"]
        by_scene |= json.loads(subprocess.check_output(command + options))
    cases = {}
    for name, figures in by_scene.items():
        for figure, value in figures.items():
            if np.isfinite(value):
                cases.setdefault(name.split("/")[0], {}).setdefault(figure, []).append(value)
    return {case: {name: np.mean(v) for name, v in row.items()} for case, row in cases.items()}


def _align_cases(scene, results, parameters):
    imagery = scene / "image.tif"
    if not imagery.exists():
        imagery = DATA / "align" / scene.name / "image.tif"
    for footprints in sorted(scene.glob("*.gpkg")):
        if footprints.stem not in ("answers", "truth"):
            output = results / scene.name / footprints.name
            output.unlink(missing_ok=True)
            run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=output, **parameters)
