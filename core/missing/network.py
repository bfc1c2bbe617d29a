"""A small network on frozen features, which tells where there are roofs without a footprint.

Its first half sees only the imagery, and gives the roof map. Its second also sees the footprints,
so it can tell a roof that touches a mapped one from an eave that a loose outline leaves out.
"""

import functools
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from ..api.missing import TRAITS

WEIGHTS_FILE = Path(__file__).with_name("weights.txt")
# The channels of its answer. A roof's middle is where it is furthest from its own edge.
ROOF, MIDDLE, UNMAPPED, UNMAPPED_MIDDLE = range(4)
CHANNELS = 96, 192, 768  # of the features' levels
MEANING = slice(384, None)  # the channels of the last that are DINOv2's
_WIDE, _NARROW = 32, 16
_DILATIONS = 2, 4, 1
_MAPPED_LOGIT = -6.0  # what a footprint adds, before anything is learnt
Weights = dict[str, NDArray[np.float32]]


class _Standardise(nn.Module):
    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        return (cells - self.mean.to(cells)).div_(self.deviation.to(cells))


class GapNetwork(nn.Module):
    """`trait_mean` and `trait_axes` take the coarsest level's features to a roof's traits."""

    trait_mean: torch.Tensor
    trait_axes: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.standardisers = nn.ModuleList(map(_Standardise, CHANNELS))
        widths = zip(CHANNELS, (_NARROW, _WIDE, _WIDE))
        self.projections = nn.ModuleList(nn.Linear(*width, bias=False) for width in widths)
        self.coarse, self.middle = _convolution(_WIDE, _WIDE), _convolution(_WIDE, _WIDE)
        self.narrow, self.fine = nn.Conv2d(_WIDE, _NARROW, 1), _convolution(_NARROW, _NARROW)
        self.roofs = _convolution(_NARROW, 2)
        self.from_imagery, self.from_map = nn.Conv2d(_NARROW, _NARROW, 1), _convolution(4, _NARROW)
        self.context = nn.ModuleList(_convolution(_NARROW, _NARROW, by) for by in _DILATIONS)
        self.gaps = nn.Conv2d(_NARROW, 2, 1)
        self.register_buffer("trait_mean", torch.zeros(CHANNELS[-1]))
        self.register_buffer("trait_axes", torch.zeros(CHANNELS[-1], TRAITS))

    @classmethod
    def of(cls, weights: Weights, device: torch.device) -> "GapNetwork":
        network = cls()
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network.to(device).eval()

    def weights(self) -> Weights:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def standardised(self, levels: list[torch.Tensor]) -> list[torch.Tensor]:
        return [standardise(level) for standardise, level in zip(self.standardisers, levels)]

    def forward(self, levels: list[torch.Tensor], mapped: torch.Tensor) -> torch.Tensor:
        """(n, 4, rows, columns) logits for the cells of the finest level.

        Args:
            levels: `standardised`, each (n, its rows, its columns, its channels).
            mapped: (n, 1, rows, columns), the share of each cell that footprints cover.
        """
        dtype = levels[0].dtype
        with torch.autocast(mapped.device.type, dtype, enabled=dtype is not torch.float32):
            fine, middle, coarse = (
                project(level).permute(0, 3, 1, 2)
                for project, level in zip(self.projections, levels)
            )
            x = coarse + self.coarse(coarse.relu())
            x = _doubled(x) + middle
            x = x + self.middle(x.relu())
            x = _doubled(self.narrow(x.relu())) + fine
            x = (x + self.fine(x.relu())).relu()
            roofs = self.roofs(x)

            chances = roofs.detach().sigmoid()
            maps = torch.cat([mapped, chances, chances[:, :1] * (1 - mapped)], dim=1)
            maps = maps.contiguous(memory_format=torch.channels_last)
            x = self.from_imagery(x) + self.from_map(2 * maps)
            for layer in self.context:
                x = x + layer(x.relu())
            gaps = roofs + self.gaps(x.relu()) + _MAPPED_LOGIT * mapped
        return torch.cat([roofs.float(), gaps.float()], dim=1)

    @torch.no_grad()
    def answer(self, levels: list[torch.Tensor], mapped: NDArray[np.float32]) -> torch.Tensor:
        """The (4, rows, columns) logits of one window."""
        covered = torch.from_numpy(mapped).to(levels[0].device)
        return self([level[None] for level in levels], covered[None, None])[0]


def _convolution(inputs: int, outputs: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)


def _doubled(cells: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(cells, scale_factor=2, mode="bilinear")


@functools.cache
def shipped_weights() -> Weights:
    """The file has a line of numbers for each of the network's tensors, in their order."""
    lines = [line for line in WEIGHTS_FILE.read_text().splitlines() if not line.startswith("#")]
    return {
        name: np.array(line.split(), np.float32).reshape(array.shape)
        for (name, array), line in zip(GapNetwork().weights().items(), lines, strict=True)
    }
