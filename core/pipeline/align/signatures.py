"""A few numbers that tell one outline from another, without a geometry library.

They do not depend on where a ring starts, which way it runs or whether it is part of a
multipolygon, all of which change as a layer goes from format to format.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..ground import Ground
from ..wkb import COLLECTION, MULTI_POLYGON, POLYGON, Z, straightened

# (n, 8) in a CRS's units: west, south, east, north, the x and y of the outline's centre, its
# length, and the area within its rings. NaN for what is no polygon.
Signatures = NDArray[np.float64]
SIZE = 8
BOUNDS, CENTRE, LENGTH, AREA = slice(0, 4), slice(4, 6), 6, 7

_COORDINATES = (2, 3, 3, 4)  # of a vertex, by the thousands of its type: plain, Z, M, ZM
_FLAT_VERTEX = 16  # bytes
# What precedes the count of vertices in a flat polygon of one ring, and in a multipolygon of that.
_ONE_RING = struct.pack("<BII", 1, POLYGON, 1)
_ONE_RING_HEADS = (_ONE_RING, struct.pack("<BII", 1, MULTI_POLYGON, 1) + _ONE_RING)
_SAME_METRES = 0.02  # formats that round their coordinates stay within this
_OFFSET_ERROR = 0.002  # of an offset's length, from taking it to the CRS's units and back
# A reshaped outline has also moved if its centre went this far, and its area stayed this alike.
_CARRIED_METRES, _CARRIED_AREA = 1.0, 0.25


def signatures_of(shapes: Sequence[bytes | None]) -> Signatures:
    """Of WKB."""
    signatures = np.full((len(shapes), SIZE), np.nan)
    data, rings = _rings_in([wkb or b"" for wkb in shapes])
    if not len(rings):
        return signatures
    owner, at, count, stride = rings.T
    ring = np.repeat(np.arange(len(rings)), count)
    first = np.cumsum(count) - count
    starts = at[ring] + (np.arange(len(ring)) - first[ring]) * stride[ring]
    points = sliding_window_view(data, _FLAT_VERTEX)[starts].view("<f8")

    owners, first_ring = np.unique(owner, return_index=True)
    begin = first[first_ring]
    tails = points - points[first][ring]  # small numbers, so that areas stay exact
    heads = np.roll(tails, -1, axis=0)
    heads[first + count - 1] = 0
    with np.errstate(all="ignore"):
        lengths = np.hypot(*(heads - tails).T)
        areas = np.add.reduceat(tails[:, 0] * heads[:, 1] - tails[:, 1] * heads[:, 0], first) / 2
        length = np.add.reduceat(lengths, begin)
        moments = np.add.reduceat(lengths[:, None] * (points + (heads - tails) / 2), begin)
        signatures[owners] = np.column_stack(
            [
                np.minimum.reduceat(points, begin),
                np.maximum.reduceat(points, begin),
                moments / length[:, None],
                length,
                np.add.reduceat(abs(areas), first_ring),
            ]
        )
    signatures[~np.isfinite(signatures).all(axis=1)] = np.nan
    return signatures


def _rings_in(shapes: list[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The shapes laid end to end, and (n, 4) for their rings in order: the shape's number, and
    then as `_rings_of` has it. Nearly all shapes are one flat ring, and those need no loop."""
    sizes = np.fromiter(map(len, shapes), np.int64, len(shapes))
    starts, joined = np.cumsum(sizes) - sizes, bytearray().join(shapes)
    found, is_other = [], sizes > 0
    for head in _ONE_RING_HEADS:
        first = len(head) + 4
        rows = np.flatnonzero(is_other & (sizes > first))
        fronts = np.frombuffer(joined, np.uint8)[starts[rows, None] + np.arange(first)]
        counts = fronts[:, len(head) :].copy().view("<u4").ravel().astype(np.int64)
        fits = (fronts[:, : len(head)] == list(head)).all(axis=1)
        fits &= sizes[rows] == first + _FLAT_VERTEX * counts
        rows, strides = rows[fits], np.full(fits.sum(), _FLAT_VERTEX)
        found.append(np.column_stack([rows, starts[rows] + first, counts[fits], strides]))
        is_other[rows] = False
    others = []
    for number in np.flatnonzero(is_other).tolist():
        own, start = _rings_of(shapes[number]), starts[number]
        if not own:
            plain = straightened(shapes[number])
            own, start = _rings_of(plain), len(joined)
            joined += plain
        others += [(number, start + at, count, stride) for at, count, stride in own]
    rings = np.concatenate([*found, np.array(others, np.int64).reshape(-1, 4)])
    return np.frombuffer(joined, np.uint8), rings[np.argsort(rings[:, 0], kind="stable")]


