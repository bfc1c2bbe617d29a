"""The sizes of network that can be trained, their schedules, and the weights they start from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torchvision.models import Swin_S_Weights

from ...api.errors import InputError, RoofPinError
from ...api.locate_learning import TrainLocator
from ...engine.job import Job
from ...vision.weights import load_tensors
from ..trogeo.checkpoint import network_from
from ..trogeo.network import Config, TroGeo

_SPOTLIGHT_SLOPE = 26.0
_IMAGENET = Swin_S_Weights.IMAGENET1K_V1


@dataclass(frozen=True)
class Recipe:
    """The rate falls tenfold every `decay_epochs`. An epoch shows each example `repeats` times."""

    config: Config
    epochs: int
    batch: int
    rate: float
    decay_epochs: int
    repeats: int = 1


RECIPES = {
    "published": Recipe(Config(), epochs=25, batch=8, rate=1e-4, decay_epochs=10),
    # Trains from scratch in minutes on a CPU, to try the whole path. It sees 56 m at a time.
    "reduced": Recipe(
        Config(width=32, depths=(1, 1), heads=2, tile=56, photo=28, drop_path=0, resolution=1),
        epochs=10,
        batch=32,
        rate=2e-3,
        decay_epochs=8,
        repeats=4,
    ),
}


def recipe_for(request: TrainLocator) -> Recipe:
    usual = RECIPES[request.size]
    return replace(usual, epochs=request.epochs or usual.epochs, batch=request.batch or usual.batch)


def starting_network(config: Config, start: str, job: Job) -> TroGeo:
    """`start` is a checkpoint or Swin-S's file. The published size never starts from nothing."""
    if start:
        saved = load_tensors(start, "a TROGeo checkpoint or Swin-S")
    elif config == Config():
        saved = _download_imagenet(job)
    else:
        return _with_spotlight(TroGeo(config))
    if not isinstance(saved, dict) or "features.0.0.weight" not in saved:
        return network_from(saved, Path(start).name)[0]
    network = TroGeo(config)
    features = {
        f"model.{key}": value for key, value in saved.items() if key.startswith("features.")
    }
    try:
        network.query_model.load_state_dict(features)
    except RuntimeError as error:
        raise InputError(
            f"{Path(start).name} does not fit this network; Swin-S fits the size 'published'."
        ) from error
    return network


@torch.no_grad()
def _with_spotlight(network: TroGeo) -> TroGeo:
    """Start the click's two convolutions as a spotlight on the photo around the click.

    The click map is so smooth that a network with no pretraining takes very long to notice it.
    """
    first, first_bias, second, second_bias = network.combine_clickptns_conv.parameters()
    torch.nn.init.dirac_(first)
    torch.nn.init.dirac_(second)
    first[:, 3, 1, 1] = _SPOTLIGHT_SLOPE
    first_bias.fill_(3 - _SPOTLIGHT_SLOPE)  # normalised colours are above -3
    second_bias.fill_(-2)
    return network


def _download_imagenet(job: Job) -> Any:
    job.progress(0, f"Getting Swin-S's ImageNet weights ({_IMAGENET.meta['_file_size']:.0f} MB)")
    try:
        return torch.hub.load_state_dict_from_url(
            _IMAGENET.url, map_location="cpu", progress=False, check_hash=True, weights_only=True
        )
    except (OSError, RuntimeError) as error:
        raise RoofPinError(
            f"Swin-S's ImageNet weights could not be downloaded; fetch {_IMAGENET.url} elsewhere "
            "and give it as the weights to start from."
        ) from error
