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
FIT = "rp_fit"  # since format 2
# What each holds. SOURCE_ID comes next, with the type of the layer's own key.
TYPES: dict[str, type] = {
    DX: float,
    DY: float,
    CONFIDENCE: float,
    STATUS: str,
    REASON: str,
    FIT: float,
}
# Since format 2: texts that follow SOURCE_ID, and that another run of Align hands on as they are.
HISTORY = ORIGINAL, BY, WHEN, HOW, NOTE, SAMPLE, APPLIED = (
    "rp_orig",
    "rp_by",
    "rp_when",
    "rp_how",
    "rp_note",
    "rp_sample",
    "rp_applied",
)
NAMES = (*TYPES, SOURCE_ID, *HISTORY)
_IN_FORMAT_1 = (DX, DY, CONFIDENCE, STATUS, REASON, SOURCE_ID)
_USERS_PREFIX = "user_"


def is_result(names: Iterable[str]) -> bool:
    """Whether a layer with these fields came from Align."""
    return {name.lower() for name in names}.issuperset(_IN_FORMAT_1)


def has_history(names: Iterable[str]) -> bool:
    """Whether a result with these fields is of format 2."""
    return ORIGINAL in map(str.lower, names)


def own_columns(names: Sequence[str]) -> dict[int, str]:
    """The index of each of the user's fields, and its name in a result.

    An earlier run's fields are left out. Any other field that has the name of one of
    ours is the user's, and makes way: `RP_STATUS` becomes `user_RP_STATUS`.
    """
    ours = (NAMES if has_history(names) else _IN_FORMAT_1) if is_result(names) else ()
    columns = {index: name for index, name in enumerate(names) if name.lower() not in ours}
    taken = {name.lower() for name in (*names, *NAMES)}
    for index, name in columns.items():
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
