"""The fields that Align adds to a layer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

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
_USERS_PREFIX = "user_"


def is_result(names: Iterable[str]) -> bool:
    """Whether a layer with these fields came from Align."""
    return {name.lower() for name in names}.issuperset(NAMES)


def own_columns(names: Sequence[str]) -> dict[int, str]:
    """The index of each of the user's fields, and its name in a result.

    An earlier run's fields are left out. On any other layer a field that has the name of one of
    ours is the user's, and makes way: `RP_STATUS` becomes `user_RP_STATUS`.
    """
    if is_result(names):
        return {index: name for index, name in enumerate(names) if name.lower() not in NAMES}
    columns, taken = dict(enumerate(names)), {name.lower() for name in (*names, *NAMES)}
    for index, name in enumerate(names):
        if name.lower() in NAMES:
            while name.lower() in taken:
                name = _USERS_PREFIX + name
            columns[index] = name
            taken.add(name.lower())
    return columns


def renaming_notices(names: Sequence[str]) -> list[str]:
    """What to tell the user of `own_columns`."""
    return [
        f"The field {names[index]} is kept as {name}, because the result has one of that name."
        for index, name in own_columns(names).items()
        if name != names[index]
    ]
