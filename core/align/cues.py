"""How much like a roof each peak is."""

import math

import torch
from torch import Tensor

from .edge_maps import EdgeMaps, doubled
from .peaks import Peaks

# Log-likelihood ratio per unit of each cue, against there being no roof to find.
# tests/benchmarks/fit_align.py fits them.
WEIGHTS = {
    "constant": -0.29,
    "prominence": 1.02,
    "height": 8.39,
    "breadth": 0.49,
    "weakest_side": 4.16,
    "brighter_outside": -1.24,
    "redness": 0.32,
    "light_around": -1.85,
}
_REDNESS_UNIT = 7.0  # levels of Cr; the cue saturates at two of these
_OUTSIDE = 1.8  # pixels
_LONG_OUTLINE = 150.0  # metres
_SPARSER = 3


def measure_cues(
    maps: EdgeMaps, peaks: Peaks, points: Tensor, normals: Tensor, depth: Tensor
) -> dict[str, Tensor]:
    """Each cue of WEIGHTS as (groups, peaks).

    Args:
        points, normals: (groups, n, 2), spread evenly along the outlines, in coarse pixels.
        depth: (groups,), about how far it is from the outline to the middle of a roof.
    """
    width, channels = maps.traits.shape[1:]
    shifts = (peaks.pixel[1] * width + peaks.pixel[0]).int()

    def sample(table: Tensor, at: Tensor) -> Tensor:
        cells = at[..., 1].int() * width + at[..., 0].int()
        index = (cells[:, None] + shifts[..., None]).clamp_(0, len(table) - 1)
        return table.index_select(0, index.flatten()).view(*shifts.shape, -1)

    # One product gives the support of each of the four sides, and the mean brightening outwards.
    sides = _sides(normals)
    readers = points.new_zeros(*points.shape[:2], channels, 5)
    readers[:, :, :2, :4] = doubled(normals)[..., None] * sides[:, :, None]
    readers[:, :, 2:4, 4] = normals / points.shape[1]
    along_rim = sample(maps.traits.view(-1, channels), points) @ readers.flatten(1, 2)

    inside = (points - 0.5 * depth[:, None, None] * normals)[:, ::_SPARSER]
    outside = (points + _OUTSIDE * normals)[:, ::_SPARSER]
    redness = sample(maps.redness.flatten(), inside).float().mean(-1) / _REDNESS_UNIT
    light = sample(maps.lightness.flatten(), outside).float().add_(10).log_().mean(-1)
    real = peaks.height.isfinite()

    def unusual(values: Tensor) -> Tensor:
        return values - (values * real).sum(1, keepdim=True) / real.sum(1, keepdim=True).clamp(
            min=1
        )

    return {
        "constant": torch.ones_like(redness),
        "prominence": (peaks.height - peaks.floor) / peaks.deviation,
        "height": peaks.height,
        "breadth": peaks.breadth,
        "weakest_side": (along_rim[..., :4] + (sides.sum(1) == 0)[:, None]).amin(-1),
        "brighter_outside": along_rim[..., 4],
        "redness": unusual(redness).clamp(-2, 2),  # as against the green of plants
        "light_around": unusual(light).clamp(-1, 1),  # a roof has its shadow beside it
    }


def score(cues: dict[str, Tensor]) -> Tensor:
    """From the cues of WEIGHTS and each group's (groups, 1) `perimeter` in metres."""
    total = torch.stack([weight * cues[name] for name, weight in WEIGHTS.items()]).sum(0)
    total = torch.where(cues["height"].isfinite(), total, -torch.inf)
    # The cues are means along the outline. On a very long one, small differences are significant.
    best = total.amax(1, keepdim=True).clamp(min=-99)
    return best + (total - best) * (cues["perimeter"] / _LONG_OUTLINE).clamp(min=1).sqrt()


def _sides(normals: Tensor) -> Tensor:
    """(groups, n, 4) weights that average over the points facing each of a building's four ways."""
    angles = torch.atan2(normals[..., 1], normals[..., 0])
    bearing = torch.atan2((4 * angles).sin().sum(1), (4 * angles).cos().sum(1)) / 4
    side = ((angles - bearing[:, None]) / (math.pi / 2)).round().long() % 4
    members = torch.nn.functional.one_hot(side, 4).float()
    return members / members.sum(1, keepdim=True).clamp(min=1)
