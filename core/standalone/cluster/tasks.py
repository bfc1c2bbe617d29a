"""What the workers are asked to do. Each task saves its outcome, so none is ever done twice."""

import functools
import threading
from concurrent import futures
from dataclasses import dataclass

from ...api.engine import Answer, Request
from ...api.memory import naming_lack_of_memory
from ...engine.threads import ThreadRunner
from ...pipeline.align.options import Options
from ...pipeline.extent import Extent
from ...pipeline.work import Call, Reporter, Work
from ..footprints import load_footprints
from ..rasters import open_raster
from ..results import result_table
from ..saving import save
from ..vectors import Layer
from .cutting import Cuts, sort_and_cut
from .folder import RunFolder
from .part import align_part


@dataclass(frozen=True)
class ClusterRun:
    """All that a worker needs to know. Paths are absolute."""

    layer: Layer
    imagery: str
    control: str
    options: Options
    part_size: int
    folder: RunFolder

    @naming_lack_of_memory()
    def cut(self) -> Cuts:
        if (cuts := self.folder.read_cuts()) is None:
            with open_raster(self.imagery) as imagery:
                copy, work = self.folder.sorted_copy, Work(_OneThread())
                cuts = sort_and_cut(self.layer, imagery, self.options, self.part_size, copy, work)
            self.folder.write_cuts(cuts)
        return cuts

    @naming_lack_of_memory()
    def align(self, number: int, core: Extent | None, geometry_type: str) -> list[str]:
        """Gives the warnings that the part raised."""
        path, warnings = self.folder.part(number), _Warnings()
        if not path.exists():
            controls = load_footprints(self.control) if self.control else None
            with open_raster(self.imagery) as imagery:
                copy, work = self.folder.sorted_copy, Work(_OneThread(), warnings)
                owned, result = align_part(
                    self.layer, copy, core, imagery, self.options, controls, work
                )
            table = result_table(owned, result)
            save(path, table.to_reader(), self.layer.crs, geometry_type)
        return warnings.texts


class _Warnings(Reporter):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def warn(self, text: str) -> None:
        self.texts.append(text)


class _OneThread:
    """Answers each request before it returns, since Dask has counted on one core for the task."""

    def __init__(self) -> None:
        self._runner = _runner_of_thread(threading.get_ident())

    def submit(self, request: Request[Answer]) -> Call[Answer]:
        call = self._runner.submit(request)
        futures.wait([call.future])
        return call


@functools.cache
def _runner_of_thread(thread: int) -> ThreadRunner:
    runner = ThreadRunner(1)
    runner.own_process()
    return runner
