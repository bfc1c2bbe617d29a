"""Fit the weights in core/align/cues.py and verdict.py, and score them leaving one place out.

Run with `scripts/run python tests/benchmarks/fit_align.py`, and copy the weights that it prints.
"""

import dataclasses

import numpy as np
import torch

from roofpin.core.align import cues, gaussians, verdict
from support.processing import start_qgis
from support.trials import CASES, load_trials, table

SAME_ROOF = 1.5  # metres from the answer within which a peak is the right one
MOST_PER_TRIAL = 150


def choice_weights(options, bias, chosen, weights):
    """Newton's method for a softmax over (samples, options, features), with a slight ridge."""
    coefficients, ridge = torch.zeros(options.shape[-1]), 1e-4 * options.var((0, 1)) + 1e-5
    target, weights = options[torch.arange(len(options)), chosen], weights / weights.sum()
    for step in range(20):
        chance = (options @ coefficients + bias).softmax(1)
        mean = (chance[..., None] * options).sum(1)
        root = ((options - mean[:, None]) * (chance * weights[:, None]).sqrt()[..., None]).flatten(
            0, 1
        )
        slope = weights @ (target - mean) - ridge * coefficients
        coefficients += torch.linalg.solve(root.T @ root + ridge.diag(), slope) * (
            0.4 if step < 8 else 1
        )
    return coefficients.tolist()


def cue_samples(trial):
    """Each group chooses among its peaks and "no roof", under the true spread of offsets."""
    truth = torch.tensor(trial.true_offsets()).float()
    rows = truth[:, 0].isfinite().nonzero()[:, 0]
    rows = rows[:: 1 + len(rows) // MOST_PER_TRIAL]
    truth, peaks = truth[rows], torch.tensor(trial.solving.evidence.offsets).float()[rows]
    spread = gaussians.widened(2 * gaussians.outer((truth - truth.mean(0)).T).mean(1), 1)
    bias = gaussians.density(spread, (peaks - truth.mean(0)).movedim(-1, 0)).log().clamp(min=-9)
    options = torch.stack([trial.cues[name][rows] for name in cues.WEIGHTS], -1)
    bias[~options.isfinite().all(-1)] = -99
    distance, nearest = (peaks - truth[:, None]).norm(dim=-1).where(bias > -99, 99).min(1)
    phantom = torch.tensor(np.bincount(trial.solving.groups, trial.phantom) > 0)[rows]
    chosen = nearest.where((distance < SAME_ROOF) & ~phantom, peaks.shape[1])
    pad = torch.nn.functional.pad
    weights = torch.full((len(rows),), 1 / (len(rows) + 20))
    return pad(options.nan_to_num(0, 0, 0), (0, 0, 0, 1)), pad(bias, (0, 1)), chosen, weights


def sign_samples(trial, least_iou):
    groups = trial.solving.groups[trial.known]
    signs = torch.tensor(np.stack([trial.signs[name][groups] for name in verdict.WEIGHTS], -1))
    options = torch.stack([0 * signs, signs], 1).float()
    chosen = torch.tensor(trial.iou[trial.known] >= least_iou).long()
    share = 0.1 if trial.case == "beyond" else 1  # rarer in use than here
    weights = torch.full((len(groups),), share / (len(groups) + 50))
    return options, torch.zeros(len(groups), 2), chosen, weights


def fit_signs(trials):
    """The order comes from an IoU of 0.75, so that near misses are reviewed early too, and is then
    scaled to the chance of 0.5."""
    fit(verdict, [sign_samples(trial, 0.75) for trial in trials])
    signs, *rest = (torch.cat(column) for column in zip(*(sign_samples(t, 0.5) for t in trials)))
    order = signs @ torch.tensor(list(verdict.WEIGHTS.values()))
    offset, scale = choice_weights(torch.stack([signs[..., 0], order], -1), *rest)
    verdict.WEIGHTS = {name: scale * weight for name, weight in verdict.WEIGHTS.items()}
    verdict.WEIGHTS["constant"] += offset


def fit(module, samples):
    columns = [torch.cat(column) for column in zip(*samples)]
    module.WEIGHTS = dict(zip(module.WEIGHTS, choice_weights(*columns)))


def solve_all(trials):
    for trial in trials:
        scores = cues.score(trial.cues).half().numpy()
        evidence = dataclasses.replace(trial.solving.evidence, scores=scores)
        trial.solving = dataclasses.replace(trial.solving, evidence=evidence)
        trial.solve()


def fit_both(trials):
    fit(cues, [cue_samples(t) for t in trials if t.case in ("lean", "scatter", "rough", "real")])
    solve_all(trials)
    fit_signs(trials)


def show(title, trials):
    print(title)
    for case, figures in table(trials).items():
        print(f"  {case:8}", *(f"{name} {value:.3f}" for name, value in figures.items()))


def main():
    start_qgis()
    trials = load_trials()
    for trial in trials:
        trial.measure()
    fit_both(trials)
    for module in (cues, verdict):
        print(module.__name__, {name: round(value, 2) for name, value in module.WEIGHTS.items()})
    solve_all(trials)
    show("Fitted on every place", trials)

    held_out = []
    for place in sorted({trial.place for trial in trials}):
        fit_both([trial for trial in trials if trial.place != place])
        own = [dataclasses.replace(t) for t in trials if t.place == place and t.case in CASES]
        for copy in own:
            copy.measure()
        solve_all(own)
        held_out += own
    show("Each place scored with weights fitted without it", held_out)


if __name__ == "__main__":
    main()
