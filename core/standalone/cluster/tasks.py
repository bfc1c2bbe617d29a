"""What the workers are asked to do."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from concurrent import futures
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...api.align import Solution, Unite
from ...api.engine import Answer, Request
from ...api.memory import naming_lack_of_memory
from ...api.offsets import ControlFit
from ...api.statuses import OPEN, PLACED
from ...engine.allocator import return_freed_memory
from ...engine.threads import ThreadRunner
from ...pipeline.align.guidance import fit_controls
from ...pipeline.align.options import Options
from ...pipeline.align.run import align_scene
from ...pipeline.align.scene import Scene
from ...pipeline.extent import Extent
from ...pipeline.imagery import Imagery
from ...pipeline.work import Call, Reporter, Work
from ..footprints import TableFootprints, load_footprints
from ..rasters import open_raster
from ..results import result_table
from ..saving import save
from ..vectors import Layer
from .cutting import Cuts, bounds_on, middles, sort_and_cut
from .folder import RunFolder
from .part import Part, read_near, read_part

_SAMPLED_GROUPS = 10_000  # of a part


@dataclass(frozen=True)
class Shared:
    """What is decided once for the whole layer. `shift` is (2,) metres, for moving together."""

    geometry_type: str
    controls: ControlFit | None
    shift: NDArray[np.float64] | None


@dataclass(frozen=True)
class ClusterRun:
    """All that a worker needs to know. Paths are absolute."""

    layer: Layer
    imagery: str
    control: str
    options: Options
    part_size: int
    folder: RunFolder

    def cut(self) -> Cuts:
        with self._working() as (imagery, work):
            copy = self.folder.sorted_copy
            return sort_and_cut(self.layer, imagery, self.options, self.part_size, copy, work)

    def fit_controls(self) -> ControlFit:
        controls = load_footprints(self.control)
        with self._working() as (imagery, work):
            places = middles(bounds_on(imagery, controls))
            near = read_near(self.layer, self.folder.sorted_copy, places, imagery)
            options = replace(self.options, keep_walls=False)
            scene = Scene(near.read(imagery.crs, work), imagery, options, work)
            return fit_controls(scene, controls, work)

    def sample(self, core: Extent | None, controls: ControlFit | None) -> Solution:
        """Where some of a part's groups would go if each moved by itself."""
        with self._working() as (imagery, work):
            part = self._read(core, imagery, replace(self.options, move="each"), work)
            result = align_scene(part.scene, controls, work)[part.owned]
        solution = result.solution[np.unique(result.group, return_index=True)[1]]
        judged = np.flatnonzero(solution.has(*OPEN, *PLACED))
        return solution[judged[:: len(judged) // _SAMPLED_GROUPS + 1]]

    def find_common_shift(self, samples: list[Solution]) -> NDArray[np.float64]:
        solution = Solution.concatenate(samples)
        if not len(solution):
            return np.zeros(2)
        return Work(_OneThread()).call(Unite(solution, min_shift=0)).offsets[0]

    def align(self, number: int, core: Extent | None, shared: Shared) -> list[str]:
        """Saves the part, and gives the warnings that it raised."""
        path, warnings = self.folder.part(number), _Warnings()
        if not path.exists():  # Dask repeats what a lost worker had finished
            with self._working(warnings) as (imagery, work):
                part = self._read(core, imagery, self.options, work)
                part.scene.common_shift = shared.shift
                result = align_scene(part.scene, shared.controls, work)[part.owned]
                own = TableFootprints(self.layer, part.footprints.table.take(part.owned))
                features = result_table(own, result).to_reader()
                save(path, features, self.layer.crs, shared.geometry_type)
        return warnings.texts

    def _read(self, core: Extent | None, imagery: Imagery, options: Options, work: Work) -> Part:
        return read_part(self.layer, self.folder.sorted_copy, core, imagery, options, work)

    @contextlib.contextmanager
    def _working(self, reporter: Reporter | None = None) -> Iterator[tuple[Imagery, Work]]:
        with naming_lack_of_memory(), open_raster(self.imagery) as imagery:
            yield imagery, Work(_OneThread(), reporter or Reporter())


class _Warnings(Reporter):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def warn(self, text: str) -> None:
        self.texts.append(text)


class _OneThread:
    """Answers each request before it returns, since Dask has counted on one core for the task."""

    def __init__(self) -> None:
        self._runner = _runner_of_thread(threading.get_ident())
        self._stage: type | None = None

    def submit(self, request: Request[Answer]) -> Call[Answer]:
        if type(request) is not self._stage:  # or the peaks of all stages would add up
            self._stage = type(request)
            pa.default_memory_pool().release_unused()
            return_freed_memory()
        call = self._runner.submit(request)
        futures.wait([call.future])
        return call


@functools.cache
def _runner_of_thread(thread: int) -> ThreadRunner:
    runner = ThreadRunner(1)
    runner.own_process()
    return runner
