"""The evaluation report's plots, as inline SVG."""

from html import escape

import numpy as np

from .metrics import gaussian

COLOURS = ("#e07b00", "#0077b6")  # true, found
_MOST_POINTS = 1500
_PETALS = 16


def _figure(caption: str, marks: list[str]) -> str:
    return (
        '<figure style="width:320px"><svg viewBox="-130 -125 260 255" font-size="9" '
        f'text-anchor="middle" role="img">{"".join(marks)}</svg>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}">{escape(text)}</text>'


def _outline(points: np.ndarray, colour: str, opacity: float) -> str:
    corners = " ".join(f"{x:.1f},{-y:.1f}" for x, y in points)
    return (
        f'<polygon points="{corners}" stroke="{colour}" fill="{colour}" fill-opacity="{opacity}"/>'
    )


def _compass(rim: str) -> list[str]:
    cross = '<g stroke="#bbb" fill="none"><path d="M-100 0H100M0-100V100"/><circle r="100"/></g>'
    return [cross, _text(0, -106, "north"), _text(114, 3, "east"), _text(86, -78, rim)]


def histogram(values: np.ndarray, top: float, caption: str) -> str:
    counts, _ = np.histogram(values.clip(0, top), 20, (0, top))
    marks = [_text(x, 114, f"{top * (x + 100) / 200:g}") for x in range(-100, 101, 50)]
    marks += [_text(-115, -97, str(counts.max())), _text(-115, 103, "0")]
    for x, height in zip(range(-100, 100, 10), 200 * counts / counts.max()):
        bar = np.array([(x, 0), (x + 9, 0), (x + 9, height), (x, height)]) - (0, 100)
        marks.append(_outline(bar, COLOURS[1], 0.6))
    return _figure(caption, marks)


def scatter(clouds: tuple[np.ndarray, np.ndarray], caption: str) -> str:
    """Each cloud with the ellipse that holds 95% of its Gaussian."""
    reach = np.ceil(np.percentile(np.hypot(*np.vstack(clouds).T), 99) + 0.5)
    marks, turn = _compass(f"{reach:g} m"), np.linspace(0, 2 * np.pi, 48)
    for cloud, colour in zip(clouds, COLOURS):
        points = cloud * 100 / reach
        marks += [
            f'<circle cx="{x:.1f}" cy="{-y:.1f}" r="1.3" fill="{colour}" opacity=".5"/>'
            for x, y in points[:: 1 + len(points) // _MOST_POINTS]
        ]
        mean, spread = gaussian(points)
        ring = 2.45 * np.linalg.cholesky(spread) @ [np.cos(turn), np.sin(turn)]
        marks.append(_outline(mean + ring.T, colour, 0))
    return _figure(caption, marks)


def rose(clouds: tuple[np.ndarray, np.ndarray], caption: str) -> str:
    width, counts = 2 * np.pi / _PETALS, []
    for cloud in clouds:
        east, north = cloud[cloud.any(axis=1)].T
        petal = np.round(np.arctan2(north, east) / width).astype(int) % _PETALS
        counts.append(np.bincount(petal, minlength=_PETALS))
    most = max(np.max(counts), 1)
    marks = _compass(str(most))
    for tally, colour in zip(counts, COLOURS):
        for petal in np.flatnonzero(tally):
            turn = width * (petal + np.linspace(-0.5, 0.5, 5))
            arc = 100 * tally[petal] / most * np.column_stack([np.cos(turn), np.sin(turn)])
            marks.append(_outline(np.vstack([(0, 0), arc]), colour, 0.3))
    return _figure(caption, marks)
