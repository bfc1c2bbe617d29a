"""A run of Align on Dask, as the process that started it sees it."""

import dataclasses
import functools
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from distributed import Client

from ...api import fields
from ...api.align import Solution
from ...api.errors import EngineError
from ...api.statuses import NO_STATUS, Status, reason_code, status_code
from ...pipeline.align.options import Options
from ...pipeline.align.run import blank_imagery
from ...pipeline.align.summary import Summary, summarise
from ...pipeline.extent import Extent
from ...pipeline.work import Work
from ..locations import split_layer_name
from ..proposals import hand_on_dismissals
from ..results import run_metadata
from ..vectors import open_layer
from .driving import absolute, check_result, deliver, do_parts, facts_of, folder_beside, running
from .folder import file_stamps
from .tasks import ClusterRun, Shared

PART_SIZE = 50_000  # buildings, which take a worker about 1 GB
_SAMPLED_PARTS = 16  # that one shift for all is found on
_SUMMARY_SAMPLE = 200_000  # buildings that the median shift is taken from


def align_on_cluster(
    footprints: str | Path,
    imagery: str | Path,
    output: str | Path,
    control: str | Path | None,
    options: Options,
    workers: int | None,
    scheduler: str | None,
    part_size: int | None,
    work: Work,
) -> Summary:
    """An `output` without a suffix is a folder of GeoParquet parts."""
    layer, folder = open_layer(footprints), folder_beside(output)
    options = dataclasses.replace(options, model=absolute(options.model))
    run = ClusterRun(
        layer, absolute(imagery), absolute(control), options, part_size or PART_SIZE, folder
    )
    check_result(output, absolute(footprints), run.imagery, run.control, options.model)

    with running(folder, functools.partial(_facts, run), workers, scheduler, work) as client:
        cores, shared = _prepare(run, client, work)
        parts = [(core, shared) for core in cores]
        do_parts(run.align, parts, folder, client, work.stage("Finding roofs", 0, 0.95))
    summary = _summarise(run, work)
    work.stage("Writing", 0.95, 1)
    metadata = run_metadata(layer, run.imagery, options)
    deliver(folder, output, layer.crs, shared.geometry_type, layer.key_field, metadata)
    hand_on_dismissals(layer, output)
    folder.remove()
    return summary


def _prepare(run: ClusterRun, client: Client, work: Work) -> tuple[list[Extent | None], Shared]:
    """The core of each part, and what they all go by."""
    submit = functools.partial(client.submit, pure=False)
    work.stage("Sorting footprints", 0, 0)
    boxes, geometry_type = run.folder.once("cuts", lambda: submit(run.cut).result())
    cores = [box and Extent(*box) for box in boxes]
    controls = shift = None
    if run.control:
        work.stage("Fitting the controls", 0, 0)
        controls = run.folder.once("controls", lambda: submit(run.fit_controls).result())
    if run.options.move == "together":
        work.stage("Finding the shift", 0, 0)
        some = cores[:: math.ceil(len(cores) / _SAMPLED_PARTS)]
        samples = (submit(run.sample, core, controls) for core in some)
        shift = run.folder.once("shift", lambda: submit(run.find_common_shift, [*samples]).result())
    return cores, Shared(geometry_type, controls, shift)


def _facts(run: ClusterRun) -> dict[str, object]:
    control = split_layer_name(run.control)[0]
    files = file_stamps([control, run.options.model])
    return facts_of(run.layer, run.imagery, [run.options, run.part_size, run.control, files])


def _summarise(run: ClusterRun, work: Work) -> Summary:
    """From the parts as they were written, which is also the check that none is short."""
    parts = run.folder.parts()
    total = sum(pa.parquet.read_metadata(part).num_rows for part in parts)
    if total != pa.parquet.read_metadata(run.folder.sorted_copy).num_rows:
        raise EngineError(f"The parts do not add up; delete {run.folder.path} and run it again.")
    counts, samples = np.zeros(NO_STATUS + 1, int), []
    for part in parts:
        with pa.parquet.ParquetFile(part) as file:  # one at a time: there may be thousands
            table = file.read([fields.DX, fields.DY, fields.STATUS, fields.REASON])
        for tally in table[fields.STATUS].value_counts().to_pylist():
            counts[status_code(tally["values"])] += tally["counts"]
        samples.append(table.take(np.arange(0, len(table), total // _SUMMARY_SAMPLE + 1)))
    if counts[Status.NO_IMAGERY.code] + counts[Status.SKIPPED.code] == total:
        run.folder.remove()
        raise blank_imagery(run.layer.name, "The imagery")
    dx, dy, statuses, reasons = pa.concat_tables(samples).columns
    sample = Solution.unmoved(len(dx), Status.SKIPPED)
    sample.offsets[:] = np.column_stack([dx, dy])
    sample.status[:] = list(map(status_code, statuses.to_pylist()))
    sample.reason[:] = list(map(reason_code, reasons.to_pylist()))
    summary = summarise(sample, run.options, counts)
    if summary.warning:
        work.reporter.warn(summary.warning)
    return summary
