"""What the speed of `paper` is compared with. It takes 8-bit RGB pixels and a ring in pixels."""

import cv2
import numpy as np
import torch
from torch.nn import functional

from roofpin.core.align.paper import LEVELS, edge_distance
from roofpin.core.api.align import PAPER_TILE

LAPLACIAN = torch.tensor([[[[-1.0, -1, -1], [-1, 8, -1], [-1, -1, -1]]]])


def moved_mask(mask, offset):
    """A (height, width) mask sampled bilinearly at each pixel minus an (x, y) offset."""
    height, width = mask.shape
    scale = torch.tensor([-2 / width, -2 / height], dtype=mask.dtype)
    theta = torch.cat([torch.eye(2, dtype=mask.dtype), (offset * scale)[:, None]], 1)
    grid = functional.affine_grid(theta[None], (1, 1, height, width), align_corners=False)
    return functional.grid_sample(mask[None, None], grid, align_corners=False)[0, 0]


def whole_tile_losses(moved, distance, colours):
    """The paper's edge and variance losses, over every pixel. `colours` is (3, height, width)."""
    rim = functional.conv2d(moved[None, None], LAPLACIAN.to(moved), padding=1)[0, 0].relu()
    means = (colours * moved).sum((1, 2), keepdim=True) / moved.sum()
    return (rim * distance).sum() / rim.sum(), ((colours - means) ** 2 * moved).sum() / moved.sum()


def published_self_alignment(rgb, ring):
    """Autograd on a whole tile, for one building and from one start, as the released program."""
    mask = torch.from_numpy(cv2.fillPoly(np.zeros(rgb.shape[:2], np.float32), [ring], 1))
    colours, share = (
        torch.from_numpy(rgb).permute(2, 0, 1) / 255,
        torch.zeros(2, requires_grad=True),
    )
    for level in LEVELS:
        distance = torch.from_numpy(edge_distance(rgb, level))
        distance /= distance.max()
        optimiser = torch.optim.Adam([share], lr=level.learning_rate)
        for _ in range(50):
            edge, variance = whole_tile_losses(
                moved_mask(mask, share * PAPER_TILE), distance, colours
            )
            optimiser.zero_grad()
            (
                edge + level.variance * variance + level.regularisation * share.square().sum()
            ).backward()
            optimiser.step()
    return share.detach() * PAPER_TILE
