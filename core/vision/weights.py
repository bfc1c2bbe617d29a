"""Getting model weights from the hub or from a file, without running anything in them."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..api.errors import InputError
from ..api.models import HubModel
from ..engine.device import fast_dtype
from ..engine.job import Job
from ..hub import contents, download
from .attention import attend_for_transformers

_ATTENTION = "roofpin"
_loading = threading.Lock()  # transformers changes torch's defaults while it builds a model


def load_pretrained(architecture: str, model: HubModel, chosen: str, job: Job) -> Any:
    """The transformers class `architecture` with `model`'s weights, or those in `chosen`."""
    if not chosen and not model.is_present():
        download(model, job, ", or choose a folder that holds them under Models in the Locate dock")
    job.progress(0, f"Loading {model.name}")
    folder = model.folder(chosen)
    refusal = InputError(
        f"{folder} does not hold a complete {model.name}; it needs {contents(model)}."
    )
    if not model.is_present(chosen):
        raise refusal
    with _loading:
        import transformers  # takes seconds, and TROGeo alone does not need it

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network, report = getattr(transformers, architecture).from_pretrained(
                folder, local_files_only=True, use_safetensors=True, output_loading_info=True
            )
        except Exception as error:
            raise refusal from error
    if report["missing_keys"]:
        raise refusal
    transformers.AttentionInterface.register(_ATTENTION, attend_for_transformers)
    network.set_attn_implementation(_ATTENTION)
    return network.eval().requires_grad_(False).to(job.device, fast_dtype(job.device))


def load_tensors(path: str | Path, kind: str) -> Any:
    """What `torch.save` wrote, provided that it is plain data. `kind` names it in a refusal."""
    try:
        with _loading, torch.serialization.safe_globals(_numpy_builders()):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(
            f"{Path(path).name} is cut short, or is not {kind}; get a fresh copy."
        ) from error


def _numpy_builders() -> list[Any]:
    """What NumPy 1 and 2 rebuild their numbers, strings and arrays with."""
    builders: list[Any] = [np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0]]
    return [
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdSU"},
        *[
            (builder, f"numpy.{core}.multiarray.{builder.__name__}")
            for builder in builders
            for core in ("core", "_core")
        ],
    ]
