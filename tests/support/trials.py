"""The real scenes in memory, for fitting and ablating `auto` without files in between.

Besides the data's own cases there are some made here from its true outlines.
"""

import dataclasses
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeatureRequest,
    QgsRasterLayer,
    QgsVectorLayer,
)
from scipy import sparse

from roofpin.core.align import pyramid, verdict
from roofpin.core.align.outlines import centres, polygons_of, translated
from roofpin.core.align.walls import join
from roofpin.core.api.align import Measure, Shapes, Solve
from roofpin.core.api.statuses import NO_STATUS, Status
from roofpin.core.engine.job import Job
from roofpin.core.engine.threads import ThreadRunner
from roofpin.core.geometry import iou
from roofpin.core.pipeline.align.options import Options
from roofpin.core.pipeline.align.scene import Scene
from roofpin.core.pipeline.reading import Reading
from roofpin.core.pipeline.work import Work
from roofpin.gis.imagery import open_imagery
from support.data import DATA

CASES = ("shift", "lean", "scatter", "rough", "real", "aligned")
OWN_CASES = ("steep", "seam", "merged", "beyond")


@dataclass
class Trial:
    """Shapes are in the imagery's CRS, group by group; answers are None where unknown."""

    scene: str
    case: str
    shapes: np.ndarray
    answers: np.ndarray
    phantom: np.ndarray
    measuring: Measure
    solving: Solve

    @property
    def place(self):
        return self.scene.split("_")[0]

    @property
    def known(self):
        return ~shapely.is_missing(self.answers)

    def measure(self):
        evidence, self.cues = pyramid.measure_with_cues(self.measuring, Job())
        self.solving = dataclasses.replace(self.solving, evidence=evidence)

    def solve(self):
        solution, self.signs = verdict.solve_with_signs(self.solving, Job())
        self.solution = solution[self.solving.groups]
        self.passed = self.solution.has(Status.ALIGNED, Status.UNCHANGED)
        self.iou = self.iou_at(self.solution.offsets)

    def iou_at(self, offsets):
        """NaN where the answer is unknown, and 0 for a phantom."""
        to_ground = self.solving.to_ground[self.solving.groups]
        moved = translated(self.shapes, np.linalg.solve(to_ground, offsets[..., None])[..., 0])
        return iou(moved, self.answers) * ~self.phantom

    def true_offsets(self):
        """(groups, 2) metres; NaN where unknown."""
        groups, known = self.solving.groups[self.known], self.known
        shifts = centres(self.answers[known]) - centres(self.shapes[known])
        offsets = np.full((len(self.solving.positions), 2), np.nan)
        offsets[groups] = np.einsum("nij,nj->ni", self.solving.to_ground[groups], shifts)
        return offsets

    def figures(self):
        real = self.known & ~self.phantom
        iou, passed = self.iou[real], self.passed[real]
        before = self.iou_at(0 * self.solution.offsets)[real]
        samples = iou, iou < before - 0.1, passed, iou[passed] < 0.5, ~self.passed[self.phantom]
        names = "iou", "harmed", "passed", "passed_wrong", "phantoms_flagged"
        return {name: values.mean() for name, values in zip(names, samples) if len(values)}


def table(trials):
    """Each case's figures, averaged over scenes as the data's scorer does."""
    values = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        for name, value in trial.figures().items():
            values[trial.case][name].append(value)
    return {case: {name: np.mean(v) for name, v in row.items()} for case, row in values.items()}


def load_trials(cases=CASES + OWN_CASES):
    trials = []
    for answers in sorted(DATA.glob("align/*/answers.gpkg")):
        folder, patches = answers.parent, {}
        layer = QgsRasterLayer(str(folder / "image.tif"))
        imagery = open_imagery(layer, QgsCoordinateTransformContext())
        for case in cases:
            stored = "aligned" if case in OWN_CASES else case
            if not (folder / f"{stored}.gpkg").exists():
                continue
            given = _read(folder / f"{stored}.gpkg", imagery)
            truth = _read(f"{answers}|layername={stored}", imagery)
            shapes = np.array([shape for shape, _ in given.values()])
            right, phantom = map(np.array, zip(*(truth.get(bid, (None, False)) for bid in given)))
            if case in OWN_CASES:
                shapes, right = _displaced(case, right, imagery, np.random.default_rng(len(trials)))
                phantom = np.full(len(shapes), case == "beyond")
            trials.append(_trial(folder.name, case, shapes, right, phantom, imagery, patches))
    return trials


