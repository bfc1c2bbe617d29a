"""One run of Align, from QGIS's layers to a sink. The dock and the algorithm both use it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Callable

from qgis.core import (
    QgsCoordinateTransformContext,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ...core.api import fields
from ...core.pipeline.align.options import Options
from ...core.pipeline.align.record import KEY, RunRecord
from ...core.pipeline.align.run import Alignment
from ...core.pipeline.align.summary import Summary, summarise
from ..engine import ENGINE, engine_work
from ..footprints import Footprints
from ..imagery import open_imagery
from ..output import Sink
from ..review.sources import proposal_file_of
from .record import record_of, reference_to
from .result import write_result
from .schema import result_fields

# Called with fields, geometry type and CRS, and the keywords `key_field` and `metadata`.
OpenSink = Callable[..., AbstractContextManager[Sink]]


class LayerAlignment:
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
        self._proposals = proposal_file_of(footprints)
        self.imagery = open_imagery(imagery, context)
        self.options, self.controls = options, controls
        earlier = record_of(footprints) if fields.is_result(footprints.fields().names()) else None
        original = earlier.footprints if earlier else reference_to(footprints)
        self.record = RunRecord(original, reference_to(imagery), options)
        # Asked, on the running thread, before a large read from a tile service.
        self.may_download: Callable[[str], bool] = lambda notice: True
        ENGINE.start()

    def run(self, open_sink: OpenSink, feedback: QgsProcessingFeedback) -> tuple[str, Summary]:
        """The result's source, for QgsVectorLayer, and its summary."""
        footprints, work = self.footprints, engine_work(feedback)
        reading = work.stage("Reading footprints", 0, 0.05)
        alignment = Alignment(footprints, self.imagery, self.options, reading, self.may_download)
        # Opened now, so that a folder that cannot be written is found before the work is done.
        with open_sink(
            result_fields(footprints.fields, footprints.whole_ids),
            footprints.wkb_type,
            footprints.crs,
            key_field=footprints.key_field,
            metadata={KEY: self.record.to_json()},
        ) as sink:
            result = alignment.run(self.controls, work.stage("Aligning", 0.05, 0.9))
            write_result(footprints, result, sink, work.stage("Writing", 0.9, 1))
        sink.report(feedback)
        self._proposals.hand_on(sink.destination)
        return sink.destination, summarise(result.solution, self.options)
