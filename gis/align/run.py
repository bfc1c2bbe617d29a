"""One run of Align, from layers to a result. The dock and the algorithm both use it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Callable

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)

from ...core.api.align import DECIDED, STATUSES, Solution, Status
from ...core.api.engine import Describe
from ...core.api.errors import CancelledError, InputError
from ..engine import ENGINE, engine_work
from ..imagery import Imagery
from ..output import Sink
from . import fields
from .footprints import Footprints, Reading
from .guidance import model_guide, use_controls
from .layout import lay_out
from .options import Options
from .record import KEY, LayerReference, Record
from .result import write_result
from .scene import Scene
from .style import style_by_status
from .summary import Summary, summarise
from .tiles import cut

_NEIGHBOURHOOD = 200.0  # metres around chosen features within which the others inform them
Stage = Callable[[str, float, float], Callable[[float], None]]
# Called with fields, geometry type and CRS, and the keywords `key_field` and `metadata`.
OpenSink = Callable[..., AbstractContextManager[Sink]]


class Alignment:
    """Make it on the layers' thread; `run` it on any."""

    def __init__(
        self,
        footprints: QgsVectorLayer,
        imagery: QgsRasterLayer,
        options: Options,
        context: QgsCoordinateTransformContext,
        chosen: Sequence[int] | None = None,
        controls: Footprints | None = None,
    ) -> None:
        self.footprints = Footprints(footprints, context, chosen)
        self.imagery = Imagery(imagery, context)
        self.options, self.controls = options, controls
        earlier = Record.of(footprints) if fields.is_result(footprints.fields()) else None
        original = earlier.footprints if earlier else LayerReference.to(footprints)
        self.record = Record(original, LayerReference.to(imagery), options)
        # Asked, on the running thread, before a large read from a tile service.
        self.may_download: Callable[[str], bool] = lambda notice: True
        ENGINE.start()

    def run(self, open_sink: OpenSink, feedback: QgsProcessingFeedback) -> tuple[str, Summary]:
        """The result's source, for QgsVectorLayer, and its summary."""

        def stage(text: str, start: float, end: float) -> Callable[[float], None]:
            feedback.setProgressText(text)
            feedback.setProgress(start)
            return lambda share: feedback.setProgress(start + share * (end - start))

        footprints = self.footprints
        result_fields = fields.result_fields(footprints.fields, footprints.whole_ids)
        stage("Reading footprints", 0, 5)
        scene, chosen = self._scene(feedback)
        # Opened now, so that a folder that cannot be written is found before the work is done.
        with open_sink(
            result_fields,
            footprints.wkb_type,
            footprints.crs,
            key_field=footprints.key_field,
            metadata={KEY: self.record.to_json()},
        ) as sink:
            solution = _by_feature(scene, self._solve(scene, stage, feedback))
            if solution[:chosen].has(Status.NO_IMAGERY, Status.SKIPPED).all():
                raise InputError(
                    f"{self.imagery.name} is blank wherever {footprints.name} has footprints; "
                    "choose imagery that covers them."
                )
            progress = stage("Writing", 90, 100)
            group_of = scene.layout.group_of
            write_result(footprints, scene.reading, solution, group_of, sink, feedback, progress)
        together = self.options.move == "together"
        return sink.destination, summarise(solution[:chosen], self.options.max_shift, together)

    def _solve(self, scene: Scene, stage: Stage, feedback: QgsProcessingFeedback) -> Solution:
        fixed, options = scene.decisions(), self.options
        if self.controls:
            fixed = np.where(np.isnan(fixed), use_controls(scene, self.controls, feedback), fixed)
        start = 40 if options.model else 5
        if options.model:
            predicted = model_guide(scene, feedback, stage("Applying the model", 5, start))
            if options.method == "paper":
                # The model's offset is the answer, so the search only has to see the imagery.
                scene.search = replace(scene.search, method="correlation", max_shift=1)
            else:
                scene.guide = predicted
        scene.measure(feedback, stage("Finding roofs", start, 80))
        if options.model and options.method == "paper" and scene.tiles:
            scene.evidence.offsets[:, 0] = predicted.mean
        stage("Comparing neighbours", 80, 90)
        solution = scene.solve(fixed, feedback)
        scene.forget_evidence()
        return solution

    def _scene(self, feedback: QgsProcessingFeedback) -> tuple[Scene, int]:
        """The scene, and how many of its first rows are the chosen features."""
        footprints, imagery = self.footprints, self.imagery
        description = ENGINE.submit(Describe())
        reading = footprints.read(imagery.crs, feedback)
        chosen = len(reading.ids)
        if not chosen:
            raise InputError(
                f"{footprints.name} has no features to align; check its filter or selection."
            )
        if footprints.chosen is not None:
            reading += footprints.read_others(
                self._around(reading, feedback), imagery.crs, feedback
            )
        scene = Scene(reading, imagery, self.options, feedback)
        if not scene.layout.usable[:chosen].any():
            raise InputError(f"{footprints.name} does not hold polygons; choose a polygon layer.")
        if (scene.layout.group_of[:chosen] >= 0).any():
            scene.refuse_coarse_imagery()
        elif not reading.has(*DECIDED).any():
            raise InputError(
                f"{footprints.name} and {imagery.name} do not overlap; "
                "choose imagery of this place, or check each layer's CRS."
            )
        device = engine_work(feedback).wait(description).device
        feedback.pushInfo(f"Aligning on the {device} at {scene.search.fine:.2g} m a pixel.")
        if download := imagery.download([tile.window for tile in scene.tiles], scene.search.fine):
            feedback.pushInfo(download.notice(imagery.name))
            if download.is_large and not self.may_download(download.notice(imagery.name)):
                raise CancelledError("Cancelled.")
        return scene, chosen

    def _around(self, reading: Reading, feedback: QgsProcessingFeedback) -> list[QgsRectangle]:
        groups = lay_out(reading, self.imagery, False, feedback).groups
        return [tile.window for tile in cut(groups, 1, _NEIGHBOURHOOD)]


def dress(result: QgsVectorLayer, record: Record) -> None:
    """Style a result layer and tie it to its run."""
    style_by_status(result)
    result.setCustomProperty(KEY, record.to_json())


def _by_feature(scene: Scene, by_group: Solution) -> Solution:
    """A row for each feature. What was not judged, or was decided by a person, stays put."""
    layout, reading = scene.layout, scene.reading
    solution = Solution.unmoved(len(reading.ids), Status.NO_IMAGERY)
    solution.status[~layout.usable] = STATUSES.index(Status.SKIPPED)
    solution[layout.members] = by_group[layout.group_of[layout.members]]
    decided = reading.has(*DECIDED)
    solution.status[decided], solution.reason[decided] = reading.status[decided], 0
    stays = solution.has(Status.NO_IMAGERY, Status.SKIPPED, *DECIDED)
    solution.offsets[stays] = reading.offsets[stays]
    return solution
