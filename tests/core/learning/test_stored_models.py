"""Files as version 0.1.0 wrote them, against what that version answered with them.

The weights follow from their names, so a tensor that is renamed or reshaped changes the answers.
"""

import zlib

import numpy as np
import pytest
import safetensors.torch
import torch

from roofpin.core.align.regression.network import OffsetNetwork, load
from roofpin.core.locate.trogeo.boxes import best_boxes
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint
from roofpin.core.locate.trogeo.network import Config, TroGeo


def noise(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    return torch.tensor(values, dtype=torch.float32)


def weights_for(network):
    def weights(name, shape):
        if len(shape) > 1:
            return 2 * noise(name, shape) / shape[1:].numel() ** 0.5
        return noise(name, shape) / 10 + name.endswith(("weight", "running_var"))

    return {
        name: weights(name, tensor.shape) if tensor.is_floating_point() else tensor
        for name, tensor in network.state_dict().items()
    }


@torch.no_grad()
def test_an_offset_model_of_format_1(tmp_path):
    metadata = {
        "kind": "roofpin-offsets",
        "format_version": "1",
        "backbone": "resnet18",
        "ground_resolution_m": "0.3",
        "error_covariance_m2": "[2.0, 0.5, 1.0]",
    }
    safetensors.torch.save_file(weights_for(OffsetNetwork("resnet18")), tmp_path / "m", metadata)
    network, info = load(tmp_path / "m")
    assert (info.resolution, info.spread.tolist()) == (0.3, [2, 0.5, 1])
    crop = (127 * (1 + noise("crop", (1, 64, 64, 3)))).byte()
    offsets = network(crop, torch.tensor([[0.0, 8, 8, 30, 24]]), torch.full((1, 2), 0.5))
    assert offsets[0].tolist() == pytest.approx([4.016, 0.630], abs=1e-3)


@torch.no_grad()
def test_a_trained_locator_of_format_1(tmp_path):
    config = {"width": 32, "depths": (1, 1), "heads": 2, "tile": 56, "photo": 28}
    config |= {"drop_path": 0, "resolution": 1}
    weights = weights_for(TroGeo(Config(**config)))
    saved = {
        "state_dict": {f"module.{name}": tensor for name, tensor in weights.items()},
        "roofpin": {"version": 1, "config": config, "view": "drone", "epoch": 3},
    }
    torch.save(saved, tmp_path / "m")
    network, notes = read_checkpoint(tmp_path / "m")
    assert notes["view"] == "drone"
    photo, overhead = noise("photo", (1, 3, 28, 28)), noise("overhead", (1, 3, 56, 56))
    head, _ = network.eval()(photo, torch.tensor([[9.0, 20]]), overhead)
    box = best_boxes(head, network.config.anchors, network.config.stride)
    assert box[0].tolist() == pytest.approx([28.052, 38.907, 47.456, 42.895], abs=1e-2)
