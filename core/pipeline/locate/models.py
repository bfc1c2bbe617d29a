"""Which models a run of Locate uses."""

from __future__ import annotations

from ...api.errors import InputError
from ...api.locate import Method, Models, Segmenter, View
from .run import AUTO

CHECKPOINT_LINKS = {
    View.DRONE: "https://drive.google.com/file/d/1YlWTVGiWNGEEb0b_4rU6RIqSQhLg5FX1/view",
    View.GROUND: "https://drive.google.com/file/d/1MDEpopjDWDpfbDd2Co0osCoWVAcEiGeN/view",
}


def models_for(
    view: View,
    method: str,
    checkpoint: str,
    segmenter: Segmenter,
    sam_checkpoint: str,
    features_folder: str = "",
) -> Models:
    """The method `auto` is TROGeo if there is a checkpoint, and else matching."""
    chosen = (Method.TROGEO if checkpoint else Method.MATCH) if method == AUTO else Method(method)
    if chosen is Method.TROGEO and not checkpoint:
        raise InputError(
            f"TROGeo needs a checkpoint for {view.value} photos; download it from "
            f"{CHECKPOINT_LINKS[view]}, or use the method 'match'."
        )
    used = checkpoint if chosen is Method.TROGEO else ""
    return Models(chosen, used, segmenter, sam_checkpoint, features_folder)
