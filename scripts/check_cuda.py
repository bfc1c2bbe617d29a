"""Run the engine on the GPU and on the CPU, check that they agree, and time both.

Run by `make check-cuda`. It needs only the packages of requirements-engine.txt.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import shapely
import torch

from ..core.align import service as align
from ..core.align.outlines import centres
from ..core.api import locate as api
from ..core.api.align import Evidence, Guide, Measure, Search, Shapes, Solve
from ..core.api.imagery import Patch
from ..core.engine.device import CPU, best_device, device_name
from ..core.engine.job import Job
from ..core.locate import service as locate
from ..core.locate.windows import as_patch, window_of
from .town import CORNER, Town, make_town

_TILES, _THREADS = 24, 8
_METRES = np.eye(2)


def patch_of(town: Town) -> Patch:
    top_left = CORNER[0], CORNER[1] + len(town.image) * town.resolution
    pixels = cv2.cvtColor(town.image, cv2.COLOR_RGB2BGRA)
    return Patch(pixels, top_left, (town.resolution, -town.resolution), (0, 0), _METRES)


def aligned(method: str, tiles: int, job: Job) -> tuple[np.ndarray, str]:
    """One town, repeated as the tiles of a layer."""
    town = make_town(blocks=(6, 9) if method == "auto" else (2, 2), resolution=0.5)
    search, count = Search(method, 15, town.resolution), town.rows.max() + 1
    footprints = town.displaced(town.leaning_offsets())
    shapes = Shapes.of(shapely.to_wkb(footprints).tolist())
    measure = Measure(patch_of(town), shapes, town.rows, search, Guide.absent(count))
    align.measure(measure, job)

    places = np.column_stack([2000 * np.arange(tiles), np.zeros(tiles)])
    copies = np.concatenate([town.displaced(town.leaning_offsets() + place) for place in places])
    groups = np.concatenate([town.rows + tile * count for tile in range(tiles)])
    positions = np.pad(centres(copies)[np.unique(groups, return_index=True)[1]], ((0, 0), (0, 1)))
    layer, total = Shapes.of(shapely.to_wkb(copies).tolist()), tiles * count
    started = time.perf_counter()
    with ThreadPoolExecutor(min(_THREADS, torch.get_num_threads())) as threads:
        evidence = Evidence.concatenate(
            list(threads.map(align.measure, [measure] * tiles, [job] * tiles))
        )
    unknown, to_ground = Guide.absent(total), np.tile(_METRES, (total, 1, 1))
    request = Solve(
        layer, groups, to_ground, positions, evidence, unknown.mean, unknown, search, 0.5, 15
    )
    offsets = align.solve(request, job).offsets
    return offsets, f"{len(copies) / (time.perf_counter() - started):,.0f} buildings/s"


def located(job: Job) -> tuple[np.ndarray, str]:
    """Clicks on the roofs in a turned cut-out of the town."""
    town = make_town(blocks=(2, 3))
    patch = as_patch(town.image, town.resolution)
    middle = np.array(town.image.shape[1::-1]) / 2
    turn = cv2.getRotationMatrix2D(middle.tolist(), 35, 1.2)
    turn[:, 2] += 256 - middle
    roofs = (centres(town.roofs) - patch_of(town).origin) / patch_of(town).step
    clicks = [c for c in roofs @ turn[:, :2].T + turn[:, 2] if abs(c - 256).max() < 200]
    with tempfile.TemporaryDirectory() as folder:
        photo, models = str(Path(folder) / "photo.png"), api.Models()
        cv2.imwrite(photo, cv2.warpAffine(town.image, turn, (512, 512))[..., ::-1])
        area = (0, -2 * middle[1], 2 * middle[0], 0)
        search = api.PhotoSearch(photo, api.View.DRONE, api.Camera(), None, patch, area, models)
        key = locate.prepare(api.Prepare(search), job)
        points, times = [], []
        for click in clicks:
            started = time.perf_counter()
            found = locate.click(api.Click(key, tuple(click), 1), job)
            leads = found.ranked if found else ()
            patches = tuple(window_of(patch, lead.window) for lead in leads)
            outlines = locate.outline(api.DrawOutlines(leads, patches, models, 1), job)
            times.append(time.perf_counter() - started)
            points.append(shapely.from_wkb(outlines[0].wkb).centroid.coords[0])
    return np.array(points) * town.resolution, f"{1000 * np.median(times):.0f} ms a warm click"


def main() -> int:
    checks: dict[str, Callable[[Job], tuple[np.ndarray, str]]] = {
        "Align, auto": lambda job: aligned("auto", _TILES, job),
        "Align, paper": lambda job: aligned("paper", 1, job),
        "Align, correlation": lambda job: aligned("correlation", 1, job),
        "Locate, matching and SAM 2.1": located,
    }
    device, agreed = best_device(), []
    for name, check in checks.items():
        (expected, cpu_speed), (found, speed) = check(Job(CPU)), check(Job(device))
        agreed.append(np.mean(np.hypot(*(found - expected).T) < 0.25))
        print(f"{name}: {agreed[-1]:.1%} agree within 0.25 m")
        print(f"  CPU: {cpu_speed}; {device_name(device)}: {speed}")
    if device == CPU:
        print("No working CUDA device was found, so the CPU was compared with itself.")
    return int(device == CPU or min(agreed) < 0.9)


if __name__ == "__main__":
    sys.exit(main())
