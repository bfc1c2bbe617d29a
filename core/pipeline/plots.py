"""Plots of offsets and scores as SVG, for reports and for the docks.

Offsets are (n, 2) metres east and north. Text and axes take the colour `ink`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from ..api.review import Gaussian

Cloud = tuple[np.ndarray, str]  # offsets, and their colour
_RADIUS = 100
_MOST_DOTS = 1000  # of each cloud
_FEW_DOTS = 300  # which are drawn larger
_PETALS = 24
_BARS = 20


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


def histogram(values: np.ndarray, top: float, colour: str, ink: str = "black") -> str:
    """From 0 to `top`. The last bar also holds what is larger."""
    counts, _ = np.histogram(values.clip(0, top), _BARS, (0, top))
    marks = [_text(_RADIUS * (2 * at - 1), 116, f"{top * at:g}") for at in np.linspace(0, 1, 5)]
    marks += [_text(-_RADIUS, -106, str(counts.max()))]
    for number, height in enumerate(counts / counts.max()):
        left, right = number / _BARS, (number + 0.9) / _BARS
        bar = np.array([(left, 0), (right, 0), (right, height), (left, height)])
        marks.append(_polygon(_RADIUS * (2 * bar - 1), colour))
    return _svg(marks, ink)


def _petal_shares(offsets: np.ndarray) -> np.ndarray:
    """Clockwise from north. Offsets of zero have no direction."""
    east, north = offsets[offsets.any(axis=1)].T
    petals = np.round(np.arctan2(east, north) / (2 * np.pi) * _PETALS).astype(int) % _PETALS
    return np.bincount(petals, minlength=_PETALS) / max(len(petals), 1)


def _towards(bearings: np.ndarray) -> np.ndarray:
    return np.column_stack([np.sin(bearings), np.cos(bearings)])


def _polygon(points: np.ndarray, colour: str, opacity: float = 0.5) -> str:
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
