"""Fitting attributes to what an output can hold."""

from __future__ import annotations

import base64
import datetime
import itertools
import json
from collections.abc import Iterable, Sequence

from .formats import FileFormat


def fitted_names(
    names: Sequence[str], longest: int | None, ignore_case: bool, reserved: Iterable[str] = ()
) -> list[str]:
    """Distinct names of at most `longest` bytes. Those that need no change are served first."""

    def key(name: str) -> str:
        return name.lower() if ignore_case else name

    fitted, taken = {}, set(reserved)
    by_need = sorted(range(len(names)), key=lambda i: cut(names[i], longest) != names[i])
    for index in by_need:
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        candidates = (
            cut(names[index] or "field", longest and longest - len(ending)) + ending
            for ending in endings
        )
        fitted[index] = next(name for name in candidates if key(name) not in taken)
        taken.add(key(fitted[index]))
    return [fitted[index] for index in range(len(names))]


def unused_name(name: str, names: Iterable[str]) -> str:
    """For a key or geometry column: the user's own `fid` stays an ordinary field."""
    taken = {other.lower() for other in names}
    while name in taken:
        name += "_"
    return name


def cut(text: str, longest: int | None) -> str:
    """To `longest` bytes of UTF-8, between two characters."""
    return text.encode()[:longest].decode(errors="ignore")


def as_text(value: object) -> str | None:
    """Text stays itself; what is nested becomes JSON."""
    if isinstance(value, (dict, list, tuple, bool, int, float)):
        return as_json(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return None if value is None else str(value)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=as_text)


def renaming_notes(names: Sequence[str], fitted: Sequence[str], where: str) -> list[str]:
    changes = [f"{old} to {new}" for old, new in zip(names, fitted) if old != new]
    return [f"Fields were renamed to fit {where}: {', '.join(changes)}."] if changes else []


def cutting_notes(names: Sequence[str], form: FileFormat) -> list[str]:
    """`names` are the fields that held a text past the format's limit."""
    note = (
        f"Texts were cut to the {form.longest_text} bytes that a {form.name} holds "
        f"in: {', '.join(names)}."
    )
    return [note] if names else []


def shape_notes(has_curves: bool, has_m: bool, form: FileFormat) -> list[str]:
    losses = (
        (has_curves and not form.holds_curves, "curves, so they became short straight edges"),
        (has_m and not form.holds_m, "M values, so they were left out"),
    )
    return [f"{form.name} holds no {loss}." for is_lost, loss in losses if is_lost]
