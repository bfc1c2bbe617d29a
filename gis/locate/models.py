"""Which models Locate uses, as the analyst has set them."""

from __future__ import annotations

from ...core.api.locate import Models, Segmenter, View
from ...core.api.models import DINOV2, SAM2, HubModel
from ...core.pipeline.locate.models import models_for
from ...core.pipeline.locate.run import AUTO
from ..settings import Setting

CHECKPOINTS = {view: Setting(f"locate/checkpoint_{view.value}") for view in View}
SAM_FILE = Setting("locate/sam_file")
FOLDERS = {DINOV2: Setting("locate/dinov2_folder"), SAM2: Setting("locate/sam2_folder")}


def choose_models(
    view: View,
    method: str = AUTO,
    checkpoint: str = "",
    segmenter: Segmenter = Segmenter.SAM2,
    sam_checkpoint: str = "",
) -> Models:
    """What is not given comes from the settings."""
    remembered = SAM_FILE if segmenter is Segmenter.SAM else FOLDERS[SAM2]
    return models_for(
        view,
        method,
        checkpoint or CHECKPOINTS[view].get(),
        segmenter,
        sam_checkpoint or remembered.get(),
        FOLDERS[DINOV2].get(),
    )


def missing_downloads() -> list[HubModel]:
    return [model for model, folder in FOLDERS.items() if not (folder.get() or model.is_present())]


def describe_models() -> dict[str, str]:
    """Each model's name, and where it is."""
    places = {}
    for model, setting in FOLDERS.items():
        chosen = setting.get()
        absent = f"not found in {chosen}" if chosen else f"not downloaded ({model.megabytes} MB)"
        places[model.name] = str(model.folder(chosen)) if model.is_present(chosen) else absent
    for view, setting in CHECKPOINTS.items():
        places[f"TROGeo, {view.value} photos"] = setting.get() or "not set"
    places["SAM (ViT-B, L or H)"] = SAM_FILE.get() or "not set"
    return places
