"""`auto` with one part taken out at a time, and the reliability of its confidence."""

from unittest.mock import patch

import numpy as np

from roofpin.core.align import cues, prior, widening
from support.trials import SIMULATED, load_trials, table

COLUMNS = ("real", *SIMULATED, "towers", "seam")
BINS = (0, 0.5, 0.8, 0.95, 0.99, 1.0001)


def without_cues(*names):
    return patch.dict(cues.WEIGHTS, dict.fromkeys(names, 0))


SOLVING = {
    "without the prior": patch.object(prior, "ROUNDS", 0),
    "without crowding": patch.object(prior, "CROWDING_ROUNDS", ()),
    "without seams": patch.object(prior, "SEAM_ROUNDS", ()),
    "without the weakest side": without_cues("weakest_side"),
    "without edges inside": without_cues("edges_inside"),
    "without light": without_cues("light_inside", "light_around"),
    "without greenness": without_cues("green_inside", "green_around"),
}
MEASURING = {"without the wide search": patch.object(widening, "TRIED_FIRST", 0)}


def run(name, trials, measure):
    for trial in trials:
        if measure:
            trial.measure()
        trial.solve()
    figures = table(trials)
    print(f"{name:28}", *(f"{figures[case]['iou']:8.3f}" for case in COLUMNS), flush=True)


def reliability(title, trials):
    judged = [(trial, trial.known & (trial.group >= 0)) for trial in trials]
    confidence = np.concatenate([t.solution.confidence[t.group[rows]] for t, rows in judged])
    right = np.concatenate([trial.iou[rows] >= 0.5 for trial, rows in judged])
    print(f"\n{title}\nrp_conf      buildings   mean rp_conf   share with IoU >= 0.5")
    for low, high in zip(BINS, BINS[1:]):
        rows = (confidence >= low) & (confidence < high)
        shares = f"{confidence[rows].mean():14.3f} {right[rows].mean():12.3f}"
        print(f"{low:.2f}-{high:.2f} {rows.sum():12,} {shares}")


def main():
    trials = load_trials(COLUMNS)
    print(f"{'IoU':28}", *(f"{case:>8}" for case in COLUMNS))
    run("auto", trials, True)
    reliability("Real error", [trial for trial in trials if trial.case == "real"])
    reliability("Simulated error", [trial for trial in trials if trial.case in SIMULATED])
    for variants in (SOLVING, MEASURING):
        for name, change in variants.items():
            with change:
                run(name, trials, variants is MEASURING)


if __name__ == "__main__":
    main()
