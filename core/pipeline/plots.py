"""Plots of offsets and scores as SVG, for reports and for the docks.

Offsets are (n, 2) metres east and north. Text and axes take the colour `ink`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray

from ..api.review import Gaussian

Cloud = tuple[NDArray[np.floating], str]  # offsets, and their colour
_RADIUS = 100
_MOST_DOTS = 1000  # of each cloud
_FEW_DOTS = 300  # which are drawn larger
_PETALS = 24
_BARS = 20
_MAP_CELLS, _MAP_CELL = 30, 20  # along a map's longer side, and the side of each in the drawing
_SMALLEST_CELL, _SHORTEST_ARROW = 5.0, 0.1  # metres
_BARB = np.exp(0.45j)  # its turn from the shaft


def scatter(
    clouds: Sequence[Cloud], fits: Sequence[tuple[Gaussian, str]], ink: str = "black"
) -> str:
    """The offsets, and each fit's ellipses at one and at two deviations."""
    reach = np.quantile(np.hypot(*np.vstack([offsets for offsets, _ in clouds]).T), 0.995)
    rim = 2 * max(1, math.ceil(reach / 2))
    marks, scale = [], _RADIUS / rim
    for offsets, colour in clouds:
        dots = offsets[np.hypot(*offsets.T) <= rim][:: len(offsets) // _MOST_DOTS + 1] * scale
        size = 2 if len(dots) < _FEW_DOTS else 1.2
        circles = (f'<circle cx="{x:.1f}" cy="{-y:.1f}" r="{size}"/>' for x, y in dots.tolist())
        marks.append(f'<g fill="{colour}" fill-opacity=".7">{"".join(circles)}</g>')
    circle = _towards(np.linspace(0, 2 * np.pi, 64))
    for fit, colour in fits:
        ellipse = circle @ np.linalg.cholesky(fit.covariance).T
        marks += [_polygon(scale * (fit.mean + times * ellipse), colour, 0) for times in (1, 2)]
    return _dial(marks, f"rim at {rim} m", ink)


def rose(clouds: Sequence[Cloud], ink: str = "black") -> str:
    """The share of each cloud's offsets that point in each direction."""
    shares = [_petal_shares(offsets) for offsets, _ in clouds]
    marks, most = [], np.max(shares)
    for own, (_, colour) in zip(shares, clouds):
        for petal in np.flatnonzero(own):
            arc = _towards(2 * np.pi / _PETALS * (petal + np.linspace(-0.5, 0.5, 5)))
            marks.append(_polygon(np.vstack([(0, 0), _RADIUS * own[petal] / most * arc]), colour))
    return _dial(marks, f"rim at {most:.0%}", ink)


def histogram(values: NDArray[np.floating], top: float, colour: str, ink: str = "black") -> str:
    """From 0 to `top`. The last bar also holds what is larger."""
    counts, _ = np.histogram(values.clip(0, top), _BARS, (0, top))
    marks = [_text(_RADIUS * (2 * at - 1), 116, f"{top * at:g}") for at in np.linspace(0, 1, 5)]
    marks += [_text(-_RADIUS, -106, str(counts.max()))]
    for number, height in enumerate(counts / counts.max()):
        left, right = number / _BARS, (number + 0.9) / _BARS
        bar = np.array([(left, 0), (right, 0), (right, height), (left, height)])
        marks.append(_polygon(_RADIUS * (2 * bar - 1), colour))
    return _svg(marks, ink)


def shift_map(
    places: NDArray[np.floating], offsets: NDArray[np.floating], colour: str, marks: Sequence[Cloud]
) -> str:
    """An arrow for the mean offset in each cell of a grid, with north up.

    `places` are (n, 2) metres east and north of any point, and so are the dots of `marks`.
    """
    every = np.vstack([places, *(dots for dots, _ in marks)])
    low, size = every.min(axis=0), np.ptp(every, axis=0)
    cell = max(size.max() / _MAP_CELLS, _SMALLEST_CELL)
    scale = _MAP_CELL / cell

    def on_map(points: NDArray[np.floating]) -> NDArray[np.floating]:
        return ((points - low) * [1, -1] + [0, size[1]]) @ [scale, 1j * scale]

    cell_of = np.unique((places - low) // cell @ [1, 1j], return_inverse=True)[1].ravel()
    sums = [np.bincount(cell_of, column) for column in np.hstack([places, offsets]).T]
    means = np.transpose(sums / np.bincount(cell_of))
    middles, arrows = on_map(means[:, :2]), means[:, 2:] @ [1, -1j]
    usual = max(np.quantile(abs(arrows), 0.9), _SHORTEST_ARROW)
    arrows *= _MAP_CELL / usual
    heads, barbs = middles + arrows / 2, arrows / 3
    corners = [heads - arrows, heads, heads - barbs * _BARB, heads, heads - barbs / _BARB]
    path = "".join(
        "M" + " ".join(f"{z.real:.1f},{z.imag:.1f}" for z in arrow)
        for arrow in np.transpose(corners)
    )
    parts = [f'<path d="{path}" fill="none" stroke="{colour}" stroke-linecap="round"/>']
    for dots, fill in marks:
        shown = on_map(dots[:: len(dots) // _MOST_DOTS + 1])
        circles = (f'<circle cx="{z.real:.0f}" cy="{z.imag:.0f}" r="3"/>' for z in shown)
        parts.append(f'<g fill="{fill}">{"".join(circles)}</g>')
    key = f"is a shift of {usual:.1f} m. North is up, and the area is {size[0]:,.0f} m wide."
    width, height = _MAP_CELL * (_MAP_CELLS + 2), size[1] * scale + 3 * _MAP_CELL
    foot = round(height - 1.5 * _MAP_CELL)
    parts.append(f'<path d="M0,{foot}h{_MAP_CELL}" stroke="{colour}"/>')
    parts.append(f'<text x="{_MAP_CELL + 4}" y="{foot + 4}" font-size="11">{key}</text>')
    box = f"{-_MAP_CELL} {-_MAP_CELL} {width} {height:.0f}"
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}">{"".join(parts)}</svg>'


def _petal_shares(offsets: NDArray[np.floating]) -> NDArray[np.floating]:
    """Clockwise from north. Offsets of zero have no direction."""
    east, north = offsets[offsets.any(axis=1)].T
    petals = np.round(np.arctan2(east, north) / (2 * np.pi) * _PETALS).astype(int) % _PETALS
    return np.bincount(petals, minlength=_PETALS) / max(len(petals), 1)


def _towards(bearings: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.column_stack([np.sin(bearings), np.cos(bearings)])


def _polygon(points: NDArray[np.floating], colour: str, opacity: float = 0.5) -> str:
    corners = " ".join(f"{east:.1f},{-north:.1f}" for east, north in points)
    paint = f'stroke="{colour}" fill="{colour}" fill-opacity="{opacity}"'
    return f'<polygon points="{corners}" {paint}/>'


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}">{escape(text)}</text>'


def _dial(marks: list[str], rim: str, ink: str) -> str:
    axes = (
        f'<g stroke="{ink}" stroke-opacity=".25" fill="none">'
        '<path d="M-100 0H100M0-100V100"/><circle r="50"/><circle r="100"/></g>'
    )
    return _svg([axes, _text(0, -106, "N"), _text(0, 117, rim), *marks], ink)


def _svg(marks: list[str], ink: str) -> str:
    """x runs right and y down from the middle, with a margin beyond `_RADIUS` for text."""
    return (
        '<svg viewBox="-112 -122 224 244" role="img">'
        f'<g fill="{ink}" font-size="14" text-anchor="middle">{"".join(marks)}</g></svg>'
    )
