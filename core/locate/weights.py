"""Getting model weights from the hub or from a file, without running anything in them."""

import threading
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import numpy as np
import torch
from tqdm import tqdm

from ..api.errors import CancelledError, InputError, RoofPinError
from ..api.locate_models import MODEL_FILES, HubModel, hub_cache
from ..engine.device import is_out_of_memory
from ..engine.job import Job
from .tensors import fast_dtype

# Xet downloads run outside Python, where they cannot be cancelled.
huggingface_hub.constants.HF_HUB_DISABLE_XET = True

_loading = threading.Lock()  # transformers changes torch's defaults while it builds a model


def load_pretrained(architecture: str, model: HubModel, chosen: str, job: Job) -> Any:
    """The transformers class `architecture` with `model`'s weights, or those in `chosen`."""
    if not chosen and not model.is_present():
        download(model, job)
    job.progress(0, f"Loading {model.name}")
    folder = model.folder(chosen)
    refusal = InputError(
        f"{folder} does not hold a complete {model.name}; it needs {_contents(model)}."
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
            if is_out_of_memory(error):
                raise
            raise refusal from error
    if report["missing_keys"]:
        raise refusal
    if job.device.type == "cpu" and fast_dtype(job.device) is torch.bfloat16:
        network.set_attn_implementation("eager")  # a third faster here than the fused kernel
    return network.eval().requires_grad_(False).to(job.device, fast_dtype(job.device))


def _contents(model: HubModel) -> str:
    return f"{' and '.join(MODEL_FILES)} from huggingface.co/{model.repository}"


def download(model: HubModel, job: Job) -> None:
    text = f"Downloading {model.name} ({model.megabytes} MB)"

    class Reporter(tqdm):
        def __init__(self, *, initial: int = 0, **_: Any) -> None:
            super().__init__(initial=initial, disable=True)

        def update(self, n: float = 1) -> None:
            self.n += n
            job.progress(min(self.n / (1e6 * model.megabytes), 1), text)

    job.progress(0, text)
    try:
        for name in MODEL_FILES:
            huggingface_hub.hf_hub_download(
                model.repository,
                name,
                revision=model.revision,
                cache_dir=hub_cache(),
                tqdm_class=Reporter,
            )
    except CancelledError:
        raise
    except Exception as error:
        raise RoofPinError(
            f"{model.name} could not be downloaded; put {_contents(model)} in {model.folder()}, "
            "or choose a folder that holds them under Models in the Locate panel."
        ) from error


def load_tensors(path: str | Path, kind: str) -> Any:
    """What `torch.save` wrote, provided that it is plain data. `kind` names it in a refusal."""
    try:
        with _loading, torch.serialization.safe_globals(_numpy_builders()):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        if is_out_of_memory(error):
            raise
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
