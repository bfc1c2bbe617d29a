"""Downloading pretrained weights from Hugging Face, with progress and Cancel."""

from typing import Any

import huggingface_hub.constants
from tqdm import tqdm

from .api.errors import CancelledError, RoofPinError
from .api.models import MODEL_FILES, HubModel, hub_cache
from .engine.job import Job

# Xet downloads run outside Python, where they cannot be cancelled.
huggingface_hub.constants.HF_HUB_DISABLE_XET = True


def contents(model: HubModel) -> str:
    return f"{' and '.join(MODEL_FILES)} from huggingface.co/{model.repository}"


def download(model: HubModel, job: Job, other_cure: str = "") -> None:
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
            f"{model.name} could not be downloaded; put {contents(model)} in {model.folder()}"
            f"{other_cure}."
        ) from error
