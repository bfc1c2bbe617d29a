"""The fields that Align adds to a layer."""

from __future__ import annotations

from collections.abc import Iterable

DX, DY, CONFIDENCE, STATUS, REASON, SOURCE_ID = (
    "rp_dx_m",
    "rp_dy_m",
    "rp_conf",
    "rp_status",
    "rp_reason",
    "rp_src_id",
)
# What each holds. SOURCE_ID comes last, with the type of the layer's own key.
TYPES: dict[str, type] = {DX: float, DY: float, CONFIDENCE: float, STATUS: str, REASON: str}
NAMES = (*TYPES, SOURCE_ID)


def is_result(names: Iterable[str]) -> bool:
    """Whether a layer with these fields came from Align."""
    return {name.lower() for name in names}.issuperset(NAMES)


def own_indices(names: Iterable[str]) -> list[int]:
    """Of the user's fields, as against those of an earlier run."""
    return [index for index, name in enumerate(names) if name.lower() not in NAMES]
