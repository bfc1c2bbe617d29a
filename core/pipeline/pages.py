"""Self-contained HTML reports. Every text that goes in is escaped."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape

_NUMBER = re.compile(r"[-+\d.,]*( ?(%|m))?")
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; max-width: 72em; padding: 0 1em }
table { border-collapse: collapse }
th, td { border-bottom: 1px solid #ccc; padding: .3em .8em; text-align: left }
.number { text-align: right }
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
    """Columns of numbers are set to the right."""
    rows = list(rows)
    numeric = [all(map(_NUMBER.fullmatch, cells)) for cells in zip(*rows)] or [False] * len(columns)

    def line(cells: Sequence[str], tag: str) -> str:
        starts = (f'<{tag} class="number">' if right else f"<{tag}>" for right in numeric)
        return f"<tr>{''.join(f'{s}{escape(cell)}</{tag}>' for s, cell in zip(starts, cells))}</tr>"

    return f"<table>{line(columns, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def plot(svg: str, caption: str, wide: bool = False) -> str:
    """`svg` comes from `plots`."""
    return _figure(svg, caption, f' style="width:{48 if wide else 16}em"')


def pictures(jpegs: Iterable[bytes], caption: str) -> str:
    """Side by side, under one caption."""
    sources = (f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs)
    return _figure(
        " ".join(f'<img src="{one}" alt="{escape(caption)}">' for one in sources), caption
    )


def _figure(content: str, caption: str, attributes: str = "") -> str:
    return f"<figure{attributes}>{content}<figcaption>{escape(caption)}</figcaption></figure>"
