"""The network. Attribute names are those of the published checkpoints, misspellings included."""

from collections import OrderedDict
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import SwinTransformer

from ...api.locate import TROGEO_RESOLUTION, View
from .boxes import ANCHORS

_PUBLISHED_TILE = 1024


@dataclass(frozen=True)
class Config:
    """The defaults are the published network. `tile` and `photo` are sides in pixels,
    and `resolution` is the tile's in metres."""

    width: int = 96
    depths: tuple[int, ...] = (2, 2, 18, 2)
    heads: int = 12
    tile: int = _PUBLISHED_TILE
    photo: int = 256
    drop_path: float = 0.3
    resolution: float = TROGEO_RESOLUTION

    @property
    def channels(self) -> int:
        return self.width * 2 ** (len(self.depths) - 1)

    @property
    def stride(self) -> int:
        """Overhead pixels to a cell of the two heads."""
        return 2 ** len(self.depths)

    @property
    def anchors(self) -> Tensor:
        return torch.tensor(ANCHORS) * self.tile / _PUBLISHED_TILE

    def photo_size(self, view: View) -> tuple[int, int]:
        """Width and height."""
        return self.photo * (2 if view is View.GROUND else 1), self.photo


class Attention(nn.Module):
    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_q = nn.Linear(channels, channels, bias=False)
        self.to_k = nn.Linear(channels, channels, bias=False)
        self.to_v = nn.Linear(channels, channels, bias=False)
        self.to_out = nn.Sequential(nn.Linear(channels, channels))

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        query, key, value = (
            projected.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for projected in (self.to_q(tokens), self.to_k(context), self.to_v(context))
        )
        mixed = functional.scaled_dot_product_attention(query, key, value)
        return self.to_out(mixed.transpose(1, 2).flatten(2))


class Geglu(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.proj = nn.Linear(channels, 2 * hidden)

    def forward(self, tokens: Tensor) -> Tensor:
        value, gate = self.proj(tokens).chunk(2, dim=-1)
        return value * functional.gelu(gate)


class Block(nn.Module):
    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.attn1, self.attn2 = Attention(channels, heads), Attention(channels, heads)
        hidden = 4 * channels
        steps = nn.Sequential(Geglu(channels, hidden), nn.Identity(), nn.Linear(hidden, channels))
        self.ff = nn.Sequential(OrderedDict(net=steps))
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(channels) for _ in range(3))

    def look_around(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        return tokens + self.attn1(normed, normed)

    def look_at(self, tokens: Tensor, photo: Tensor) -> Tensor:
        tokens = tokens + self.attn2(self.norm2(tokens), photo)
        return tokens + self.ff(self.norm3(tokens))


class CrossViewPerception(nn.Module):
    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, channels, eps=1e-6)
        self.proj_in = nn.Conv2d(channels, channels, 1)
        self.transformer_blocks = nn.ModuleList([Block(channels, heads)])
        self.proj_out = nn.Conv2d(channels, channels, 1)
        for parameter in self.proj_out.parameters():
            nn.init.zeros_(parameter)

    @property
    def block(self) -> Block:
        (block,) = self.transformer_blocks
        return block  # type: ignore[return-value]

    def before_photo(self, features: Tensor) -> Tensor:
        return self.block.look_around(self.proj_in(self.norm(features)).flatten(2).mT)

    def forward(self, features: Tensor, tokens: Tensor, photo: Tensor) -> Tensor:
        informed = self.block.look_at(tokens, photo).mT.unflatten(2, features.shape[2:])
        return features + self.proj_out(informed)


def _head(channels: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.ConvTranspose2d(channels, channels // 2, 4, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(channels // 2, outputs, 1),
    )


class TroGeo(nn.Module):
    """Pictures are (n, 3, height, width), normalised as for ImageNet; clicks are (n, 2) pixels."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        stages = range(len(config.depths))
        swin = SwinTransformer(
            patch_size=[4, 4],
            embed_dim=config.width,
            depths=list(config.depths),
            num_heads=[max(1, config.width // 32) * 2**stage for stage in stages],
            window_size=[7, 7],
            stochastic_depth_prob=config.drop_path,
        )
        self.query_model = self.reference_model = nn.Sequential(
            OrderedDict(model=nn.Sequential(OrderedDict(features=swin.features)))
        )
        self.combine_clickptns_conv = nn.Sequential(
            nn.Conv2d(4, 3, 3, padding=1), nn.ReLU(), nn.Conv2d(3, 3, 3, padding=1)
        )
        self.cross_attention = CrossViewPerception(config.channels, config.heads)
        self.fcn_out = _head(config.channels, 5 * len(ANCHORS))
        self.coodrs_out = _head(config.channels, 1)

    def encode_overhead(self, overhead: Tensor) -> tuple[Tensor, Tensor]:
        """All that depends on neither the photo nor the click."""
        features = self.reference_model(overhead).permute(0, 3, 1, 2)
        return features, self.cross_attention.before_photo(features)

    def encode_photo(self, photo: Tensor, click: Tensor) -> Tensor:
        marked = torch.cat([photo, click_map(click, *photo.shape[2:]).to(photo.dtype)], dim=1)
        return self.query_model(self.combine_clickptns_conv(marked)).flatten(1, 2)

    def fuse(self, overhead: tuple[Tensor, Tensor], photo: Tensor) -> Tensor:
        """What both heads read."""
        return self.cross_attention(*overhead, photo)

    def forward(self, photo: Tensor, click: Tensor, overhead: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 45, rows, columns) boxes and (n, rows, columns) mask logits."""
        fused = self.fuse(self.encode_overhead(overhead), self.encode_photo(photo, click))
        return self.fcn_out(fused), self.coodrs_out(fused)[:, 0]


def click_map(click: Tensor, height: int, width: int) -> Tensor:
    across = torch.arange(width, device=click.device) - click[:, 0, None, None]
    down = torch.arange(height, device=click.device)[:, None] - click[:, 1, None, None]
    diagonal = (height**2 + width**2) ** 0.5
    return (1 - torch.hypot(across, down) / diagonal).square()[:, None]
