"""The real scenes in memory, for fitting and ablating `auto` through the pipeline, without QGIS.

Besides the data's own cases there are some made here from its true outlines.
"""

import dataclasses
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import shapely
from scipy import sparse
from shapely import affinity

from roofpin.core.align import cues, search, service, verdict
from roofpin.core.align.outlines import centres, polygons_of, translated
from roofpin.core.align.walls import join
from roofpin.core.api.align import Evidence, Measure, Shapes, Solve
from roofpin.core.api.statuses import Status
from roofpin.core.engine.job import Job
from roofpin.core.geometry import iou
from roofpin.core.pipeline.align.options import Options
from roofpin.core.pipeline.align.scene import Scene
from roofpin.core.pipeline.reading import Reading
from roofpin.core.pipeline.work import Call, Work
from roofpin.core.standalone.rasters import open_raster
from support.data import DATA

SIMULATED = ("shift", "lean", "scatter", "rough", "aligned")
FAR = ("beyond", "far", "towers")
OWN_CASES = ("storeys", "seam", "merged", "misshapen", "sparse", "elsewhere")
CASES = ("real", *SIMULATED, *FAR, *OWN_CASES)


@dataclass(frozen=True)
class EvidenceWithCues(Evidence):
    cues: np.ndarray


class Recorder:
    """A runner that answers at once, and keeps what the weights are applied to."""

    def submit(self, request):
        if isinstance(request, Measure):
            answer, values = search.measure_with_cues(request, Job())
            evidence = EvidenceWithCues(*answer.evidence.columns(), values.cpu().numpy())
            answer = dataclasses.replace(answer, evidence=evidence)
        elif isinstance(request, Solve):
            self.solving = request
            answer, _ = verdict.solve_with_signs(request, Job())
        else:
            answer = service.HANDLERS[type(request)](request, Job())
        call = Call(lambda: None)
        call.future.set_result(answer)
        return call


@dataclass
class Trial:
    """Shapes are in the imagery's CRS; answers are None where unknown. `measure`, then `solve`."""

    imagery: Path
    case: str
    shapes: np.ndarray
    answers: np.ndarray
    phantom: np.ndarray

    @property
    def scene(self):
        return self.imagery.parent.name

    @property
    def place(self):
        return self.scene.split("_")[0]

    @property
    def known(self):
        return ~shapely.is_missing(self.answers)

    def measure(self):
        count, work = len(self.shapes), Work(Recorder())
        shapes = Shapes.of(list(shapely.to_wkb(self.shapes)))
        reading = Reading.unaligned(np.arange(count), shapes, np.zeros(count, bool))
        with open_raster(self.imagery) as imagery:
            scene = Scene(reading, imagery, Options(), work)
            scene.measure(work)
            self.to_ground = imagery.ground.jacobian(*imagery.extent.centre)
        scene.solve(scene.decisions(), work)
        self.solving = work.runner.solving
        # Each footprint's row in that request, or -1 if it was not seen.
        rows = np.where(scene.evidence.seen, np.cumsum(scene.evidence.seen) - 1, -1)
        self.group = np.append(rows, -1)[scene.layout.group_of]
        self.before = self.iou_at(np.zeros((len(self.solving.positions), 2)))

    def rescored(self):
        """The request to solve, with scores from the present weights."""
        evidence = self.solving.evidence
        scores = (evidence.cues * list(cues.WEIGHTS.values())).sum(-1).astype(np.float16)
        return dataclasses.replace(
            self.solving, evidence=dataclasses.replace(evidence, scores=scores)
        )

    def solve(self):
        self.solution, self.signs = verdict.solve_with_signs(self.rescored(), Job())
        seen = self.group >= 0
        self.passed = self.solution.has(Status.ALIGNED, Status.UNCHANGED)[self.group] & seen
        self.iou = self.iou_at(self.solution.offsets)

    def moved(self, offsets):
        each = offsets[self.group] * (self.group >= 0)[:, None]
        return translated(self.shapes, each @ np.linalg.inv(self.to_ground).T)

    def iou_at(self, offsets):
        """For (groups, 2) offsets. NaN where the answer is unknown, and 0 for a phantom."""
        return iou(self.moved(offsets), self.answers) * ~self.phantom

    def true_offsets(self):
        """(groups, 2) metres; NaN where unknown."""
        rows = self.known & ~self.phantom & (self.group >= 0)
        offsets = np.full((len(self.solving.positions), 2), np.nan)
        shifts = centres(self.answers[rows]) - centres(self.shapes[rows])
        offsets[self.group[rows]] = shifts @ self.to_ground.T
        return offsets

    def figures(self):
        real = self.known & ~self.phantom
        after, passed = self.iou[real], self.passed[real]
        samples = {
            "iou": after,
            "harmed": after < self.before[real] - 0.1,
            "passed": passed,
            "passed_wrong": after[passed] < 0.5,
            "phantoms_flagged": ~self.passed[self.phantom],
            "queued": ~self.passed & (self.group >= 0),
        }
        return {name: values.mean() for name, values in samples.items() if len(values)}


