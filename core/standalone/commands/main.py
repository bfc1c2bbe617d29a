"""Parsing the command line, and turning a failure into one sentence.

Subcommands import their libraries only when they run, so that `--help` is quick and training needs
no GIS packages.
"""

import argparse
import logging
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from ...api.errors import RoofPinError
from . import align, find, learning, locate

_DESCRIPTION = "Move building footprints onto their roofs, and find objects from photos on the map."
_INTERRUPTED = 130  # the exit status that shells give to Ctrl+C


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser("roofpin", description=_DESCRIPTION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (align, find, locate, learning):
        module.add_commands(commands)
    options = vars(parser.parse_args(arguments))
    _print_plainly()
    try:
        options.pop("run")(**options)
    except RoofPinError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _print_plainly() -> None:
    """Facts and warnings, without the places in the code that they come from."""
    logger = logging.getLogger("roofpin")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler(sys.stdout)]
    logger.propagate = False
    # Dask warns of lost work that it then repeats. Importing it would reset a level.
    logging.getLogger("distributed.client").addFilter(lambda entry: entry.levelno >= logging.ERROR)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
