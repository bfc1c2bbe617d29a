"""A run of Align on Dask, as the process that started it sees it."""

import dataclasses
import functools
import hashlib
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import rasterio
from distributed import Client, KilledWorker, as_completed

from ...api import fields
from ...api.align import Solution
from ...api.errors import EngineError, InputError
from ...api.statuses import NO_STATUS, Status, reason_code, status_code
from ...pipeline.align.options import Options
from ...pipeline.align.run import blank_imagery
from ...pipeline.align.summary import Summary, summarise
from ...pipeline.extent import Extent
from ...pipeline.work import Work
from ..locations import split_layer_name
from ..rasters import open_raster
from ..results import run_metadata
from ..saving import check_destination, save
from ..vectors import open_layer
from .connection import connect
from .folder import RunFolder, check_parts_folder, file_stamps
from .tasks import ClusterRun, Shared

PART_SIZE = 50_000  # buildings, which take a worker about 1.5 GB
_SAMPLED_PARTS = 16  # that one shift for all is found on
_SUMMARY_SAMPLE = 200_000  # buildings that the median shift is taken from
_CODE = Path(__file__).parents[2]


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
    if workers is not None and scheduler is not None:
        raise InputError("Give a number of workers or a scheduler, not both.")
    if any(number is not None and number < 1 for number in (workers, part_size)):
        raise InputError("The number of workers and the size of a part must be 1 or more.")
    path, layer = Path(split_layer_name(output)[0]).resolve(), open_layer(footprints)
    options = dataclasses.replace(options, model=_absolute(options.model))
    folder = RunFolder.beside(path)
    run = ClusterRun(
        layer, _absolute(imagery), _absolute(control), options, part_size or PART_SIZE, folder
    )
    inputs = [layer.source, run.imagery, split_layer_name(run.control)[0], options.model]
    if path.suffix:
        check_destination(output, footprints, imagery, control, options.model)
    elif any(Path(one).is_relative_to(path) for one in inputs):
        raise InputError(f"{path} is or holds an input; choose another folder.")
    else:
        check_parts_folder(path)

    facts = _facts(run)
    work.stage("Starting the cluster", 0, 0)
    with connect(workers, scheduler) as client:
        folder.claim(facts)
        try:
            cores, shared = _prepare(run, client, work)
            _align_parts(run, cores, shared, client, work.stage("Finding roofs", 0, 0.95))
        except KilledWorker as error:
            raise EngineError(
                "One task has stopped several workers, perhaps for lack of memory; "
                "give them more and repeat the command, which goes on where it stopped."
            ) from error
        except InputError:
            if not folder.parts():  # it would only refuse the corrected command
                folder.remove()
            raise
    if _facts(run) != facts:
        raise InputError(f"An input changed during the run; delete {folder.path} and run it again.")
    summary = _summarise(run, work)
    work.stage("Writing", 0.95, 1)
    metadata = run_metadata(layer, run.imagery, options)
    if path.suffix:
        features = _features(folder.parts())
        save(output, features, layer.crs, shared.geometry_type, layer.key_field, metadata)
    else:
        folder.deliver_parts(path, metadata)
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


def _align_parts(
    run: ClusterRun, cores: list[Extent | None], shared: Shared, client: Client, work: Work
) -> None:
    left = [number for number in range(len(cores)) if not run.folder.part(number).exists()]
    if len(left) < len(cores):
        work.reporter.inform(f"Going on with {len(left):,} of {len(cores):,} parts left.")
    tasks = as_completed(loop=client.loop)
    for number in left:
        tasks.add(client.submit(run.align, number, cores[number], shared, pure=False))
    warned: set[str] = set()
    for done, task in enumerate(tasks, len(cores) - len(left) + 1):
        for warning in set(task.result()) - warned:
            work.reporter.warn(warning)
            warned.add(warning)
        work.advance(done / len(cores))


def _facts(run: ClusterRun) -> dict[str, object]:
    """All that the parts depend on. Addresses may hold keys, so they are kept only as digests."""
    layer = run.layer
    with open_raster(run.imagery), rasterio.open(run.imagery) as raster:
        imagery = [raster.name, raster.bounds, raster.shape, file_stamps(raster.files)]
    control = split_layer_name(run.control)[0]
    facts = {
        "footprints": [layer.source, layer.table, layer.count, file_stamps([layer.source])],
        "imagery": imagery,
        "settings": [
            run.options,
            run.part_size,
            run.control,
            file_stamps([control, run.options.model]),
        ],
        "RoofPin code": [file.read_bytes() for file in sorted(_CODE.rglob("*.py"))],
    }
    return {name: hashlib.sha256(repr(fact).encode()).hexdigest() for name, fact in facts.items()}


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


def _features(parts: list[Path]) -> pa.RecordBatchReader:
    batches = (batch for part in parts for batch in pa.parquet.ParquetFile(part).iter_batches())
    schema = pa.parquet.read_schema(parts[0]).remove_metadata()
    return pa.RecordBatchReader.from_batches(schema, batches)


def _absolute(location: str | Path | None) -> str:
    """Workers may have been started in another folder."""
    text = str(location or "")
    return str(Path(text).absolute()) if text and Path(split_layer_name(text)[0]).exists() else text
