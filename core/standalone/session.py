"""Running the pipeline in this process, and telling the user how it goes."""

import contextlib
import importlib.util
import logging
import sys
import warnings
from collections.abc import Iterator

from tqdm.auto import tqdm

from ..api.engine import Describe
from ..api.errors import EngineMissingError, InputError
from ..api.memory import naming_lack_of_memory
from ..engine.threads import ThreadRunner
from ..pipeline.work import Reporter, Work

_BAR = "{desc:22} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
_LOG_FILE_SECONDS = 30  # between two bars, where they cannot be drawn over each other
_RUNNER = ThreadRunner()


class LibraryReporter(Reporter):
    """Facts go to the logger `roofpin`, and warnings to Python's."""

    def __init__(self, bar: tqdm) -> None:
        self._bar = bar

    def show_progress(self, share: float) -> None:
        self._bar.update(max(share - self._bar.n, 0))

    def show_stage(self, text: str) -> None:
        self._bar.set_description_str(text, refresh=False)

    def inform(self, text: str) -> None:
        logging.getLogger("roofpin").info(text)

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=2)


@contextlib.contextmanager
def working(progress: bool) -> Iterator[Work]:
    """With `progress`, a bar follows the work."""
    interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    pace = {} if interactive else {"delay": _LOG_FILE_SECONDS, "mininterval": _LOG_FILE_SECONDS}
    with (
        tqdm(
            total=1, bar_format=_BAR, disable=not progress, leave=False, miniters=0, **pace
        ) as bar,
        naming_lack_of_memory(),
    ):
        yield Work(_RUNNER, LibraryReporter(bar))


def uses_dask(workers: int | None, scheduler: str | None, part_size: int | None) -> bool:
    """Whether these options ask for it. Those that cannot work are refused."""
    if workers is None and scheduler is None:
        if part_size is not None:
            raise InputError("Parts are only cut on Dask; give workers or a scheduler too.")
        return False
    if importlib.util.find_spec("distributed") is None:
        raise EngineMissingError('Dask is not installed; install RoofPin with its extra "[dask]".')
    if workers is not None and scheduler is not None:
        raise InputError("Give a number of workers or a scheduler, not both.")
    if any(number is not None and number < 1 for number in (workers, part_size)):
        raise InputError("The number of workers and the size of a part must be 1 or more.")
    return True


def own_process(warm_up: bool) -> None:
    """For the command. With `warm_up`, torch is imported while the caller reads its inputs."""
    _RUNNER.own_process()
    if warm_up:
        _RUNNER.submit(Describe())
