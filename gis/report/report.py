"""The report's text, tables and pictures."""

from __future__ import annotations

import datetime
import math
from pathlib import Path

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeedback,
    QgsGeometry,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QBuffer, QIODevice
from qgis.PyQt.QtGui import QImage

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.api.statuses import PLACED, SURE, Sampled, Status
from ...core.api.words import HOW_WORDS, STATUS_WORDS
from ...core.pipeline import pages, plots
from ..align.record import record_of, reference_to
from ..engine import engine_work
from ..footprints import Footprints
from ..imagery import open_imagery
from ..review.pictures import BEFORE, NOW, Backdrops, Stroke
from .survey import MOST_LISTED, Outcomes, ResultSurvey

_MEANINGS = {
    Status.REVIEW: "Align is in doubt, and nobody has decided",
    Status.ALIGNED: "Moved onto its roof by Align; not checked",
    Status.UNCHANGED: "On its roof already, says Align; not checked",
    Status.ACCEPTED: "A person accepted Align's position",
    Status.MANUAL: "A person moved or reshaped it",
    Status.ADDED: "A person added it, or split it off another",
    Status.REJECTED: "A person kept it as it was",
    Status.GONE: "A person found no such building",
    Status.MERGED: "A person made it part of another",
    Status.CANT_TELL: "A person looked, and could not tell",
    Status.NO_IMAGERY: "The imagery does not show it",
    Status.SKIPPED: "It is no polygon",
}
_INK, _MARKS = "#1f6f8b", {Status.GONE: "#d7263d", Status.ADDED: "#2e9e44"}
_PICTURE_PIXELS, _PICTURE_QUALITY = 240, 80
_Z_95 = 1.96
_NOT_RECORDED = "Not recorded"


class Report:
    """Make it on the layers' thread; ask for its `html` on any. Unsaved edits are in it."""

    def __init__(
        self,
        result: QgsVectorLayer,
        imagery: QgsRasterLayer | None,
        context: QgsCoordinateTransformContext,
        chosen: list[int] | None = None,
    ) -> None:
        self._result = Footprints(result, context, chosen)
        if not fields.is_result(result.fields().names()):
            raise InputError(f"{result.name()} is not a result of Align; align it first.")
        record_of(result)  # refuses a newer format
        self._originals, self._name = self._result.originals, _public_name(result)
        self._is_part = chosen is not None or bool(result.subsetString())
        self._backdrops = None
        if imagery is not None:
            self._backdrops = Backdrops(open_imagery(imagery, context), result.crs(), context)

    def html(self, feedback: QgsFeedback) -> str:
        survey = ResultSurvey(self._result, feedback)
        if not len(survey.outcomes):
            raise InputError(f"{self._result.name} has no features; check its filter or selection.")
        part = " It covers only a selected or filtered part of the layer." * self._is_part
        return pages.page(
            f"Building footprints: {self._name}",
            pages.paragraph(
                f"The state of {len(survey.outcomes):,} footprints on {datetime.date.today()}."
                f"{part} They were aligned to the roofs as the imagery shows them, which on "
                "oblique imagery is not their ground position."
            ),
            *_outcomes(survey.outcomes),
            *_error_rate(survey),
            *self._shifts(survey.outcomes),
            *self._before_and_after(survey.pictured, feedback),
            *(text for status in survey.listed for text in self._list(survey, status)),
            *_reviewers(survey),
        )

    def _shifts(self, outcomes: Outcomes) -> list[str]:
        outcomes = outcomes[np.isfinite(outcomes.centres[:, 0])]
        settled = outcomes.has(*SURE, *PLACED)
        moved = settled & outcomes.offsets.any(axis=1)
        if not moved.any():
            return [pages.heading("Shifts"), pages.paragraph("No settled footprint was moved.")]
        offsets = outcomes.offsets[moved]
        lengths, (east, north) = np.hypot(*offsets.T), np.median(offsets, axis=0)
        median, most, largest = np.quantile(lengths, [0.5, 0.9, 1])
        middle = np.median(outcomes.centres[moved], axis=0)
        places = (outcomes.centres - middle) @ self._originals.ground.jacobian(*middle).T
        marks = [(places[outcomes.has(status)], colour) for status, colour in _MARKS.items()]
        return [
            pages.heading("Shifts"),
            pages.paragraph(
                f"Of the {settled.sum():,} that are aligned, unchanged, accepted or corrected, "
                f"{moved.sum():,} moved: half of them by up to {median:.1f} m, nine in ten by "
                f"up to {most:.1f} m, and the furthest by {largest:.1f} m. The median shift is "
                f"{abs(east):.1f} m {'east' if east >= 0 else 'west'} and "
                f"{abs(north):.1f} m {'north' if north >= 0 else 'south'}."
            ),
            pages.plot(plots.histogram(lengths, math.ceil(largest), _INK), "Lengths in metres"),
            pages.plot(plots.scatter([(offsets, _INK)], []), "Each shift, from the middle"),
            pages.plot(plots.rose([(offsets, _INK)]), "Their directions"),
            pages.plot(
                plots.shift_map(places[settled], outcomes.offsets[settled], _INK, marks),
                "The mean shift in each part of the area. Red dots are gone, green ones added.",
                wide=True,
            ),
        ]

    def _before_and_after(self, features: list[QgsFeature], feedback: QgsFeedback) -> list[str]:
        if self._backdrops is None:
            return []
        figures, work = [], engine_work(feedback)
        for feature, old in zip(features, self._originals.outlines(features)):
            status, new = Status(feature[fields.STATUS]), feature.geometry()
            subject = QgsGeometry.collectGeometry([new, old] if old else [new]).boundingBox()
            before = [] if old is None else [Stroke(old, BEFORE, 2, dashed=True)]
            after = [] if status is Status.GONE else [Stroke(new, NOW, 2)]
            if backdrop := self._backdrops.around(subject, _PICTURE_PIXELS, work):
                pair = map(backdrop.outlined, (before, after))
                name = self._source_id(feature)
                caption = (
                    f"{STATUS_WORDS[status]}{f', id {name}' if name else ''}: before and after"
                )
                figures.append(pages.pictures(map(_jpeg, pair), caption))
        if not figures:
            return []
        return [pages.heading("Before and after"), pages.paragraph("Drawn at random."), *figures]

    def _list(self, survey: ResultSurvey, status: Status) -> list[str]:
        features, count = survey.listed[status], survey.outcomes.has(status).sum()
        if not features:
            return []
        by, notes = (self._originals.column(features, name) for name in (fields.BY, fields.NOTE))
        rows = []
        for feature, name, note in zip(features, by, notes):
            longitude, latitude = self._originals.ground.degrees(
                *feature.geometry().boundingBox().center()
            )
            source = self._source_id(feature)
            source = f"Split off {source}" if source and status is Status.ADDED else source or "New"
            rows.append(
                [source, f"{latitude:.6f}, {longitude:.6f}", str(name or ""), str(note or "")]
            )
        cut = f"These are the first {MOST_LISTED}; the layer has them all."
        return [
            pages.heading(f"{STATUS_WORDS[status]}: {count:,}"),
            *([pages.paragraph(cut)] if count > MOST_LISTED else []),
            pages.table(["Id in the original", "Latitude, longitude", "By", "Note"], rows),
        ]

    def _source_id(self, feature: QgsFeature) -> str:
        (value,) = self._originals.column([feature], fields.SOURCE_ID)
        return "" if value is None else str(value)


