"""Run the library from files to file on the GPU and on the CPU, compare them, and time both.

Run by `make check-cuda`. It needs the library's packages, and no QGIS.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray

from .. import align_to_file, find_missing, locate_to_file
from ..core.engine.device import CPU, best_device, device_name
from .town import CORNER, EPSG, make_town

_COPIES = {"auto": 5, "paper": 1, "correlation": 1}  # of the town, along each side
_PHOTO_SIZE, _PHOTO_TURN = (640, 480), 35  # pixels and degrees
_UNMAPPED_EVERY = 6
_AGREEMENT_METRES, _LEAST_AGREEING = 0.25, 0.9
Outcome = tuple[NDArray[np.float64], str]  # (n, 2) places in metres, and the speed in words


def write_image(path: Path, image: NDArray[np.uint8], resolution: float) -> Path:
    height, width, bands = image.shape
    top = CORNER[1] + height * resolution
    transform = rasterio.transform.from_origin(CORNER[0], top, resolution, resolution)
    with rasterio.open(path, "w", "GTiff", width, height, bands, EPSG, transform, "uint8") as file:
        file.write(image.transpose(2, 0, 1))
    return path


def aligned(method: str, folder: Path) -> Outcome:
    town, copies = make_town(blocks=(6, 9), resolution=0.5), _COPIES[method]
    imagery = write_image(folder / "town.tif", np.tile(town.image, (copies, copies, 1)), 0.5)
    size, offsets = np.multiply(town.image.shape[1::-1], town.resolution), town.leaning_offsets()
    shapes = np.concatenate(
        [town.displaced(offsets + size * at) for at in np.ndindex(copies, copies)]
    )
    geopandas.GeoDataFrame(geometry=shapes, crs=EPSG).to_file(folder / "footprints.gpkg")
    for _ in ("cold", "warm"):
        started = time.perf_counter()
        align_to_file(folder / "footprints.gpkg", imagery, folder / "aligned.gpkg", method=method)
    speed = f"{len(shapes) / (time.perf_counter() - started):,.0f} buildings/s"
    return geopandas.read_file(folder / "aligned.gpkg")[["rp_dx_m", "rp_dy_m"]].to_numpy(), speed


def located(folder: Path) -> Outcome:
    """Clicks on the roofs in a turned cut-out of the town."""
    town = make_town(blocks=(2, 3))
    imagery = write_image(folder / "town.tif", town.image, town.resolution)
    middle = np.divide(town.image.shape[1::-1], 2)
    to_photo = cv2.getRotationMatrix2D(middle, _PHOTO_TURN, 1.5)
    to_photo[:, 2] += np.divide(_PHOTO_SIZE, 2) - middle
    photo = cv2.warpAffine(town.image, to_photo, _PHOTO_SIZE)
    cv2.imwrite(str(folder / "photo.png"), photo[..., ::-1])
    roofs = (
        shapely.get_coordinates(shapely.point_on_surface(town.roofs)) - CORNER
    ) / town.resolution
    clicks = (roofs * [1, -1] + [0, len(town.image)]) @ to_photo[:, :2].T + to_photo[:, 2]
    clicks = clicks[(abs(clicks / _PHOTO_SIZE - 0.5) < 0.4).all(axis=1)]

    def click(points: NDArray[np.float64]) -> geopandas.GeoDataFrame:
        output = folder / "located.gpkg"
        return locate_to_file(folder / "photo.png", points.tolist(), imagery, output, view="drone")

    click(clicks[:1])
    started, found = time.perf_counter(), click(clicks)
    speed = f"{1000 * (time.perf_counter() - started) / len(clicks):.0f} ms a warm click"
    best = found[found["rp_rank"] == 1].set_index("rp_click").centroid.get_coordinates()
    return best.reindex(range(1, len(clicks) + 1)).to_numpy(), speed


def proposed(folder: Path) -> Outcome:
    """The middle of the proposal nearest to each roof that is left unmapped."""
    town = make_town()
    imagery = write_image(folder / "town.tif", town.image, town.resolution)
    is_mapped = np.arange(len(town.roofs)) % _UNMAPPED_EVERY > 0
    footprints = geopandas.GeoDataFrame(geometry=town.roofs[is_mapped], crs=EPSG)
    for _ in ("cold", "warm"):
        started, found = time.perf_counter(), find_missing(footprints, imagery)
    speed = f"{time.perf_counter() - started:.1f} s"
    nearest = found.sindex.nearest(shapely.centroid(town.roofs[~is_mapped]), return_all=False)[1]
    return found.centroid.get_coordinates().to_numpy()[nearest], speed


def on_cpu(check: Callable[[Path], Outcome], folder: Path) -> Outcome:
    """In a new process, since this one has already chosen its device."""
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning) as process:
        return process.submit(check, folder).result()


def main() -> int:
    checks: dict[str, Callable[[Path], Outcome]] = {
        **{f"Align, {method}": partial(aligned, method) for method in _COPIES},
        "Missing roofs": proposed,
        "Locate, matching and SAM 2.1": located,
    }
    device, agreeing = best_device(), []
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # only new processes read it
    for name, check in checks.items():
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            (expected, cpu_speed), (found, speed) = on_cpu(check, Path(first)), check(Path(second))
        agreeing.append(np.mean(np.hypot(*(found - expected).T) < _AGREEMENT_METRES))
        print(f"{name}: {agreeing[-1]:.1%} agree within {_AGREEMENT_METRES} m")
        print(f"  CPU: {cpu_speed}; {device_name(device)}: {speed}")
    if device == CPU:
        print("No working CUDA device was found, so the CPU was compared with itself.")
    return int(device == CPU or min(agreeing) < _LEAST_AGREEING)


if __name__ == "__main__":
    sys.exit(main())
