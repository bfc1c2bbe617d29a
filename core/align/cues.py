"""How much like a roof each peak is."""

import math

import numpy as np
import torch
from torch import Tensor

from ..engine.job import Job
from .edge_maps import FULL_STRENGTH, doubled
from .outlines import Edges
from .peaks import Peaks

# Log-likelihood ratio per unit of each cue, against there being no roof to find.
# They were chosen for the best IoU; tests/benchmarks/bench_align_ablation.py shows what each earns.
WEIGHTS = {
    "constant": -0.45,
    "prominence": 1.3,
    "height": 10.0,
    "breadth": 1.0,
    "weakest_side": 2.0,
    "edges_inside": -2.0,
    "light_inside": 1.5,
    "light_around": -2.5,
    "green_inside": -1.0,
    "green_around": 0.5,
}
LEAST_ON_IMAGERY = 0.3  # share of an outline
_RIM_POINTS = 48
_SPARSER = 2  # inside and around the outline, every so many of those points will do
_AROUND, _DEEPEST = 1.2, 4.0  # metres outside and inside the outline
_BLACK = 10  # grey levels added before taking a logarithm
_GREEN_UNIT = 15.0  # levels; the cue saturates at one of these
_GROUPS_AT_ONCE = {"cpu": 256, "cuda": 8192}
_SUPPORTED = 0.25  # edge strength at which a stretch of outline counts as lying along an edge
_STRETCHES = 12


def measure_cues(
    traits: Tensor, peaks: Peaks, edges: Edges, pixel: float, job: Job
) -> tuple[Tensor, Tensor]:
    """The (groups, peaks, cues) values for WEIGHTS, and each peak's (groups, peaks) fit.

    `traits` is as in `EdgeMaps`, with pixels of `pixel` metres.
    """
    rim = edges.even_points(_RIM_POINTS)
    depths = np.clip(edges.areas() / edges.sums(edges.lengths), 0, _DEEPEST / pixel)
    points, normals, depth, bearing = (
        torch.as_tensor(values, dtype=torch.float32, device=traits.device)
        for values in (rim.points, rim.normals, depths, edges.bearings())
    )
    points, normals = points.view(-1, _RIM_POINTS, 2), normals.view(-1, _RIM_POINTS, 2)
    batches, size = [], job.batch_size(_GROUPS_AT_ONCE[traits.device.type])
    for start in range(0, len(points), size):
        job.check()
        rows = slice(start, start + size)
        offset, on, out = peaks.offset[:, rows], points[rows], normals[rows]
        inside = (on - depth[rows, None, None] * out)[:, ::_SPARSER]
        around = (on + _AROUND / pixel * out)[:, ::_SPARSER]
        sampled = [_sample(traits, at, offset) for at in (on, inside, around)]
        batches.append(_read(sampled, out, bearing[rows]))
    cues = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}

    real = peaks.prominence.isfinite() & (cues["on_imagery"] >= LEAST_ON_IMAGERY)
    # What lies inside and around counts against what does at the group's other peaks.
    for name in ("edges_inside", "light_inside", "light_around", "green_inside", "green_around"):
        usual = cues[name].where(real, torch.nan).nanmean(1, keepdim=True)
        cues[name] = (cues[name] - usual).nan_to_num_(0).clamp_(-1, 1)
    cues |= {
        "constant": torch.ones_like(peaks.height),
        "prominence": peaks.prominence.where(real, -torch.inf),
        "height": peaks.height,
        "breadth": peaks.breadth + 2 * math.log(pixel),
    }
    return torch.stack([cues[name] for name in WEIGHTS], -1), cues["fit"]


def _sample(traits: Tensor, points: Tensor, offsets: Tensor) -> Tensor:
    """(groups, peaks, n, 4) bytes at (groups, n, 2) points moved by (2, groups, peaks) offsets."""
    x, y = ((points[:, None, :, axis] + offsets[axis, ..., None]).int() for axis in (0, 1))
    words = traits.view(torch.int32).flatten()
    cells = x.add_(y, alpha=traits.shape[1]).clamp_(0, len(words) - 1)
    return words.index_select(0, cells.flatten()).view(torch.uint8).view(*cells.shape, 4)


def _read(sampled: list[Tensor], normals: Tensor, bearing: Tensor) -> dict[str, Tensor]:
    """From samples on, inside and around outlines with (groups, n, 2) normals."""
    on, inside, around = sampled
    across = doubled(normals)[:, None] / FULL_STRENGTH
    strength = _strength(on, across)
    sides = _sides(normals, bearing)
    stretches = strength.unflatten(-1, (_STRETCHES, -1)).mean(-1)
    cues = {
        "weakest_side": (strength @ sides + (sides.sum(1) == 0)[:, None]).amin(-1),
        "fit": (stretches / _SUPPORTED).clamp_(0, 1).mean(-1),
        "edges_inside": _strength(inside, across[:, :, ::_SPARSER]).mean(-1),
    }
    for place, samples in (("inside", inside), ("around", around)):
        lightness, greenness = samples[..., 2].float(), samples[..., 3].float()
        seen = lightness.sign()
        count = seen.sum(-1)
        cues[f"light_{place}"] = lightness.add_(_BLACK).log_().mul_(seen).sum(-1) / count
        cues[f"green_{place}"] = greenness.mul_(seen).sum(-1) / (_GREEN_UNIT * count)
        if place == "inside":
            cues["on_imagery"] = count / seen.shape[-1]
    return cues


def _strength(samples: Tensor, across: Tensor) -> Tensor:
    edges = samples.view(torch.int8)
    return (edges[..., 0].float() * across[..., 0]).addcmul_(edges[..., 1].float(), across[..., 1])


def _sides(normals: Tensor, bearing: Tensor) -> Tensor:
    """(groups, n, 4) weights that average over the points facing each of a building's four ways."""
    angles = torch.atan2(normals[..., 1], normals[..., 0])
    side = ((angles - bearing[:, None]) / (math.pi / 2)).round().long() % 4
    members = torch.nn.functional.one_hot(side, 4).float()
    return members / members.sum(1, keepdim=True).clamp(min=1)


def score(cues: Tensor) -> Tensor:
    """(...) log-likelihood ratios from (..., cues); -inf for a missing peak."""
    return (cues * cues.new_tensor(list(WEIGHTS.values()))).sum(-1)
