"""What the process that starts a run on Dask does, whichever tool it is for."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import rasterio
from distributed import Client, KilledWorker, as_completed
from pyproj import CRS

from ...api.errors import EngineError, InputError
from ...pipeline.work import Work
from ..locations import split_layer_name
from ..rasters import open_raster
from ..saving import check_destination, save
from ..vectors import Layer
from .connection import connect
from .folder import RunFolder, check_parts_folder, file_stamps

_CODE = Path(__file__).parents[2]


def absolute(location: str | Path | None) -> str:
    """Workers may have been started in another folder."""
    text = str(location or "")
    return str(Path(text).absolute()) if text and Path(split_layer_name(text)[0]).exists() else text


def folder_beside(output: str | Path) -> RunFolder:
    return RunFolder.beside(_path_of(output))


def check_result(output: str | Path, *inputs: str) -> None:
    """An `output` without a suffix is a folder of GeoParquet parts."""
    path = _path_of(output)
    if path.suffix:
        check_destination(output, *inputs)
    elif any(_path_of(one).is_relative_to(path) for one in inputs if one):
        raise InputError(f"{path} is or holds an input; choose another folder.")
    else:
        check_parts_folder(path)


def facts_of(layer: Layer | None, imagery: str, settings: object) -> dict[str, object]:
    """All that the parts depend on. Addresses may hold keys, so they are kept only as digests."""
    with open_raster(imagery), rasterio.open(imagery) as raster:
        pixels = [raster.name, raster.bounds, raster.shape, file_stamps(raster.files)]
    facts = {
        "footprints": layer
        and [layer.source, layer.table, layer.count, file_stamps([layer.source])],
        "imagery": pixels,
        "settings": settings,
        "RoofPin code": [file.read_bytes() for file in sorted(_CODE.rglob("*.py"))],
    }
    return {name: hashlib.sha256(repr(fact).encode()).hexdigest() for name, fact in facts.items()}


@contextlib.contextmanager
def running(
    folder: RunFolder,
    facts: Callable[[], dict[str, object]],
    workers: int | None,
    scheduler: str | None,
    work: Work,
) -> Iterator[Client]:
    """Start a run or go on with it. Its `facts` must be the same after the block as before."""
    before = facts()
    work.stage("Starting the cluster", 0, 0)
    with connect(workers, scheduler) as client:
        folder.claim(before)
        try:
            yield client
        except KilledWorker as error:
            raise EngineError(
                "One task has stopped several workers, perhaps for lack of memory; "
                "give them more and repeat the command, which goes on where it stopped."
            ) from error
        except InputError:
            if not folder.parts():  # it would only refuse the corrected command
                folder.remove()
            raise
    if facts() != before:
        raise InputError(f"An input changed during the run; delete {folder.path} and run it again.")


def do_parts(
    task: Callable[..., list[str]],
    parts: Sequence[tuple[object, ...]],
    folder: RunFolder,
    client: Client,
    work: Work,
) -> None:
    """`task` gets a part's number and its arguments, saves the part, and gives its warnings."""
    left = [number for number in range(len(parts)) if not folder.part(number).exists()]
    if len(left) < len(parts):
        work.reporter.inform(f"Going on with {len(left):,} of {len(parts):,} parts left.")
    tasks = as_completed(loop=client.loop)
    for number in left:
        tasks.add(client.submit(task, number, *parts[number], pure=False))
    warned: set[str] = set()
    for done, finished in enumerate(tasks, len(parts) - len(left) + 1):
        for warning in set(finished.result()) - warned:
            work.reporter.warn(warning)
            warned.add(warning)
        work.advance(done / len(parts))


def deliver(
    folder: RunFolder,
    output: str | Path,
    crs: CRS,
    geometry_type: str,
    key_field: str | None,
    metadata: dict[str, str],
) -> None:
    """Merge the parts into the output, or make them the output."""
    if (path := _path_of(output)).suffix:
        save(output, _features(folder.parts()), crs, geometry_type, key_field, metadata)
    else:
        folder.deliver_parts(path, metadata)


def _features(parts: list[Path]) -> pa.RecordBatchReader:
    batches = (batch for part in parts for batch in pa.parquet.ParquetFile(part).iter_batches())
    schema = pa.parquet.read_schema(parts[0]).remove_metadata()
    return pa.RecordBatchReader.from_batches(schema, batches)


def _path_of(location: str | Path) -> Path:
    return Path(split_layer_name(location)[0]).resolve()
