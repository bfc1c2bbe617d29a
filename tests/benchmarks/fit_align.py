"""Fit the weights in core/align/confidence.py, and score Align leaving one place out.

Run with `scripts/run python tests/benchmarks/fit_align.py`, and copy the weights that it prints.
The weights in cues.py were chosen for the best IoU on every place. To show how little that
flatters, the last table replaces them with a fit by likelihood that has not seen the place.
"""

import copy

import numpy as np
import torch

from roofpin.core.align import confidence, cues, gaussians
from support.trials import load_trials, table

NEAR_ANSWER = 0.6  # metres, the deviation of a right peak from the answer
NO_PEAK = 2.0  # metres from the answer at which "no roof" is as right as a peak
MOST_PER_TRIAL = 150
# How much each scene of a case counts. Real error is what users have, and is scarce here.
CUE_CASES = {"real": 3, "lean": 1, "scatter": 1, "rough": 1}
SIGN_CASES = {"real": 10, "sparse": 2, "lean": 1, "rough": 1, "towers": 1, "elsewhere": 0.2}
OTHER_CASES = 0.3
# Log-odds added to the fit, which is otherwise too cautious for a short queue. It is as little as
# keeps the queue of the real scenes under 30%.
REAL_MARGIN = 0.8


def choice_weights(options, bias, chosen, weights):
    """Newton's method for a softmax over (samples, options, features), with a slight ridge.

    `chosen` is (samples, options), and sums to 1 over the options.
    """
    coefficients, ridge = torch.zeros(options.shape[-1]), 1e-4 * options.var((0, 1)) + 1e-5
    target, weights = (chosen[..., None] * options).sum(1), weights / weights.sum()
    for step in range(20):
        chance = (options @ coefficients + bias).softmax(1)
        mean = (chance[..., None] * options).sum(1)
        root = (options - mean[:, None]) * (chance * weights[:, None]).sqrt()[..., None]
        curvature = root.flatten(0, 1).T @ root.flatten(0, 1) + ridge.diag()
        slope = weights @ (target - mean) - ridge * coefficients
        coefficients += torch.linalg.solve(curvature, slope) * (0.4 if step < 8 else 1)
    return coefficients.tolist()


def cue_samples(trial):
    """Each group chooses among its peaks and "no roof", under the true spread of offsets."""
    truth = torch.tensor(trial.true_offsets()).float()
    known = truth[:, 0].isfinite()
    mean = truth[known].mean(0)
    spread = gaussians.widened(1.5 * gaussians.outer((truth[known] - mean).T).mean(1), 0.5)
    seen = trial.group >= 0
    phantom = torch.tensor(np.bincount(trial.group[seen], trial.phantom[seen]) > 0)
    rows = (known | phantom).nonzero()[:, 0]
    rows = rows[:: 1 + len(rows) // MOST_PER_TRIAL]

    evidence = trial.solving.evidence
    peaks, options = torch.tensor(evidence.offsets).float()[rows], torch.tensor(evidence.cues)[rows]
    missing = ~options.isfinite().all(-1)
    bias = gaussians.density(spread, (peaks - mean).movedim(-1, 0)).log().clamp(min=-10)
    distance = (peaks - truth[rows, None]).norm(dim=-1).nan_to_num(99).masked_fill(missing, 99)
    pad = torch.nn.functional.pad
    chosen = (-0.5 * (pad(distance, (0, 1), value=NO_PEAK) / NEAR_ANSWER) ** 2).softmax(1)
    weights = torch.full((len(rows),), CUE_CASES[trial.case] / (len(rows) + 20))
    bias = pad(bias.masked_fill(missing, -99), (0, 1))
    return pad(options.nan_to_num(0, 0, 0), (0, 0, 0, 1)), bias, chosen, weights


def sign_samples(trial, least_iou):
    rows = trial.known & (trial.group >= 0)
    signs = np.stack([trial.signs[name][trial.group[rows]] for name in confidence.WEIGHTS], -1)
    options = torch.tensor(np.stack([0 * signs, signs], 1)).float()
    right = trial.iou[rows] >= least_iou
    weights = torch.full((len(right),), SIGN_CASES.get(trial.case, OTHER_CASES) / (len(right) + 50))
    chosen = torch.tensor(np.column_stack([~right, right])).float()
    return options, torch.zeros(len(right), 2), chosen, weights


def fit(module, samples):
    columns = [torch.cat(column) for column in zip(*samples)]
    module.WEIGHTS = dict(zip(module.WEIGHTS, choice_weights(*columns)))


def fit_signs(trials):
    fit(confidence, [sign_samples(trial, 0.5) for trial in trials])
    confidence.WEIGHTS["constant"] += REAL_MARGIN


def solve_all(trials):
    for trial in trials:
        trial.solve()


def fit_cues_and_signs(trials):
    fit(cues, [cue_samples(trial) for trial in trials if trial.case in CUE_CASES])
    solve_all(trials)
    fit_signs(trials)


def held_out(trials, fit_on):
    scored = []
    for place in sorted({trial.place for trial in trials}):
        fit_on([trial for trial in trials if trial.place != place])
        own = [copy.copy(trial) for trial in trials if trial.place == place]
        solve_all(own)
        scored += own
    return scored


def show(title, trials):
    print(title)
    for case, figures in table(trials).items():
        print(f"  {case:9}", *(f"{name} {value:.3f}" for name, value in figures.items()))


def main():
    trials = load_trials()
    for trial in trials:
        trial.measure()
    solve_all(trials)
    fit_signs(trials)
    print({name: round(value, 2) for name, value in confidence.WEIGHTS.items()})
    solve_all(trials)
    show("Fitted on every place", trials)
    show("Each place with a confidence fitted without it", held_out(trials, fit_signs))
    show("The same with the cues' weights too", held_out(trials, fit_cues_and_signs))


if __name__ == "__main__":
    main()