def table(trials):
    """Each case's figures, averaged over scenes as the data's scorer does."""
    values = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        for name, value in trial.figures().items():
            values[trial.case][name].append(value)
    return {case: {name: np.mean(v) for name, v in row.items()} for case, row in values.items()}


def load_trials(cases=CASES):
    trials = []
    for case in cases:
        stored = "aligned" if case in OWN_CASES else case
        for folder in ("align", "misaligned", "far"):
            for answers in sorted(DATA.glob(f"{folder}/*/answers.gpkg")):
                if answers.with_name(f"{stored}.gpkg").exists():
                    trials.append(_trial(answers, stored, case))
    return trials


def _trial(answers, stored, case):
    path = answers.with_name("image.tif")
    if not path.exists():
        path = DATA / "align" / answers.parent.name / "image.tif"
    with open_raster(path) as imagery:
        crs, to_ground = imagery.crs, imagery.ground.jacobian(*imagery.extent.centre)
    given = geopandas.read_file(answers.with_name(f"{stored}.gpkg")).to_crs(crs)
    truth = geopandas.read_file(answers, layer=stored).to_crs(crs).set_index("bid")
    truth = truth.set_geometry(_valid(truth), crs=crs).reindex(given["bid"])
    shapes, right = _valid(given), np.array(truth.geometry)
    phantom = np.array(truth["phantom"] == 1)
    if case in OWN_CASES:
        random = np.random.default_rng(zlib.crc32(f"{path.parent.name} {case}".encode()))
        shapes, right = _displaced(case, right, to_ground, random)
        phantom = np.full(len(shapes), case == "elsewhere")
    return Trial(path, case, shapes, right, phantom)


def _valid(frame):
    return polygons_of(Shapes.of(list(frame.geometry.force_2d().to_wkb())))


def _displaced(case, roofs, to_ground, random):
    """Footprints and answers for one of OWN_CASES.

    storeys: a lean, which is 9 to 14 m longer for a fifth of the buildings. seam: opposite leans in
    the two halves of the scene. merged: up to five roofs within 2 m of each other under one
    outline. misshapen: a lean, and an eighth of the outlines far too long or short. sparse: a lean,
    and only five of the buildings. elsewhere: the layer turned half round, so that its streets run
    as the imagery's do, but nothing belongs.
    """
    if case == "elsewhere":
        middle = centres(roofs).mean(axis=0)
        return shapely.transform(roofs, lambda points: 2 * middle - points), roofs
    if case == "merged":
        roofs = _merged(roofs, 1 / np.linalg.norm(to_ground, axis=0).mean())
    if case == "sparse":
        roofs = random.choice(roofs, 5, replace=False)
    groups = join(roofs, np.broadcast_to(to_ground, (len(roofs), 2, 2)))
    lengths = random.uniform(2, 8, len(roofs))[groups]
    if case == "storeys":
        lengths += (random.uniform(9, 14, len(roofs)) * (random.random(len(roofs)) < 0.2))[groups]
    if case == "seam":
        x = (np.bincount(groups, centres(roofs)[:, 0]) / np.bincount(groups))[groups]
        lengths *= np.where(x < np.median(x), -1, 1)
    lean = lengths * np.exp(2j * np.pi * random.random())
    offsets = (
        np.column_stack([lean.real, lean.imag]) + random.normal(0, 0.4, (len(roofs), 2))[groups]
    )
    shapes = translated(roofs, offsets @ np.linalg.inv(to_ground).T)
    if case == "misshapen":
        for row in np.flatnonzero(np.bincount(groups)[groups] == 1)[::8]:
            factor = random.uniform(1.6, 2.8) ** random.choice([-1, 1])
            shapes[row] = affinity.scale(shapes[row], *random.permutation([1, factor]))
    return shapes, roofs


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