def town_trial(town, footprints, answers, phantom):
    with tempfile.TemporaryDirectory() as folder:
        layer = QgsRasterLayer(str(town.write_image(Path(folder) / "town.tif")))
        imagery = open_imagery(layer, QgsCoordinateTransformContext())
        return _trial("town", "synthetic", footprints, answers, phantom, imagery, {})


def _read(source, imagery):
    layer = QgsVectorLayer(str(source))
    request = QgsFeatureRequest().setDestinationCrs(imagery.crs, QgsCoordinateTransformContext())
    features = list(layer.getFeatures(request))
    shapes = polygons_of(Shapes.of([f.geometry().asWkb().data() for f in features]))
    flags = [bool(f.attributeMap().get("phantom")) for f in features]
    return dict(zip((f["bid"] for f in features), zip(shapes, flags)))


def _trial(name, case, shapes, answers, phantom, imagery, patches):
    count = len(shapes)
    reading = Reading(
        np.arange(count),
        Shapes.of(list(shapely.to_wkb(shapes))),
        np.zeros(count, bool),
        np.zeros((count, 2)),
        np.full(count, NO_STATUS),
        np.zeros(count),
    )
    scene = Scene(reading, imagery, Options(), Work(ThreadRunner(1)))
    search, groups, rows = scene.search, scene.layout.groups, scene.layout.members
    if not patches:
        margin = 90 / np.linalg.norm(groups.to_ground[0], axis=0).min()
        patches[name] = imagery.read(imagery.extent.buffered(margin), search.fine)
    wkb, group = scene.layout.select(np.arange(len(groups)))
    measuring = Measure(patches[name], wkb, group, search, scene.guide)
    solving = Solve(
        wkb,
        group,
        groups.to_ground,
        groups.positions,
        None,
        scene.decisions(),
        scene.guide,
        search,
        scene.min_shift,
        search.max_shift,
    )
    return Trial(name, case, shapes[rows], answers[rows], phantom[rows], measuring, solving)


def _displaced(case, roofs, imagery, random):
    """Footprints and answers for one of OWN_CASES.

    steep: a lean of 2 to 13 m. seam: opposite leans in the two halves of the scene. merged: up to
    five roofs within 2 m of each other under one outline. beyond: 20 to 30 m, out of reach.
    """
    to_ground = imagery.ground.jacobian(*imagery.extent.centre)
    if case == "merged":
        roofs = _merged(roofs, 1 / np.linalg.norm(to_ground, axis=0).mean())
    groups = join(roofs, np.broadcast_to(to_ground, (len(roofs), 2, 2)))
    lengths = random.uniform(2, 13 if case == "steep" else 8, len(roofs))[groups]
    if case == "seam":
        x = (np.bincount(groups, centres(roofs)[:, 0]) / np.bincount(groups))[groups]
        lengths *= np.where(x < np.median(x), -1, 1)
    if case == "beyond":
        lengths = np.full(len(roofs), random.uniform(20, 30))
    lean = lengths * np.exp(2j * np.pi * random.random())
    offsets = (
        np.column_stack([lean.real, lean.imag]) + random.normal(0, 0.4, (len(roofs), 2))[groups]
    )
    return translated(roofs, offsets @ np.linalg.inv(to_ground).T), roofs


def _merged(roofs, metre):
    near = shapely.STRtree(roofs).query(roofs, "dwithin", 2 * metre)
    links = sparse.csr_array((np.ones(near.shape[1]), near))
    free, merged = np.ones(len(roofs), bool), []
    for first in range(len(roofs)):
        if free[first]:
            members = [first, *(r for r in links[[first]].indices if free[r] and r != first)][:5]
            free[members] = False
            grown = shapely.union_all(
                shapely.buffer(roofs[members], 1.5 * metre, join_style="mitre")
            )
            merged.append(grown.buffer(-1.5 * metre, join_style="mitre"))
    return np.array(merged)
