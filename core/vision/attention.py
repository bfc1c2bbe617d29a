"""Attention for small pictures: what transformers computes, in less time."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional


def attend(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """All are (n, heads, tokens, channels), and so is the result."""
    if query.is_cpu and query.dtype is torch.bfloat16:  # the fused kernel takes twice as long
        return (query * query.shape[-1] ** -0.5 @ key.mT).softmax(dim=-1) @ value
    return functional.scaled_dot_product_attention(query, key, value)


def attend_for_transformers(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *_: object,
    **__: object,
) -> tuple[torch.Tensor, None]:
    """As its `AttentionInterface` wants it. DINOv2 and SAM 2 use no mask, and the usual scale."""
    return attend(query, key, value).transpose(1, 2).contiguous(), None


class HieraBlock(nn.Module):
    """Stands in for a block of SAM 2's encoder, with that block's weights.

    The original pads its cells to whole windows before projecting them, which triples the work on
    a picture of 256 px. A padded cell's projection is only the bias, so this one pads afterwards.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.original = original

    def forward(self, cells: torch.Tensor, **_: object) -> torch.Tensor:
        """(1, side, side, channels). The first block of a stage halves the side."""
        block = self.original
        normal = block.layer_norm1(cells)
        if block.dim != block.dim_out:
            cells = self._pooled(block.proj(normal))
        side = cells.shape[1]
        attended = self._attended(block.attn.qkv(normal))[:, :side, :side]
        cells = cells + block.attn.proj(attended.contiguous())  # or its weights are copied by row
        return cells + block.mlp(block.layer_norm2(cells))

    def _attended(self, projected: torch.Tensor) -> torch.Tensor:
        """From each cell's query, key and value. The result keeps the padding."""
        attention, side = self.original.attn, projected.shape[1]
        window = self.original.window_size or side
        count = -(-side // window)  # of windows to a side
        if count * window > side:
            padded = attention.qkv.bias.repeat(1, count * window, count * window, 1)
            padded[:, :side, :side] = projected
            projected = padded
        windows = projected.reshape(count, window, count, window, -1).transpose(1, 2).flatten(0, 1)
        query, key, value = windows.chunk(3, dim=-1)
        query = self._pooled(query)
        by_head = (
            part.flatten(1, 2).unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
            for part in (query, key, value)
        )
        attended = attend(*by_head).transpose(1, 2).unflatten(1, query.shape[1:3])
        grid = attended.unflatten(0, (count, count)).transpose(1, 2)
        return grid.reshape(1, count * query.shape[1], count * query.shape[2], -1)

    def _pooled(self, cells: torch.Tensor) -> torch.Tensor:
        if not (stride := self.original.query_stride):
            return cells
        return functional.max_pool2d(cells.movedim(-1, 1), stride).movedim(1, -1)
