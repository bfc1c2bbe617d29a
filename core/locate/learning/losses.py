"""TROGeo's published loss. Each function gives one value for each example."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from ..trogeo.boxes import by_anchor

_POSITIVE_WEIGHT = 15.0
_MASK_WEIGHT = 2.0


def total_loss(
    outputs: tuple[Tensor, Tensor], boxes: Tensor, masks: Tensor, anchors: Tensor, stride: int
) -> Tensor:
    head, logits = outputs
    return box_loss(head, boxes, anchors, stride) + _MASK_WEIGHT * mask_loss(logits, masks, stride)


def box_loss(head: Tensor, boxes: Tensor, anchors: Tensor, stride: int) -> Tensor:
    """Cross-entropy for the true cell and anchor, plus the squared errors of the box there."""
    values, anchors = by_anchor(head), anchors.to(head.device)
    count, _, rows, columns, _ = values.shape
    sizes = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
    anchor = box_iou(_at_origin(sizes), _at_origin(anchors)).argmax(dim=1)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 / stride
    cells = torch.minimum(centres.long(), torch.tensor([columns - 1, rows - 1], device=head.device))
    x, y = cells.T
    chosen = values[torch.arange(count), anchor, y, x]
    predicted = torch.cat([chosen[:, :2].sigmoid(), chosen[:, 2:4]], dim=1)
    wanted = torch.cat([centres - cells, (sizes / anchors[anchor]).log()], dim=1)
    cross_entropy = values[..., 4].flatten(1).logsumexp(dim=1) - chosen[:, 4]
    return cross_entropy + (predicted - wanted).square().sum(dim=1)


def _at_origin(sizes: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(sizes), sizes], dim=1)


def mask_loss(logits: Tensor, masks: Tensor, stride: int) -> Tensor:
    """0.2 of a weighted cross-entropy and 0.8 of Dice, against the max-pooled mask."""
    logits, wanted = logits.float().flatten(1), functional.max_pool2d(masks, stride).flatten(1)
    cross_entropy = functional.binary_cross_entropy_with_logits(
        logits, wanted, pos_weight=logits.new_tensor(_POSITIVE_WEIGHT), reduction="none"
    )
    chances = logits.sigmoid()
    squares = (chances.square() + wanted.square()).sum(dim=1).clamp(min=1e-6)
    return 0.2 * cross_entropy.mean(dim=1) + 0.8 * (1 - 2 * (chances * wanted).sum(dim=1) / squares)
