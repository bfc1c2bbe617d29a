"""One run of Align, from sources to a result."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ...api.align import Solution
from ...api.allocator import return_freed_memory
from ...api.engine import Describe
from ...api.errors import CancelledError, InputError
from ...api.offsets import ControlFit
from ...api.statuses import DECIDED, Status
from ..imagery import Imagery
from ..reading import Reading
from ..sources import FootprintSource
from ..work import Work
from .guidance import fit_controls, model_guide, use_controls
from .layout import lay_out
from .options import Options
from .result import Result
from .scene import NEIGHBOURHOOD_METRES, Scene
from .tiles import cut

_LARGE_LAYER = 200_000  # footprints


class Alignment:
    """Making one reads the footprints, and refuses what cannot work before the long part.

    `may_download` is asked, with a notice, before a large read from a tile service.
    """

    def __init__(
        self,
        footprints: FootprintSource,
        imagery: Imagery,
        options: Options,
        work: Work,
        may_download: Callable[[str], bool] = lambda notice: True,
    ) -> None:
        self._footprints, self._imagery = footprints, imagery
        description = work.runner.submit(Describe())
        reading = footprints.read(imagery.crs, work)
        self._chosen = len(reading)  # the first rows; the rest are their neighbours
        if not self._chosen:
            raise no_features(footprints.name)
        if footprints.is_selection:
            reading += self._neighbours(reading, work)
        self._scene = scene = Scene(reading, imagery, options, work)
        self._refuse_unusable()
        device = work.wait(description).device
        work.reporter.inform(f"Aligning on the {device} at {scene.search.pixel:.2g} m a pixel.")
        if download := imagery.download([tile.window for tile in scene.tiles], scene.search.pixel):
            work.reporter.inform(download.notice(imagery.name))
            if download.is_large and not may_download(download.notice(imagery.name)):
                raise CancelledError("Cancelled.")

    def run(self, controls: FootprintSource | None, work: Work) -> Result:
        """Only once, since it lets go of the footprints to make room for writing them."""
        fit = None if controls is None else fit_controls(self._scene, controls, work)
        result = align_scene(self._scene, fit, work)[: self._chosen]
        del self._scene
        if result.solution.has(Status.NO_IMAGERY, Status.SKIPPED).all():
            raise blank_imagery(self._footprints.name, self._imagery.name)
        return result

    def _neighbours(self, chosen: Reading, work: Work) -> Reading:
        groups = lay_out(chosen, self._imagery, False, work).groups
        areas = [tile.window for tile in cut(groups, 1, NEIGHBOURHOOD_METRES)]
        near = self._footprints.read_within(areas, self._imagery.crs, work)
        return near[np.flatnonzero(~np.isin(near.ids, chosen.ids))]

    def _refuse_unusable(self) -> None:
        scene, name = self._scene, self._footprints.name
        if not scene.layout.usable[: self._chosen].any():
            raise no_polygons(name)
        if (scene.layout.group_of[: self._chosen] >= 0).any():
            scene.refuse_coarse_imagery()
        elif not scene.reading.has(*DECIDED).any():
            raise no_overlap(name, self._imagery.name)


def align_scene(scene: Scene, controls: ControlFit | None, work: Work) -> Result:
    """A row for each footprint of the scene's reading."""
    fixed, options = scene.decisions(), scene.options
    if controls:
        fixed = np.where(np.isnan(fixed), use_controls(scene, controls), fixed)
    start = 0.4 if options.model or options.method != "auto" else 0
    if options.model:
        predicted = model_guide(scene, work.stage("Applying the model", 0, start))
        if options.method == "paper":  # its last stage: the model's offset is the answer
            scene.imposed = predicted.mean.astype(float)
        else:
            scene.guide = predicted
    elif options.method != "auto":
        scene.imposed = scene.place(work.stage("Moving footprints", 0, start))
    _tidy_up(scene)
    scene.measure(work.stage("Finding roofs", start, 0.9))
    _tidy_up(scene)
    by_group = scene.solve(fixed, work.stage("Comparing neighbours", 0.9, 1))
    scene.forget_evidence()
    _tidy_up(scene)
    return Result.of(scene.reading, _by_feature(scene, by_group), scene.layout.group_of)


def _tidy_up(scene: Scene) -> None:
    """Or the peaks of all stages would add up."""
    if len(scene.reading) >= _LARGE_LAYER:
        return_freed_memory()


def _by_feature(scene: Scene, by_group: Solution) -> Solution:
    """What was not judged, or was decided by a person, stays put."""
    layout, reading = scene.layout, scene.reading
    solution = Solution.unmoved(len(reading), Status.NO_IMAGERY)
    solution.status[~layout.usable] = Status.SKIPPED.code
    solution[layout.members] = by_group[layout.group_of[layout.members]]
    decided = reading.has(*DECIDED)
    solution.status[decided], solution.reason[decided] = reading.status[decided], 0
    solution.confidence[decided] = reading.confidence[decided]
    stays = solution.has(Status.NO_IMAGERY, Status.SKIPPED, *DECIDED)
    solution.offsets[stays] = reading.offsets[stays]
    return solution


def no_features(footprints: str) -> InputError:
    return InputError(f"{footprints} has no features to align; check its filter or selection.")


def no_polygons(footprints: str) -> InputError:
    return InputError(f"{footprints} does not hold polygons; choose a polygon layer.")


def no_overlap(footprints: str, imagery: str) -> InputError:
    return InputError(
        f"{footprints} and {imagery} do not overlap; "
        "choose imagery of this place, or check each layer's CRS."
    )


def blank_imagery(footprints: str, imagery: str) -> InputError:
    return InputError(
        f"{imagery} is blank wherever {footprints} has footprints; choose imagery that covers them."
    )
