"""Train TROGeo or evaluate Locate without QGIS: `python -m roofpin.core.locate --help`."""

import argparse
import functools
import os
import sys
from pathlib import Path

from ..api.errors import RoofPinError
from ..api.locate import Method, Models, Segmenter, View
from ..api.locate_learning import SIZES, SPLITS, EvaluateLocator, TrainLocator
from ..engine.job import Job, run_within_memory
from ..learning.processes import process_group
from .learning.evaluation import as_table, evaluate
from .learning.service import train


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m roofpin.core.locate", description=__doc__)
    commands = parser.add_subparsers(required=True)
    training = commands.add_parser("train", help="also runs under torchrun")
    scoring = commands.add_parser("evaluate")
    for command, run in ((training, _train), (scoring, _evaluate)):
        command.set_defaults(run=run)
        command.add_argument("examples", help="a folder of examples, or the one that holds CVOGL")
        command.add_argument("--view", choices=[view.value for view in View], default="drone")
    training.add_argument("output", help="the checkpoint to write; repeat a command to resume it")
    training.add_argument("--size", choices=SIZES, default=SIZES[0])
    training.add_argument("--start", default="", help="a TROGeo checkpoint, or Swin-S's weights")
    training.add_argument("--epochs", type=_count, default=0)
    training.add_argument("--batch", type=_count, default=0, help="over all processes")
    training.add_argument("--seed", type=_count, default=0)
    scoring.add_argument("report", type=Path, help="the HTML file to write")
    scoring.add_argument("--checkpoint", default="", help="TROGeo's; without one, matching is used")
    scoring.add_argument("--segmenter", choices=[kind.value for kind in Segmenter], default="sam2")
    scoring.add_argument("--sam-checkpoint", default="")
    scoring.add_argument("--split", choices=SPLITS, default=SPLITS[0])
    scoring.add_argument("--limit", type=_count, default=0, help="the most examples to use")
    scoring.add_argument("--area", type=_count, default=0, help="the search area's side in metres")
    scoring.add_argument("--as-published", action="store_true", help="the paper's procedure")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a whole number from 0")
    return int(text)


def _say(fraction: float, text: str) -> None:
    if os.environ.get("RANK", "0") == "0" and (text or sys.stderr.isatty()):
        print(f"{fraction:4.0%} {text}", end="\n" if text else "\r", file=sys.stderr, flush=True)


def _train(options: argparse.Namespace) -> None:
    request = TrainLocator(
        options.examples,
        options.output,
        View(options.view),
        options.size,
        options.start,
        options.epochs,
        options.batch,
        options.seed,
    )
    if "RANK" in os.environ:  # torchrun's; one process may not retry alone for lack of memory
        with process_group():
            trained = train(request, Job(report=_say))
    else:
        trained = run_within_memory(functools.partial(train, request), Job(report=_say))
    _say(1, trained.summary())


def _evaluate(options: argparse.Namespace) -> None:
    method = Method.TROGEO if options.checkpoint else Method.MATCH
    request = EvaluateLocator(
        options.examples,
        Models(method, options.checkpoint, Segmenter(options.segmenter), options.sam_checkpoint),
        View(options.view),
        options.split,
        options.limit,
        options.area,
        options.as_published,
    )
    evaluation = run_within_memory(functools.partial(evaluate, request), Job(report=_say))
    columns, rows = as_table(evaluation.figures)
    for name, *cells in (columns, *rows):
        print(f"{name:38}", *(f"{cell:>13}" for cell in cells))
    options.report.write_text(evaluation.html, encoding="utf-8")


if __name__ == "__main__":
    arguments = _parser().parse_args()
    try:
        arguments.run(arguments)
    except (RoofPinError, OSError) as error:
        sys.exit(str(error))
