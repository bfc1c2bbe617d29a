"""The fine level: settling the best peaks to a fraction of a pixel.

Moving an outline a little moves each of its points along its normal and nowhere else that
matters. So one profile across the outline scores every small shift, and every slight growth too,
which keeps a footprint that lies inside its eaves from being pulled into a corner.
"""

import functools
import math

import torch
from torch import Tensor

from .edge_maps import EdgeMaps, doubled
from .gaussians import moments
from .peaks import square_grid

_STEP = 0.5  # coarse pixels between profile samples, shifts and growths
_SHIFTS, _GROWTHS, _PROFILE = 3, 2, 6  # steps each way
_DIRECTIONS = 32
_SHARPNESS = 3.0  # per deviation of the coarse surface
_GROWTH_COST = 0.15  # log-likelihood per squared step


def refine(
    maps: EdgeMaps, offsets: Tensor, deviation: Tensor, points: Tensor, normals: Tensor
) -> tuple[Tensor, Tensor]:
    """Better means and covariances for (2, groups, peaks) offsets, all in coarse pixels.

    `points` and `normals` are (groups, n, 2); `deviation` is (groups, 1).
    """
    groups, count, _ = points.shape
    # To grid_sample's coordinates, which run from -1 to 1 across the map.
    scale = 2 * maps.pooling / points.new_tensor(maps.fine.shape[:0:-1])
    steps = _STEP * torch.arange(-_PROFILE, _PROFILE + 1, device=points.device)
    across = (points[:, None] + steps[:, None, None] * normals[:, None]) * scale - 1
    grid = (
        across.view(groups, 1, -1, 2) + (offsets.permute(1, 2, 0).contiguous() * scale)[:, :, None]
    )
    samples = torch.nn.functional.grid_sample(
        maps.fine[None], grid.view(1, groups, -1, 2), align_corners=False
    ).view(2, groups, -1, count)

    angles = torch.atan2(normals[..., 1], normals[..., 0])
    facing = (angles * _DIRECTIONS / (2 * math.pi)).round().long() % _DIRECTIONS
    cosine, sine = doubled(normals)[:, None].unbind(-1)
    members = points.new_zeros(groups, count, _DIRECTIONS).scatter_(2, facing[..., None], 1 / count)
    profiles = (samples[0] * cosine + samples[1] * sine) @ members

    shifts, readout, cost = _readout(points.device)
    heights = profiles.view(groups, offsets.shape[-1], -1) @ readout
    likelihood = (heights * (_SHARPNESS / deviation[..., None]) - cost).softmax(-1)
    centre, spread = moments(likelihood, shifts)
    return offsets + centre, spread


@functools.cache
def _readout(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Each pose's shift, the matrix that interpolates its height from profiles, and its cost."""
    growths = torch.arange(-_GROWTHS, _GROWTHS + 1, device=device).float()
    grid = square_grid(_SHIFTS, device).float()
    shifts, growths = grid.repeat(1, len(growths)), growths.repeat_interleave(grid.shape[1])
    angles = torch.arange(_DIRECTIONS, device=device) * 2 * math.pi / _DIRECTIONS
    outwards = torch.stack([angles.cos(), angles.sin()], 1) @ shifts + growths
    steps = torch.arange(-_PROFILE, _PROFILE + 1, device=device)
    readout = (1 - (outwards - steps[:, None, None]).abs()).clamp(min=0)
    return _STEP * shifts, readout.flatten(0, 1), _GROWTH_COST * growths**2
