"""Pictures as the networks take them."""

import numpy as np
import torch
from numpy.typing import NDArray

_MEAN = torch.tensor([0.485, 0.456, 0.406])
_DEVIATION = torch.tensor([0.229, 0.224, 0.225])


def to_tensor(rgb: NDArray[np.uint8], device: torch.device) -> torch.Tensor:
    return normalised(torch.from_numpy(np.ascontiguousarray(rgb)).to(device))


def normalised(rgb: torch.Tensor) -> torch.Tensor:
    """(..., height, width, 3) uint8 to (..., 3, height, width), normalised as for ImageNet."""
    return ((rgb / 255 - _MEAN.to(rgb.device)) / _DEVIATION.to(rgb.device)).movedim(-1, -3)
