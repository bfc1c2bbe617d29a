"""`auto` with one part taken out at a time, its IoU level by level, and its reliability."""

import contextlib
import dataclasses
import time
from unittest.mock import patch

import numpy as np
import shapely

from roofpin.core.align import cues, prior, pyramid, separation
from roofpin.scripts.town import CORNER, is_standing, make_town
from support.processing import start_qgis
from support.trials import CASES, load_trials, table, town_trial

COLUMNS = (*CASES, "steep", "seam", "merged")
BINS = (0, 0.2, 0.5, 0.8, 0.95, 0.99, 1.0001)


def without_cues(*names):
    return patch.dict(cues.WEIGHTS, dict.fromkeys(names, 0))


SOLVING = {
    "without the prior": patch.object(prior, "ROUNDS", 0),
    "without crowding": patch.object(prior, "CROWDING_ROUNDS", ()),
    "without seams": patch.object(prior, "SEAM_ROUNDS", ()),
    "without separation": patch.multiple(separation, PUSHES=0, _MERGES=0),
}
MEASURING = {
    "without refinement": patch.object(pyramid, "REFINED_PEAKS", 0),
    "without the weakest side": without_cues("weakest_side"),
    "without light and colour": without_cues("brighter_outside", "redness", "light_around"),
}


def row(name, by_case, suffix=""):
    print(f"{name:28}", *(f"{by_case[case]:8.3f}" for case in COLUMNS), suffix, flush=True)


def run(name, trials, measure):
    started = time.process_time()
    for trial in trials:
        if measure:
            trial.measure()
        trial.solve()
    seconds = f"{time.process_time() - started:5.1f} CPU s" + ("" if measure else " (solving only)")
    row(name, {case: figures.get("iou") for case, figures in table(trials).items()}, seconds)


def level(name, trials, offsets_of):
    by_case = {case: [] for case in COLUMNS}
    for trial in (trial for trial in trials if trial.case in COLUMNS):
        iou = trial.iou_at(offsets_of(trial)[trial.solving.groups].astype(float))
        by_case[trial.case].append(iou[trial.known & ~trial.phantom].mean())
    row(name, {case: np.mean(values) for case, values in by_case.items()})


def highest_peak(trial):
    return trial.solving.evidence.offsets[:, 0]


def likeliest_peak(trial):
    evidence = trial.solving.evidence
    return evidence.offsets[np.arange(len(evidence)), evidence.scores.argmax(1)]


def reliability(trials):
    known = [trial for trial in trials if trial.case in CASES]
    confidence = np.concatenate([trial.solution.confidence[trial.known] for trial in known])
    right = np.concatenate([trial.iou[trial.known] >= 0.5 for trial in known])
    print("\nrp_conf      buildings   mean rp_conf   share with IoU >= 0.5")
    for low, high in zip(BINS, BINS[1:]):
        rows = (confidence >= low) & (confidence < high)
        shares = f"{confidence[rows].mean():14.3f} {right[rows].mean():12.3f}"
        print(f"{low:.2f}-{high:.2f} {rows.sum():12,} {shares}")


def special_cases():
    """What refinement and seams are for, which the real scenes' loose outlines cannot show."""
    town = make_town(3, (2, 3), 0.1)
    inner = dataclasses.replace(town, roofs=shapely.buffer(town.roofs, -0.5, join_style="mitre"))
    everyone = np.ones(len(town.roofs), bool)
    eaves = town_trial(town, inner.displaced(town.leaning_offsets()), inner.roofs, everyone)
    town = make_town(2, (4, 4), missing=0.15)
    side = np.where(shapely.bounds(town.roofs)[:, :1] < CORNER[0] + 220, 1, -1)
    razed = ~is_standing(len(town.roofs), 0.15)
    seam = town_trial(town, town.displaced(side * town.leaning_offsets()), town.roofs, razed)
    for title, trial, part, change in (
        ("inside its eaves, 10 cm", eaves, "refinement", MEASURING["without refinement"]),
        ("roofless, with a seam", seam, "seams", SOLVING["without seams"]),
    ):
        errors = []
        for variant in (contextlib.nullcontext(), change):
            with variant:
                trial.measure()
                trial.solve()
            misses = trial.solution.offsets - trial.true_offsets()[trial.solving.groups]
            errors.append(np.hypot(*misses[trial.phantom].T).mean())
        print(f"Synthetic, {title}: {errors[0]:.2f} m off, {errors[1]:.2f} m without {part}")


def main():
    start_qgis()
    trials = load_trials()
    print(f"\n{'IoU':28}", *(f"{case:>8}" for case in COLUMNS))
    run("auto", trials, True)
    beyond = table(trials)["beyond"]["phantoms_flagged"]
    level("  input", trials, lambda trial: 0 * highest_peak(trial))
    with MEASURING["without refinement"]:
        for trial in trials:
            trial.measure()
    level("  coarse level", trials, highest_peak)
    for trial in trials:
        trial.measure()
    level("  fine level", trials, highest_peak)
    level("  with cues", trials, likeliest_peak)
    reliability(trials)
    print(f"Flagged when the true shift is 20 to 30 m: {beyond:.3f}\n")
    trials = [trial for trial in trials if trial.case in COLUMNS]
    for variants in (SOLVING, MEASURING):
        for name, change in variants.items():
            with change:
                run(name, trials, variants is MEASURING)
    special_cases()


if __name__ == "__main__":
    main()
