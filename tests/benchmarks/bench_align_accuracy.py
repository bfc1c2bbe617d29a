"""Align's accuracy with default settings, against its targets.

Name methods as arguments to run only those.
"""

import sys

from roofpin.core.api.align import METHODS
from support.data import ROOT
from support.processing import start_qgis
from support.real_scenes import FOLDERS, TARGETS, scores_by_case
from support.trials import load_trials


def show_targets(scores):
    for case, figure, least, most in TARGETS:
        value, target = scores[case][figure], f"at least {least}" if least else f"at most {most}"
        verdict = "met" if least <= value <= most else "MISSED"
        print(f"{case:8} {figure:17} {value:.3f}   {target:15} {verdict}")


def show_other_places():
    trials = load_trials(["elsewhere"])
    for trial in trials:
        trial.measure()
        trial.solve()
    passed, total = sum(t.passed.sum() for t in trials), sum(len(t.passed) for t in trials)
    print(f"Footprints that belong elsewhere: {passed} of {total:,} passed, where none should")


def main():
    start_qgis()
    for method in sys.argv[1:] or METHODS:
        results = ROOT / "build" / "bench" / "align" / method
        # The other methods search 15 m, so the far cases tell nothing about them.
        scores = scores_by_case(
            results, FOLDERS if method == "auto" else FOLDERS[:2], METHOD=method
        )
        print(f"\nMETHOD={method}")
        for case, figures in scores.items():
            print(f"{case:8}", *(f"{name} {value:.3f}" for name, value in figures.items()))
        if method == "auto":
            show_targets(scores)
            show_other_places()


if __name__ == "__main__":
    main()
