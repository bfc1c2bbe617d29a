"""The offset network and its file."""

import json
from pathlib import Path

import numpy as np
import safetensors.torch
import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn
from torchvision.ops import roi_align

from ...api.errors import InputError
from ...api.files import staged
from ...api.offsets import BACKBONES, ModelInfo
from ...tensors import normalised

FORMAT = 1
_KIND = "roofpin-offsets"
_CHANNELS, _STRIDE, _CELLS, _HIDDEN = 256, 4, 7, 256
_OUTPUT_METRES = 5.0  # keeps the last layer's outputs near 1


class OffsetNetwork(nn.Module):
    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.backbone = backbone
        deeplab = smp.DeepLabV3Plus(backbone, encoder_weights=None, decoder_channels=_CHANNELS)
        self.encoder, self.decoder = deeplab.encoder, deeplab.decoder
        self.head = nn.Sequential(
            nn.Linear(_CHANNELS * _CELLS**2 + 2, _HIDDEN),
            nn.ReLU(),
            nn.Dropout(0.2),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.ReLU(),
            nn.Dropout(0.2),
            nn.Linear(_HIDDEN, 2),
        )
        self.usual: Tensor  # the examples' mean offset, which the head adds to
        self.register_buffer("usual", torch.zeros(2))

    def forward(self, crops: Tensor, boxes: Tensor, centroids: Tensor) -> Tensor:
        """Offsets in metres east and north, as (n, 2).

        Args:
            crops: (crops, height, width, 3) uint8 RGB.
            boxes: (n, 5), each footprint's crop and its x0, y0, x1, y1 in pixels.
            centroids: (n, 2), from 0 to 1 within the box.
        """
        features = self.decoder(self.encoder(normalised(crops)))
        with torch.autocast(boxes.device.type, enabled=False):
            pooled = roi_align(features.float(), boxes, _CELLS, 1 / _STRIDE, 2, aligned=True)
            return self.usual + _OUTPUT_METRES * self.head(
                torch.cat([pooled.flatten(1), centroids], 1)
            )


def save(network: OffsetNetwork, info: ModelInfo, path: Path) -> None:
    metadata = {
        "kind": _KIND,
        "format_version": str(FORMAT),
        "backbone": network.backbone,
        "ground_resolution_m": str(info.resolution),
        "error_covariance_m2": json.dumps(info.spread.tolist()),
    }
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with staged(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, metadata))


def load(path: Path) -> tuple[OffsetNetwork, ModelInfo]:
    refusal = InputError(
        f"{path.name} is cut short, or is not an offset model; choose one from Train offsets."
    )
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise refusal from error
    if metadata.get("kind") != _KIND:
        raise refusal
    if int(metadata["format_version"]) > FORMAT or metadata["backbone"] not in BACKBONES:
        raise InputError(f"{path.name} was made by a newer RoofPin; update the plugin.")
    network = OffsetNetwork(metadata["backbone"])
    network.load_state_dict(safetensors.torch.load_file(path))
    spread = np.array(json.loads(metadata["error_covariance_m2"]))
    return network.eval(), ModelInfo(float(metadata["ground_resolution_m"]), spread)
