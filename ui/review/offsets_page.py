"""The layer's offsets, as arrows on the map and as plots."""

from __future__ import annotations

import functools
import math

import numpy as np
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from ...core.api.review import FitPrior, Gaussian
from ...core.api.statuses import OPEN, PLACED, Status
from ...core.pipeline import plots
from ...gis.background import Relay
from ...gis.engine import ENGINE
from ...gis.review.ledger import States
from ..plot import Plot
from ..widgets import plain_label
from .reviewer import Reviewer

_ARROWS = "Arrows on the map"
# Darker than the map's colours, so that they hold on light and dark backgrounds alike.
_DOTS = (
    ("aligned", (Status.ALIGNED, Status.UNCHANGED), "#1f9fb5"),
    ("to review", (Status.REVIEW,), "#e08a00"),
    ("confirmed", PLACED, "#2fa84f"),
)


class OffsetsPage(QWidget):
    def __init__(self, canvas: QgsMapCanvas, reviewer: Reviewer) -> None:
        super().__init__()
        self._canvas, self._reviewer, self._relay = canvas, reviewer, Relay()
        self.arrows, self.scatter, self.rose = QCheckBox(_ARROWS), Plot(), Plot()
        self.caption = plain_label()
        legend = [f'<span style="color:{colour}">●</span> {name}' for name, _, colour in _DOTS]
        dials = QHBoxLayout()
        dials.addWidget(self.scatter)
        dials.addWidget(self.rose)
        layout = QVBoxLayout(self)
        layout.addWidget(self.arrows)
        layout.addLayout(dials, 1)
        layout.addWidget(QLabel(" &nbsp; ".join(legend)))
        layout.addWidget(self.caption)

        self._relay.failed.connect(reviewer.failed)
        for signal in (self.arrows.toggled, canvas.extentsChanged, reviewer.review.changed):
            signal.connect(self._draw_arrows)
        reviewer.review.changed.connect(self._fit)

    def shut_down(self) -> None:
        self._relay.drop()
        self._canvas.extentsChanged.disconnect(self._draw_arrows)

    def showEvent(self, event: QShowEvent) -> None:
        self._fit()

    def _draw_arrows(self) -> None:
        times = self._reviewer.overlay.show_field(self.arrows.isChecked())
        self.arrows.setText(_ARROWS if times == 1 else f"{_ARROWS}, {times} times their length")

    def _fit(self) -> None:
        if not self.isVisible():
            return
        states = self._reviewer.ledger.states
        states = states[states.has(*OPEN, *PLACED)]
        if len(states):
            weights = np.where(states.has(*PLACED), 1, states.confidence)
            call = ENGINE.submit(FitPrior(states.offsets, weights))
            self._relay.follow(call.future, functools.partial(self._plot, states))

    def _plot(self, states: States, prior: Gaussian) -> None:
        ink = self.scatter.ink
        clouds = [(states.offsets[states.has(*statuses)], colour) for _, statuses, colour in _DOTS]
        self.scatter.draw(plots.scatter(clouds, [(prior, ink)], ink))
        self.rose.draw(plots.rose([(states.offsets, _DOTS[0][2])], ink))
        (east, north), (narrow, wide) = prior.mean, np.sqrt(np.linalg.eigvalsh(prior.covariance))
        bearing = round(math.degrees(math.atan2(east, north))) % 360
        self.caption.setText(
            f"The usual shift is {math.hypot(east, north):.1f} m towards {bearing}°, give or take "
            f"{wide:.1f} m one way and {narrow:.1f} m the other. The ellipses hold most shifts."
        )