def _outcomes(outcomes: Outcomes) -> list[str]:
    rows = []
    for status, words in STATUS_WORDS.items():
        some = outcomes.has(status)
        details = {
            "reshaped": outcomes.reshaped & (status is Status.MANUAL),
            "in bulk, unseen": outcomes.in_bulk,
        }
        counted = [f"{n:,} {text}" for text, mask in details.items() if (n := (some & mask).sum())]
        meaning = _MEANINGS[status] + (f" ({', '.join(counted)})" if counted else "")
        if some.any():
            rows.append([words, f"{some.sum():,}", f"{some.mean():.1%}", meaning])
    seen = (outcomes.has(*PLACED, Status.ADDED) & ~outcomes.in_bulk).sum()
    return [
        pages.heading("Outcomes"),
        pages.table(["Outcome", "Buildings", "Share", "Meaning"], rows),
        pages.paragraph(f"Confirmed by a person: {seen:,}. Decisions in bulk are not among them."),
    ]


def _error_rate(survey: ResultSurvey) -> list[str]:
    wrong, right = (survey.sampled[one.value] for one in (Sampled.WRONG, Sampled.RIGHT))
    text = "No random sample was checked, so it is not known how often Align was wrong unnoticed."
    if wrong + right:
        low, high = wilson_interval(wrong, wrong + right)
        text = (
            f"A person checked {wrong + right:,} buildings, drawn at random from those that Align "
            f"was sure of and nobody had looked at, and found {wrong:,} wrong: "
            f"{wrong / (wrong + right):.1%}. With 95% confidence, the rate among all such "
            f"buildings is between {low:.1%} and {high:.1%}."
        )
    return [pages.heading("Error rate"), pages.paragraph(text)]


def wilson_interval(hits: int, count: int) -> tuple[float, float]:
    """At 95%. Unlike the usual one, it holds for few hits or none."""
    middle = (hits + _Z_95**2 / 2) / (count + _Z_95**2)
    reach = _Z_95 * math.sqrt(hits * (count - hits) / count + _Z_95**2 / 4) / (count + _Z_95**2)
    return max(middle - reach, 0), min(middle + reach, 1)


def _reviewers(survey: ResultSurvey) -> list[str]:
    if not survey.efforts:
        return [pages.heading("Who reviewed"), pages.paragraph("Nobody has yet.")]
    ways: dict[str | None, str] = {how.value: words for how, words in HOW_WORDS.items()}
    if any(effort.counts[None] for effort in survey.efforts.values()):
        ways[None] = _NOT_RECORDED
    rows = [
        [
            str(name or _NOT_RECORDED),
            *(f"{effort.counts[how]:,}" for how in ways),
            " to ".join(sorted({min(effort.days, default=""), max(effort.days, default="")})),
        ]
        for name, effort in survey.efforts.items()
    ]
    return [
        pages.heading("Who reviewed"),
        pages.table(["Name", *ways.values(), "When"], sorted(rows)),
    ]


def _public_name(layer: QgsVectorLayer) -> str:
    """A layer may be named after its path or its address, neither of which is to be passed on."""
    reference = reference_to(layer)
    if any(sign in reference.name for sign in "/\\") or not reference.name:
        return reference.table or Path(reference.path).stem or "a result of Align"
    return reference.name


def _jpeg(picture: QImage) -> bytes:
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    picture.save(buffer, "JPEG", _PICTURE_QUALITY)
    return buffer.data().data()
