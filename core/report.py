"""Self-contained HTML reports. Every text that goes in is escaped."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

import cv2
import numpy as np

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; max-width: 72em; padding: 0 1em }
table { border-collapse: collapse }
th, td { border-bottom: 1px solid #ccc; padding: .3em .8em; text-align: right }
th:first-child, td:first-child { text-align: left }
figure { display: inline-block; margin: 0 1em 1em 0; max-width: 100%; vertical-align: top }
img { max-width: 100% }
"""


def page(title: str, *parts: str) -> str:
    """`parts` come from this module's other functions."""
    return (
        f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>{''.join(parts)}</html>"
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line(columns, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def plot(svg: str, caption: str) -> str:
    """`svg` comes from `pipeline.plots`."""
    return f'<figure style="width:16em">{svg}<figcaption>{escape(caption)}</figcaption></figure>'


def figure(rgb: np.ndarray, caption: str) -> str:
    jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    source = "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
    text = escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
