"""Draw 100 buildings that Align is sure of, but for which the real scenes have no answer.

Run with `scripts/run python tests/benchmarks/look_at_align.py [SEED]`, and look at the sheets in
build/bench. The outline is where Align put it, and the line shows where it came from.
"""

import sys

import cv2
import numpy as np
import shapely

from roofpin.core.align.outlines import centres
from roofpin.core.imagery import on_ground_grid
from roofpin.core.pipeline.work import Work
from roofpin.core.standalone.rasters import open_raster
from support.data import ROOT
from support.trials import Recorder, load_trials

SIDE, ACROSS, SHEETS = 216, 5, 4  # pixels of a chip, and chips across a sheet


def chip(number, trial, row):
    moved = trial.moved(trial.solution.offsets)[row]
    start, end = centres(np.array([trial.shapes[row], moved]))
    size = abs(trial.to_ground @ np.diff(np.reshape(moved.bounds, (2, 2)), axis=0)[0]).max()
    metres = max(36, 1.4 * size)
    with open_raster(trial.imagery) as imagery:
        patch = imagery.read(imagery.ground.square_around(end, metres + 2), 0.3, Work(Recorder()))
    image = on_ground_grid(patch, metres / SIDE)
    pixels = image.rgb[:SIDE, :SIDE, ::-1].copy()
    for points, colour in (
        (shapely.get_coordinates(moved), (0, 255, 0)),
        ([start, end], (0, 255, 255)),
    ):
        corners = (16 * (image.to_pixels(np.array(points)) - 0.5)).astype(np.int32)
        cv2.polylines(pixels, [corners], False, colour, 1, cv2.LINE_AA, 4)
    label = f"{number} {trial.scene[:9]} {trial.solution.confidence[trial.group[row]]:.2f}"
    return cv2.putText(pixels, label, (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))


def main():
    unanswered = []
    for trial in load_trials(["real"]):
        trial.measure()
        trial.solve()
        unanswered += [(trial, row) for row in np.flatnonzero(trial.passed & ~trial.known)]
    random = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    drawn = random.choice(len(unanswered), SHEETS * ACROSS**2, replace=False)
    chips = np.array([chip(number, *unanswered[one]) for number, one in enumerate(drawn, 1)])
    folder = ROOT / "build" / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    for number, sheet in enumerate(chips.reshape(SHEETS, ACROSS, ACROSS, SIDE, SIDE, 3), 1):
        cv2.imwrite(
            folder / f"unanswered_{number}.png", np.vstack([np.hstack(row) for row in sheet])
        )
    print(f"Drew {len(drawn)} of {len(unanswered)} into {folder}")


if __name__ == "__main__":
    main()
