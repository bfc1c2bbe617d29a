"""The box head's 45 channels: nine anchors, each with x, y, width, height and a score."""

import torch
from torch import Tensor
from torchvision.ops import box_convert

ANCHORS = (
    (550, 573),
    (395, 342),
    (246, 280),
    (198, 179),
    (194, 82),
    (129, 129),
    (96, 215),
    (78, 84),
    (37, 41),
)


def by_anchor(head: Tensor) -> Tensor:
    """(n, 45, rows, columns) to (n, anchor, rows, columns, 5), in float32."""
    return head.float().unflatten(1, (len(ANCHORS), 5)).movedim(2, -1)


def decode(head: Tensor, anchors: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """(n, anchor, rows, columns, 4) boxes as x0, y0, x1, y1 in pixels, and their score logits."""
    values = by_anchor(head)
    rows, columns = (torch.arange(count, device=head.device) for count in head.shape[2:])
    cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
    centres = stride * (cells + values[..., :2].sigmoid())
    sizes = anchors.to(head.device)[:, None, None] * values[..., 2:4].clamp(max=10).exp()
    return box_convert(torch.cat([centres, sizes], dim=-1), "cxcywh", "xyxy"), values[..., 4]


def best_boxes(head: Tensor, anchors: Tensor, stride: int) -> Tensor:
    """The (n, 4) box with the highest score."""
    boxes, scores = decode(head, anchors, stride)
    return boxes.flatten(1, 3)[torch.arange(len(head)), scores.flatten(1).argmax(dim=1)]
