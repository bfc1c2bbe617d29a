"""The evidence of `auto`: whole surfaces at the coarse level, then the best peaks at the fine."""

import numpy as np
import torch
from torch import Tensor

from ..api.align import Evidence, Measure
from ..engine.job import Job
from .cues import measure_cues, score
from .edge_maps import edge_maps
from .peaks import find_peaks, peak_count
from .refine import refine
from .tile import Tile

REFINED_PEAKS = 3
_RIM_POINTS = 48
_GROUPS_AT_ONCE = {"cpu": 64, "cuda": 8192}
_BLANK = 2e-4  # a surface that varies less than this comes from imagery of one colour


@torch.inference_mode()
def measure(request: Measure, job: Job) -> Evidence:
    return measure_with_cues(request, job)[0]


def measure_with_cues(request: Measure, job: Job) -> tuple[Evidence, dict[str, Tensor]]:
    tile, max_shift = Tile.of(request), request.search.max_shift
    maps = edge_maps(tile.image, tile.pooling, job.device)
    radius = max_shift / tile.resolution
    peaks = find_peaks(maps.coarse, tile.edges, radius, peak_count(max_shift), job)

    def tensor(values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=job.device)

    rim, depths = tile.edges.even_points(_RIM_POINTS), tensor(tile.depths())
    points, normals = (tensor(part).view(-1, _RIM_POINTS, 2) for part in (rim.points, rim.normals))
    batches = []
    size = job.batch_size(_GROUPS_AT_ONCE[job.device.type])
    for start in range(0, len(points), size):
        job.check()
        rows = slice(start, start + size)
        some, outline = peaks.rows(rows), (points[rows], normals[rows])
        batches.append(measure_cues(maps, some, *outline, depths[rows]))
        if tile.pooling > 1 and REFINED_PEAKS:
            # `some` is a view, so this updates `peaks`.
            offsets, spreads = some.offset[..., :REFINED_PEAKS], some.spread[..., :REFINED_PEAKS]
            offsets[:], spreads[:] = refine(maps, offsets, some.deviation, *outline)
    cues = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
    cues["perimeter"] = tensor(tile.edges.sums(tile.edges.lengths) * tile.resolution)[:, None]
    seen = (peaks.deviation[:, 0] > _BLANK).cpu().numpy()
    return tile.evidence(peaks.offset, peaks.spread, score(cues), cues["weakest_side"], seen), cues
