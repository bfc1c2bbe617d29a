"""How much like a roof each peak is."""

import math

import torch
from torch import Tensor

from .edge_maps import doubled
from .peaks import Peaks

# Log-likelihood ratio per unit of each cue, against there being no roof to find.
# scripts/fit_align.py fits them.
WEIGHTS = {
    "constant": 0.07,
    "prominence": 0.74,
    "height": 12.5,
    "breadth": 0.31,
    "weakest_side": 4.1,
    "brighter_outside": -1.7,
    "redness": 0.5,
}
_REDNESS_UNIT = 7.0  # of Lab's a axis; the cue saturates at two of these
_INSIDE_EVERY = 4


def measure_cues(
    traits: Tensor, peaks: Peaks, points: Tensor, normals: Tensor, depth: Tensor
) -> dict[str, Tensor]:
    """Each cue of WEIGHTS as (groups, peaks).

    Args:
        traits: see `EdgeMaps`.
        points, normals: (groups, n, 2), spread evenly along the outlines, in coarse pixels.
        depth: (groups,), about how far it is from the outline to the middle of a roof.
    """
    width, channels = traits.shape[1:]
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
    along_rim = sample(traits.view(-1, channels), points) @ readers.flatten(1, 2)

    inside = (points - 0.5 * depth[:, None, None] * normals)[:, ::_INSIDE_EVERY]
    redness = sample(traits.view(-1, channels)[:, 4], inside).mean(-1)
    real = peaks.height.isfinite()
    usual = (redness * real).sum(1, keepdim=True) / real.sum(1, keepdim=True).clamp(min=1)
    return {
        "constant": torch.ones_like(redness),
        "prominence": (peaks.height - peaks.floor) / peaks.deviation,
        "height": peaks.height,
        "breadth": peaks.breadth,
        "weakest_side": along_rim[..., :4].amin(-1),
        "brighter_outside": along_rim[..., 4],
        "redness": ((redness - usual) / _REDNESS_UNIT).clamp(-2, 2),
    }


def score(cues: dict[str, Tensor]) -> Tensor:
    total = torch.stack([weight * cues[name] for name, weight in WEIGHTS.items()]).sum(0)
    return torch.where(cues["height"].isfinite(), total, -torch.inf)


def _sides(normals: Tensor) -> Tensor:
    """(groups, n, 4) weights that average over the points facing each of a building's four ways."""
    angles = torch.atan2(normals[..., 1], normals[..., 0])
    bearing = torch.atan2((4 * angles).sin().sum(1), (4 * angles).cos().sum(1)) / 4
    side = ((angles - bearing[:, None]) / (math.pi / 2)).round().long() % 4
    members = torch.nn.functional.one_hot(side, 4).float()
    return members / members.sum(1, keepdim=True).clamp(min=1)
