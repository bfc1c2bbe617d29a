"""Geometries that Shapely cannot read or would change: curves, faceted surfaces, and M values."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vertices = NDArray[np.float64]  # (n, 2 to 4): x and y, then any Z and M

POINT, LINE, POLYGON, MULTI_LINE, MULTI_POLYGON, COLLECTION = 1, 2, 3, 5, 6, 7
_ARCS, _COMPOUND, _CURVE_POLYGON, _TRIANGLE = 8, 9, 10, 17
_MULTI_CURVE, _MULTI_SURFACE, _POLYHEDRAL_SURFACE, _TIN = 11, 12, 15, 16
FACETED = (_POLYHEDRAL_SURFACE, _TIN)
_STRAIGHT_KINDS = {
    _MULTI_CURVE: MULTI_LINE,
    **dict.fromkeys((_MULTI_SURFACE, *FACETED), MULTI_POLYGON),
}
Z, M = 1000, 2000  # what ISO adds to a kind's code
_Z_FLAG, _M_FLAG, _SRID_FLAG = 1 << 31, 1 << 30, 1 << 29  # what PostGIS and GEOS do instead
_ARC_STEP = math.radians(1)


class _Geometry(NamedTuple):
    """It has either `runs`, which are views of the bytes that it was read from, or `parts`."""

    kind: int
    dimensions: int  # 0, Z, M, or their sum
    runs: list[Vertices]
    parts: list[_Geometry]

    def all_runs(self) -> Iterator[Vertices]:
        yield from self.runs
        for part in self.parts:
            yield from part.all_runs()


def code_of(wkb: bytes) -> int:
    """Its type as ISO numbers them; 0 for none."""
    if len(wkb) < 5:
        return 0
    code = int.from_bytes(wkb[1:5], "little" if wkb[0] else "big")
    return code % _SRID_FLAG + Z * bool(code & _Z_FLAG) + M * bool(code & _M_FLAG)


def translated(wkb: bytes, shift: NDArray[np.float64]) -> bytes:
    """Every byte stays but those of x and y."""
    moved = bytearray(wkb)
    for run in _parsed(moved, 0)[0].all_runs():
        run[:, :2] += shift
    return bytes(moved)


def straightened(wkb: bytes) -> bytes:
    """With short straight edges for curves, and multipolygons for surfaces; empty if damaged."""
    try:
        return _written(_straight(_parsed(wkb, 0)[0]))
    except (struct.error, ValueError, IndexError):
        return b""


def _parsed(data: bytes | bytearray, at: int) -> tuple[_Geometry, int]:
    """The geometry that starts there, and where it ends."""
    order = "<" if data[at] else ">"
    code = code_of(bytes(data[at : at + 5]))
    at += 9 if struct.unpack_from(f"{order}I", data, at + 1)[0] & _SRID_FLAG else 5
    geometry = _Geometry(code % Z, code // Z * Z, [], [])
    width = 2 + (geometry.dimensions >= Z) + (geometry.dimensions == Z + M)

    def count() -> int:
        nonlocal at
        at += 4
        return int(struct.unpack_from(f"{order}I", data, at - 4)[0])

    if geometry.kind in (POINT, LINE, _ARCS, POLYGON, _TRIANGLE):
        for _ in range(count() if geometry.kind in (POLYGON, _TRIANGLE) else 1):
            length = 1 if geometry.kind == POINT else count()
            run = np.frombuffer(data, f"{order}f8", length * width, at)
            geometry.runs.append(run.reshape(length, width))
            at += run.nbytes
    else:
        for _ in range(count()):
            part, at = _parsed(data, at)
            geometry.parts.append(part)
    return geometry, at


def _straight(geometry: _Geometry) -> _Geometry:
    kind, dimensions, runs, _ = geometry
    parts = list(map(_straight, geometry.parts))
    if kind == _ARCS:
        (run,) = runs
        arcs = [_arc(*run[at : at + 3]) for at in range(0, len(run) - 2, 2)]
        return _Geometry(LINE, dimensions, [np.concatenate([*arcs, run[-1:]])], [])
    if kind == _COMPOUND and parts:
        pieces = [part.runs[0][bool(number) :] for number, part in enumerate(parts)]
        return _Geometry(LINE, dimensions, [np.concatenate(pieces)], [])
    if kind == _COMPOUND:
        return _Geometry(LINE, dimensions, [np.empty((0, 2))], [])
    if kind in (_CURVE_POLYGON, _TRIANGLE):
        return _Geometry(POLYGON, dimensions, runs or [ring.runs[0] for ring in parts], [])
    return _Geometry(_STRAIGHT_KINDS.get(kind, kind), dimensions, runs, parts)


def _arc(
    start: NDArray[np.float64], via: NDArray[np.float64], end: NDArray[np.float64]
) -> Vertices:
    """From `start` up to `end`, without that."""
    middle, last = (complex(*(point - start)[:2]) for point in (via, end))
    turn = (middle.conjugate() * last).imag
    if middle and not last:  # a whole circle, through the point opposite
        centre, sweep = middle / 2, 2 * math.pi
    elif abs(turn) > 1e-9 * abs(middle) * abs(last):
        centre = (abs(middle) ** 2 * last - abs(last) ** 2 * middle) / (2j * turn)
        angle = float(np.angle((last - centre) / -centre))
        sweep = angle % math.copysign(2 * math.pi, turn)
    else:
        return np.array([start, via])
    shares = np.linspace(0, 1, math.ceil(abs(sweep) / _ARC_STEP), endpoint=False)
    points = centre * (1 - np.exp(1j * sweep * shares))
    vertices = start + shares[:, None] * (end - start)  # for Z and M
    vertices[:, :2] = start[:2] + np.column_stack([points.real, points.imag])
    return vertices


def _written(geometry: _Geometry) -> bytes:
    kind, dimensions, runs, parts = geometry
    pieces = [struct.pack("<BI", 1, kind + dimensions)]
    if kind not in (POINT, LINE):
        pieces.append(struct.pack("<I", len(runs) + len(parts)))
    for run in runs:
        pieces += [struct.pack("<I", len(run)) * (kind != POINT), run.astype("<f8").tobytes()]
    return b"".join([*pieces, *map(_written, parts)])
