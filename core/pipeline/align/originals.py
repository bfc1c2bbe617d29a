"""The original outline that a result keeps for each building, and the edits that it reveals.

`rp_orig` holds `CRS;DATA`. CRS is a code such as EPSG:32637, or empty for a CRS that has none.
DATA is the outline's little-endian ISO WKB in Base64. Where a field is too short for that, DATA is
`~` and the outline's signature, as little-endian doubles in Base64.
"""

from __future__ import annotations

import base64
import binascii
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...api import fields
from ...api.statuses import NO_STATUS, REMOVED, How, Status, WithStatus
from ..ground import Ground
from .signatures import CENTRE, LENGTH, SIZE, Signatures, differences, signatures_of

_BRIEF = "~"
_SHAPEFILE_TEXT = 254  # characters in a field
# No edit moves a building this many times its own outline's length: the layer was reprojected.
_IMPLAUSIBLE_LENGTHS = 1000


class Stored(NamedTuple):
    """A value of `rp_orig`. It has `wkb` or a `signature`, or neither if it is empty or damaged."""

    crs: str = ""
    wkb: bytes | None = None
    signature: NDArray[np.float64] | None = None


def room_in(destination: str) -> int | None:
    """The longest text that a layer at this address holds, if there is a limit."""
    file = destination.partition("|")[0].lower()
    return _SHAPEFILE_TEXT if file.endswith((".shp", ".shz", ".shp.zip")) else None


def encode(shapes: Sequence[bytes | None], crs: str, room: int | None) -> list[str | None]:
    """Values of `rp_orig` for WKB."""
    texts = [f"{crs};{base64.b64encode(wkb).decode()}" if wkb else None for wkb in shapes]
    return shortened(texts, room)


def shortened(texts: Sequence[str | None], room: int | None) -> list[str | None]:
    """Values of `rp_orig` for a field that holds `room` characters."""
    fitted = list(texts)
    rows = [row for row, text in enumerate(texts) if len(text or "") > room] if room else []
    whole = [decode(texts[row]) for row in rows]
    for row, stored, signature in zip(rows, whole, signatures_in(whole).astype("<f8")):
        fitted[row] = f"{stored.crs};{_BRIEF}{base64.b64encode(signature.tobytes()).decode()}"
    return fitted


def decode(value: object) -> Stored:
    if not isinstance(value, str):
        return Stored()
    crs, _, data = value.partition(";")
    try:
        raw = binascii.a2b_base64(data.lstrip(_BRIEF))
    except ValueError:  # cut short, as by another program's export to a Shapefile
        return Stored()
    if not data.startswith(_BRIEF):
        return Stored(crs, raw or None)
    return Stored(crs, None, np.frombuffer(raw, "<f8")) if len(raw) == 8 * SIZE else Stored()


def signatures_in(stored: Sequence[Stored]) -> Signatures:
    signatures = signatures_of([one.wkb for one in stored])
    for row, one in enumerate(stored):
        if one.signature is not None:
            signatures[row] = one.signature
    return signatures


def plausible(then: Signatures, now: Signatures) -> Signatures:
    """`then`, less the originals that cannot be in the same CRS as the outlines are `now`."""
    length = np.minimum(now[:, LENGTH], then[:, LENGTH])
    far = np.hypot(*(now - then)[:, CENTRE].T) > _IMPLAUSIBLE_LENGTHS * length
    return np.where(far[:, None], np.nan, then)


@dataclass(frozen=True)
class Findings(WithStatus):
    """What the fields of some features should hold, given their geometry.

    Attributes:
        signatures: of the outlines as they are.
        status: (n,) codes.
        offsets: (n, 2) metres.
        edited: (n,), true where that is not what they do hold.
        reshaped: (n,), true where the outline is no mere translation of the original.
    """

    signatures: Signatures
    status: NDArray[np.uint8]
    offsets: NDArray[np.float64]
    edited: NDArray[np.bool_]
    reshaped: NDArray[np.bool_]


def edited_values(status: Status, offset: NDArray[np.float64]) -> dict[str, object]:
    """The fields of a building that somebody edited with a tool that is not Review's."""
    values: dict[str, object] = {
        fields.DX: float(offset[0]),
        fields.DY: float(offset[1]),
        fields.CONFIDENCE: 1.0,
        fields.STATUS: status.value,
        fields.HOW: How.EDIT.value,
        **dict.fromkeys((fields.FIT, fields.REASON, fields.BY, fields.WHEN)),
    }
    if status is Status.ADDED:  # it may have come with the fields of another
        values.update(dict.fromkeys((fields.ORIGINAL, fields.SAMPLE, fields.APPLIED)))
    return values


class EditFinder:
    """Finds edits that left the fields as they were, in one pass over a result's features."""

    def __init__(self, ground: Ground) -> None:
        self._ground = ground
        self._seen: set[int] = set()

    def examine(
        self,
        now: Signatures,
        then: Signatures,
        identities: Sequence[tuple[object, object]],
        status: NDArray[np.uint8],
        offsets: NDArray[np.float64],
    ) -> Findings:
        """The next features. `identities` are their values of `rp_src_id` and `rp_orig`."""
        moves, reshaped = differences(now, then, offsets, self._ground)
        was_added, manual = status == Status.ADDED.code, status == Status.MANUAL.code
        drawn = (status == NO_STATUS) & np.isnan(then[:, 0]) & np.isfinite(now[:, 0])
        added = drawn | self._copies(identities, np.isfinite(then[:, 0]) & ~was_added)
        placed = np.where(reshaped, ~manual, moves.any(axis=1))
        placed &= ~(added | was_added | np.isin(status, [one.code for one in REMOVED]))
        status = status.copy()
        status[added], status[placed] = Status.ADDED.code, Status.MANUAL.code
        offsets = offsets + moves * placed[:, None]
        return Findings(now, status, offsets, added | placed, reshaped)

    def _copies(
        self, identities: Sequence[tuple[object, object]], among: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Splitting or copying a feature repeats its fields. The first that has them is itself."""
        copies = np.zeros(len(among), bool)
        for row in np.flatnonzero(among).tolist():
            key = hash(identities[row])
            copies[row] = key in self._seen
            self._seen.add(key)
        return copies
