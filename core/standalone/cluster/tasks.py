"""What the workers are asked to do."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...api.align import Solution, Unite
from ...api.bounds import middles_of
from ...api.offsets import ControlFit
from ...api.statuses import OPEN, PLACED
from ...pipeline.align.guidance import fit_controls
from ...pipeline.align.options import Options
from ...pipeline.align.run import align_scene
from ...pipeline.align.scene import Scene
from ...pipeline.extent import Extent
from ...pipeline.imagery import Imagery
from ...pipeline.work import Work
from ..footprints import TableFootprints, load_footprints
from ..results import result_table
from ..saving import save
from ..vectors import Layer
from .cutting import Cuts, bounds_on, sort_and_cut
from .folder import RunFolder
from .part import Part, read_near, read_part
from .worker import OneThread, Warnings, on_worker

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
        with on_worker(self.imagery) as (imagery, work):
            copy = self.folder.sorted_copy
            return sort_and_cut(self.layer, imagery, self.options, self.part_size, copy, work)

    def fit_controls(self) -> ControlFit:
        controls = load_footprints(self.control)
        with on_worker(self.imagery) as (imagery, work):
            places = middles_of(bounds_on(imagery, controls))
            near = read_near(self.layer, self.folder.sorted_copy, places, imagery)
            options = replace(self.options, keep_walls=False)
            scene = Scene(near.read(imagery.crs, work), imagery, options, work)
            return fit_controls(scene, controls, work)

    def sample(self, core: Extent | None, controls: ControlFit | None) -> Solution:
        """Where some of a part's groups would go if each moved by itself."""
        with on_worker(self.imagery) as (imagery, work):
            part = self._read(core, imagery, replace(self.options, move="each"), work)
            result = align_scene(part.scene, controls, work)[part.owned]
        solution = result.solution[np.unique(result.group, return_index=True)[1]]
        judged = np.flatnonzero(solution.has(*OPEN, *PLACED))
        return solution[judged[:: len(judged) // _SAMPLED_GROUPS + 1]]

    def find_common_shift(self, samples: list[Solution]) -> NDArray[np.float64]:
        solution = Solution.concatenate(samples)
        if not len(solution):
            return np.zeros(2)
        return Work(OneThread()).call(Unite(solution, min_shift=0)).offsets[0]

    def align(self, number: int, core: Extent | None, shared: Shared) -> list[str]:
        """Saves the part, and gives the warnings that it raised."""
        path, warnings = self.folder.part(number), Warnings()
        if not path.exists():  # Dask repeats what a lost worker had finished
            with on_worker(self.imagery, warnings) as (imagery, work):
                part = self._read(core, imagery, self.options, work)
                part.scene.common_shift = shared.shift
                result = align_scene(part.scene, shared.controls, work)[part.owned]
                own = TableFootprints(self.layer, part.footprints.table.take(part.owned))
                features = result_table(own, result).to_reader()
                save(path, features, self.layer.crs, shared.geometry_type)
        return warnings.texts

    def _read(self, core: Extent | None, imagery: Imagery, options: Options, work: Work) -> Part:
        return read_part(self.layer, self.folder.sorted_copy, core, imagery, options, work)
