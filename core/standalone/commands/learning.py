"""`roofpin train` and `roofpin evaluate`, for Locate."""

import functools
import os
import sys
from pathlib import Path
from typing import Any

from ...api.files import staged
from ...api.locate import Segmenter, View
from ...api.locate_learning import SIZES, SPLITS, EvaluateLocator, TrainLocator
from ...pipeline.locate.models import models_for
from ...pipeline.locate.run import AUTO
from .arguments import Commands, add_command, choices, count

_TRAINING = """\
Train TROGeo for Locate.

Repeat a command that was stopped, and it goes on from there. It also runs under torchrun:

  roofpin train examples mine.pth
  torchrun --nproc-per-node 4 -m roofpin train examples mine.pth
"""
_EVALUATING = """\
Score Locate on a folder of examples, and write a report.

  roofpin evaluate examples report.html --checkpoint mine.pth --split val
"""


def add_commands(commands: Commands) -> None:
    training = add_command(commands, "train", _train, _TRAINING)
    scoring = add_command(commands, "evaluate", _evaluate, _EVALUATING)
    for command in (training, scoring):
        add = command.add_argument
        add("examples", metavar="EXAMPLES", help="a folder of examples, or the one with CVOGL")
        add("--view", choices=choices(View), default="drone", help="whose examples to use")
    add = training.add_argument
    add("output", metavar="OUTPUT", help="the checkpoint to write")
    add("--size", choices=SIZES, default=SIZES[0], help="reduced is for trying it on a CPU")
    add("--start", default="", metavar="FILE", help="a TROGeo checkpoint, or Swin-S's weights")
    add("--epochs", type=count, default=0, metavar="N", help="else the size's own number")
    add("--batch", type=count, default=0, metavar="N", help="over all processes")
    add("--seed", type=count, default=0, metavar="N")
    add = scoring.add_argument
    add("report", type=Path, metavar="REPORT", help="the HTML file to write")
    add("--checkpoint", default="", metavar="FILE", help="TROGeo's; without one, it is matching")
    add("--segmenter", choices=choices(Segmenter), default="sam2")
    add("--sam-checkpoint", default="", metavar="PATH")
    add("--split", choices=SPLITS, default=SPLITS[0])
    add("--limit", type=count, default=0, metavar="N", help="the most examples to use")
    add("--area", type=count, default=0, metavar="METRES", help="the search area's side")
    add("--as-published", action="store_true", default=False, help="the paper's procedure")


def _train(view: str, **options: Any) -> None:
    from ...engine.job import Job, run_within_memory
    from ...learning.processes import process_group
    from ...locate.learning.service import train

    request = TrainLocator(view=View(view), **options)
    if "RANK" in os.environ:  # torchrun's; one process may not retry alone for lack of memory
        with process_group():
            trained = train(request, Job(report=_print_progress))
    else:
        trained = run_within_memory(functools.partial(train, request), Job(report=_print_progress))
    _print_progress(1, trained.summary())


def _evaluate(
    report: Path, view: str, checkpoint: str, segmenter: str, sam_checkpoint: str, **options: Any
) -> None:
    from ...engine.job import Job, run_within_memory
    from ...locate.learning.evaluation import as_table, evaluate

    models = models_for(View(view), AUTO, checkpoint, Segmenter(segmenter), sam_checkpoint)
    request = EvaluateLocator(models=models, view=View(view), **options)
    with staged(report) as draft:
        job = Job(report=_print_progress)
        evaluation = run_within_memory(functools.partial(evaluate, request), job)
        draft.write_text(evaluation.html, encoding="utf-8")
    columns, rows = as_table(evaluation.figures)
    for name, *cells in (columns, *rows):
        print(f"{name:38}", *(f"{cell:>13}" for cell in cells))


def _print_progress(share: float, text: str) -> None:
    """A line for each epoch, from the first of torchrun's processes only."""
    if os.environ.get("RANK", "0") == "0" and (text or sys.stderr.isatty()):
        print(f"{share:4.0%} {text}", end="\n" if text else "\r", file=sys.stderr, flush=True)
