"""Checkpoints in the authors' layout. Ours add a `roofpin` entry that describes the network."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ...api.errors import InputError
from ...api.locate import View
from ...learning.saving import save_tensors
from ...vision.weights import load_tensors
from .network import Config, TroGeo

_VERSION = 1
_PREFIX = "module."
_KIND = "a TROGeo checkpoint"


def read_checkpoint(path: str | Path) -> tuple[TroGeo, dict[str, Any]]:
    """The network, in float32 on the CPU, and the `roofpin` entry, which may be empty."""
    name = Path(path).name
    network, ours = network_from(load_tensors(path, _KIND), name)
    if not network.cross_attention.proj_out.weight.any():
        raise InputError(f"{name} has not been trained; choose a trained TROGeo checkpoint.")
    return network, ours


def network_from(saved: Any, name: str) -> tuple[TroGeo, dict[str, Any]]:
    try:
        ours = saved.get("roofpin", {})
        if ours.get("version", _VERSION) > _VERSION:
            raise InputError(f"{name} was written by a newer RoofPin; update the plugin.")
        weights = {key.removeprefix(_PREFIX): value for key, value in saved["state_dict"].items()}
        with torch.device("meta"):  # skips seconds of random initialisation
            network = TroGeo(Config(**ours.get("config", {})))
        network.load_state_dict(weights, strict=True, assign=True)
    except (AttributeError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{name} is not {_KIND}; choose one of the authors' or one that RoofPin trained."
        ) from error
    return network.float(), ours


def write_checkpoint(path: Path, network: TroGeo, view: View, **extras: Any) -> None:
    saved = {
        "state_dict": {_PREFIX + key: value for key, value in network.state_dict().items()},
        "roofpin": {
            "version": _VERSION,
            "config": asdict(network.config),
            "view": view.value,
            **extras,
        },
    }
    save_tensors(saved, path)
