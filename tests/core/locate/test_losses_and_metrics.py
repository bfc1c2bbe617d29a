"""Against values worked out by hand."""

from math import exp, log

import numpy as np
import pytest
import torch

from roofpin.core.locate.learning.losses import box_loss, mask_loss, total_loss
from roofpin.core.locate.learning.metrics import best_square, box_mask, measure, upper_bounds
from roofpin.core.locate.trogeo.boxes import best_boxes
from roofpin.core.locate.trogeo.network import Config

ANCHORS = Config().anchors
# 100 by 200 pixels about (164, 300): anchor 6 (96 by 215), column 10.25 and row 18.75.
BOX = torch.tensor([[114.0, 200, 214, 400]])
BLANK_BOX_LOSS = log(9 * 64 * 64) + 2 * 0.25**2 + log(100 / 96) ** 2 + log(200 / 215) ** 2


def test_the_box_loss_of_a_head_that_knows_nothing():
    loss = box_loss(torch.zeros(1, 45, 64, 64), BOX, ANCHORS, 16)
    assert loss.item() == pytest.approx(BLANK_BOX_LOSS)


def test_a_head_that_decodes_to_the_true_box_has_only_its_cross_entropy():
    head = torch.zeros(1, 45, 64, 64)
    head[0, 30:35, 18, 10] = torch.tensor([log(1 / 3), log(3), log(100 / 96), log(200 / 215), 9])
    assert best_boxes(head, ANCHORS, 16).numpy() == pytest.approx(BOX.numpy(), abs=1e-3)
    expected = -log(exp(9) / (exp(9) + 9 * 64 * 64 - 1))
    assert box_loss(head, BOX, ANCHORS, 16).item() == pytest.approx(expected, rel=1e-4)


def test_the_mask_loss_pools_the_mask_and_weighs_its_positives():
    mask = torch.zeros(1, 32, 32)
    mask[0, 3, 20] = 1  # one pixel marks the whole top-right cell
    logits = torch.tensor([[[0, log(3)], [0, 0]]])  # chances 0.5, 0.75, 0.5 and 0.5
    cross_entropy = (3 * log(2) - 15 * log(0.75)) / 4
    dice = 1 - 2 * 0.75 / (3 * 0.25 + 0.75**2 + 1)
    expected = 0.2 * cross_entropy + 0.8 * dice
    assert mask_loss(logits, mask, 16).item() == pytest.approx(expected)
    total = total_loss((torch.zeros(1, 45, 64, 64), logits), BOX, mask, ANCHORS, 16)
    assert total.item() == pytest.approx(BLANK_BOX_LOSS + 2 * expected)


def test_metrics_of_two_boxes():
    true_box = np.array([0, 0, 20, 10])
    true, predicted = (box_mask(box, (64, 64)) for box in (true_box, np.array([8, 0, 18, 18])))
    # 200 and 180 pixels share 100; the centroids are (10, 5) and (13, 9); a pixel is 0.5 m.
    assert measure(predicted, true, true_box) == pytest.approx(
        {"Acc@0.25": 1, "Acc@0.5": 0, "mIoU": 100 / 280, "mDice": 200 / 380, "AAE": 5, "ME": 2.5}
    )
    assert measure(np.zeros_like(true), true, true_box)["mIoU"] == 0


def test_retrieval_takes_the_most_overlap_and_then_the_nearest_square():
    true = box_mask(np.array([100, 70, 120, 90]), (1024, 1024))
    assert best_square(true, 64, 64).tolist() == [64, 64, 128, 128]
    assert best_square(true, 128, 64).tolist() == [64, 0, 192, 128]  # four squares hold it all


def test_upper_bounds_of_an_l_shape():
    box = np.array([64, 64, 128, 128])
    true = box_mask(box, (1024, 1024)) & ~box_mask(np.array([96, 64, 128, 96]), (1024, 1024))
    bounds = upper_bounds(true, box)
    assert bounds["Detection, at best"]["mIoU"] == 0.75
    assert bounds["Detection, at best"]["AAE"] == 32 * 32 / 4
    assert bounds["Retrieval, at best (w=128, s=64)"]["mIoU"] == 0.75 / 4
    assert len(bounds) == 7