def _rings_of(wkb: bytes) -> list[tuple[int, int, int]]:
    """Where each ring's vertices start, how many there are, and the bytes that each takes.

    This is for little-endian ISO polygons only; anything else gives none.
    """
    rings, at = [], 0
    try:
        while at < len(wkb):
            code, parts = struct.unpack_from("<xII", wkb, at)
            at += 9
            if code % Z in (MULTI_POLYGON, COLLECTION):
                continue
            if code % Z != POLYGON:
                return []
            stride = 8 * _COORDINATES[code // Z]
            for _ in range(parts):
                (count,) = struct.unpack_from("<I", wkb, at)
                rings.append((at + 4, count, stride))
                at += 4 + count * stride
    except (struct.error, IndexError):  # cut short, or no WKB at all
        return []
    return [ring for ring in rings if ring[1]] if at == len(wkb) else []


def digests_of(signatures: Signatures) -> list[str]:
    """A short name for each outline in its place, to about a millimetre."""
    places = map(" ".join(["{:.10g}"] * 6).format, *signatures[:, :6].T.tolist())
    return [f"{zlib.crc32(place.encode()):08x}" for place in places]


def differences(
    now: Signatures, then: Signatures, offsets: NDArray[np.float64], ground: Ground
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """How outlines differ from what they were `then`, beyond having moved by (n, 2) `offsets`.

    Gives the (n, 2) further metres that they have moved, and which have another shape. An
    outline of which either signature is missing has not changed.
    """
    moves, reshaped = np.zeros((len(now), 2)), np.zeros(len(now), bool)
    change = now - then
    rows = np.flatnonzero(np.isfinite(change[:, 0]) & (change.any(axis=1) | offsets.any(axis=1)))
    if not len(rows):
        return moves, reshaped
    now, change, offsets = now[rows], change[rows], offsets[rows]
    to_ground, _ = ground.survey(now[:, CENTRE])
    same = _SAME_METRES / np.sqrt(abs(np.linalg.det(to_ground)))
    reshaped[rows] = (
        (abs(change[:, BOUNDS] - np.tile(change[:, CENTRE], 2)).max(axis=1) > same)
        | (abs(change[:, LENGTH]) > 4 * same)
        | (abs(change[:, AREA]) > same * now[:, LENGTH] / 2)
    )
    further = np.einsum("nij,nj->ni", to_ground, change[:, CENTRE]) - offsets
    distance = np.hypot(*further.T)
    moved = np.where(
        reshaped[rows],
        (distance > _CARRIED_METRES) & (abs(change[:, AREA]) < _CARRIED_AREA * now[:, AREA]),
        distance > _SAME_METRES + _OFFSET_ERROR * np.hypot(*offsets.T),
    )
    moves[rows[moved]] = further[moved]
    return moves, reshaped


def alike(some: Signatures, one: NDArray[np.float64], ground: Ground) -> NDArray[np.bool_]:
    """Which of some outlines are the same as one, and in the same place."""
    moves, reshaped = differences(
        some, np.tile(one, (len(some), 1)), np.zeros((len(some), 2)), ground
    )
    return np.isfinite(some[:, 0] + one[0]) & ~reshaped & ~moves.any(axis=1)
