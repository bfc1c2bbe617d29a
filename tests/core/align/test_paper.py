"""The windowed losses against the paper's own definitions, on a whole tile."""

import cv2
import numpy as np
import pytest
import torch

from roofpin.core.align.paper import MovingMasks, colour_moments
from roofpin.core.engine.job import Job
from support.baselines import moved_mask, whole_tile_losses

OFFSETS = [(0.3, 0.6), (-4.75, 2.2), (6.5, -7.9)]


@pytest.fixture(scope="module")
def tile():
    random = np.random.default_rng(0)
    rgb, distance = (cv2.GaussianBlur(random.random((80, 96, c)), (0, 0), 2) for c in (3, 1))
    mask = cv2.fillPoly(
        np.zeros((80, 96)), [np.array([(35, 30), (60, 34), (52, 41), (50, 52), (32, 48)])], 1
    )
    return torch.tensor(rgb * 255), torch.tensor(distance), torch.tensor(mask)


def windowed(tile, offset):
    rgb, distance, mask = tile
    window = np.array([28, 26]), mask.numpy()[26:57, 28:65].astype(np.uint8)
    masks = MovingMasks([window], colour_moments(rgb.float()), 10, Job(torch.device("cpu")))
    return masks.losses(offset[None, None], distance.float())


@pytest.mark.parametrize("offset", OFFSETS)
def test_losses_equal_those_over_the_whole_tile(tile, offset):
    rgb, distance, mask = tile
    moved = moved_mask(mask, torch.tensor(offset).double())
    expected = whole_tile_losses(moved, distance, rgb.permute(2, 0, 1) / 255)
    for found, wanted in zip(windowed(tile, torch.tensor(offset)), expected):
        assert found.item() == pytest.approx(wanted.item(), rel=1e-4)


@pytest.mark.parametrize("term", [0, 1], ids=["edge", "variance"])
@pytest.mark.parametrize("offset", OFFSETS)
def test_the_gradient_follows_equation_6(tile, offset, term):
    """The moved mask changes with the offset by minus the raw mask's gradient at p - v."""
    rgb, distance, mask = tile
    exact = torch.tensor(offset).double()
    moved = moved_mask(mask, exact).round(decimals=9).requires_grad_()
    loss = whole_tile_losses(moved, distance, rgb.permute(2, 0, 1) / 255)[term]
    (by_pixel,) = torch.autograd.grad(loss, moved)
    expected = []
    for step in torch.eye(2):
        whole = torch.where(step > 0, exact.floor(), exact)
        slope = moved_mask(mask, whole) - moved_mask(mask, whole + step)
        expected.append((by_pixel * -slope).sum().item())

    offset = torch.tensor(offset, requires_grad=True)
    (found,) = torch.autograd.grad(windowed(tile, offset)[term].sum(), offset)
    assert found.tolist() == pytest.approx(expected, rel=0.01, abs=1e-7)
