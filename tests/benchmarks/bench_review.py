"""How quickly the review answers on 100,000 buildings, and how much a short review repairs.

Name `speed` or `repair` as an argument to run only that part.
"""

import contextlib
import functools
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from qgis.core import QgsFeatureRequest, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QWidget

from roofpin.core.api.missing import TRAITS
from roofpin.core.api.statuses import OPEN, Status
from roofpin.core.geometry import iou
from roofpin.core.pipeline.proposal_file import StoredProposal
from roofpin.gis.align.style import style_by_status
from roofpin.gis.export.choice import Choice
from roofpin.gis.review.edits import save_edits
from roofpin.gis.review.proposals import Proposals
from roofpin.gis.review.queue import Queue
from roofpin.ui.review.missing.search_control import SearchControl
from roofpin.ui.review.workbench import Workbench
from support.data import DATA, ROOT
from support.mosaic import write_mosaic
from support.processing import run, start_qgis
from support.review import CONTEXT, apply, bids, decide, drag, open_review, pixel_of

BUILDINGS, REPEATS, LOOK_SECONDS = 100_000, 15, 0.5
BUDGET = 0.1


def speed(folder):
    imagery, footprints = write_mosaic(ROOT / "build" / "bench" / "mosaic", BUILDINGS)
    result = run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=folder / "large.gpkg")["OUTPUT"]
    layers = [QgsVectorLayer(result, "Result"), QgsRasterLayer(str(imagery), "Imagery")]
    style_by_status(layers[0])
    QgsProject.instance().addMapLayers(layers)
    canvas, dock = QgsMapCanvas(), QWidget()
    canvas.setCachingEnabled(True)  # these three as in the application
    canvas.setParallelRenderingEnabled(True)
    canvas.enableAntiAliasing(True)
    canvas.setDestinationCrs(layers[0].crs())
    canvas.setLayers(layers)
    canvas.resize(1366, 768)
    canvas.setExtent(layers[0].extent())
    canvas.show()

    with timed(f"\nOpening {layers[0].featureCount():,} buildings"):
        bench = Workbench(canvas, open_review(layers[0], imagery), dock, SearchControl(dock))
    reviewer = bench.reviewer
    canvas.setMapTool(bench.tool)

    def drop():
        start = pixel_of(canvas, layers[0], reviewer.ledger.centres[reviewer.queue.current])
        drag(canvas, start, start + QPoint(25, -20))

    def key(code):
        return lambda: QTest.keyClick(canvas, code)

    actions = {
        "step (N)": key(Qt.Key.Key_N),
        "nudge, re-solve": key(Qt.Key.Key_Left),
        "rotate (Q)": key(Qt.Key.Key_Q),
        "drop, snap, re-solve": drop,
        "accept, re-solve, step (A)": key(Qt.Key.Key_A),
    }
    times = {name: [] for name in actions}
    for _ in range(REPEATS):
        for name, action in actions.items():
            if "accept" in name:
                reviewer.next()  # to an undecided building
            spin(2 * LOOK_SECONDS if "accept" in name else LOOK_SECONDS)
            times[name].append(until_drawn(canvas, reviewer, action))
    assert layers[0].undoStack().count() == 4 * REPEATS
    times.update(sheets(bench))
    times.update(proposals(bench))
    print(f"{'from key or drop to drawn map':32}{'median ms':>10}{'worst ms':>10}")
    for name, taken in times.items():
        print(f"{name:32}{1e3 * np.median(taken):10.0f}{1e3 * max(taken):10.0f}")
    deliver(bench, QgsVectorLayer(shutil.copy(footprints, folder), "Original"), imagery, folder)
    bench.shut_down()
    layers[0].rollBack()


def sheets(bench):
    """From the key to a painted sheet."""
    times = {"first sheet (V)": [], "accept, next sheet (Enter)": []}

    def until_painted(name, action):
        started = time.perf_counter()
        action()
        while not bench.sheet.thumbnails.pictures:
            spin(10, bench.sheet.thumbnails.changed)
        times[name].append(time.perf_counter() - started)
        spin(2 * LOOK_SECONDS)

    for _ in range(REPEATS // 3):
        until_painted("first sheet (V)", lambda: QTest.keyClick(bench.tool.canvas(), Qt.Key.Key_V))
        until_painted("accept, next sheet (Enter)", bench.sheet.accept_button.click)
        bench.sheet.reject()
    return times


def proposals(bench):
    """With a proposal of random traits beside every tenth building."""
    random, canvas = np.random.default_rng(0), bench.tool.canvas()
    places = bench.review.ledger.centres[::10] + 12
    shapes = shapely.to_wkb(shapely.box(*places.T, *(places + 5).T))
    traits = random.normal(size=(len(shapes), TRAITS))
    traits /= np.linalg.norm(traits, axis=1, keepdims=True)
    found = zip(shapes, random.uniform(0.5, 1, len(shapes)).tolist(), traits.tolist())
    bench.proposals.receive([StoredProposal(*one) for one in found])
    with timed(f"Opening {len(shapes):,} proposals"):
        Proposals(bench.review).close()
    bench.setCurrentWidget(bench.missing_page)
    keys = {"add a proposal, step (A)": Qt.Key.Key_A, "dismiss a proposal, step (X)": Qt.Key.Key_X}
    times = {name: [] for name in keys}
    for _ in range(REPEATS):
        for name, code in keys.items():
            spin(LOOK_SECONDS)
            press = functools.partial(QTest.keyClick, canvas, code)
            times[name].append(until_drawn(canvas, bench.reviewer, press))
    assert bench.proposals.fates.dismissed.sum() == REPEATS
    bench.setCurrentWidget(bench.queue_page)
    return times


@contextlib.contextmanager
def timed(name):
    started, used = time.perf_counter(), time.process_time()
    yield
    print(
        f"{name}: {time.perf_counter() - started:.1f} s ({time.process_time() - used:.1f} of CPU)"
    )


def deliver(bench, original, imagery, folder):
    review, report = bench.review, folder / "report.html"
    steps = {
        "Accepting the rest in bulk": lambda: review.write(
            review.decide_all(review.ledger.open_rows(), Status.ACCEPTED).result()
        ),
        "Saving": lambda: save_edits(review.layer),
        "Checking and applying": lambda: apply(review.layer, original, Choice.TRUSTED),
        "The report": lambda: run("report", INPUT=review.layer, IMAGERY=imagery, OUTPUT=report),
    }
    for name, step in steps.items():
        with timed(name):
            step()
    print(f"The report takes {report.stat().st_size / 1e3:.0f} kB")
    original.rollBack()


def spin(seconds, or_until=None):
    loop = QEventLoop()
    QTimer.singleShot(round(1e3 * seconds), loop.quit)
    if or_until is not None:
        or_until.connect(loop.quit)
    loop.exec()


def until_drawn(canvas, reviewer, action):
    started = time.perf_counter()
    action()
    while reviewer.is_busy:
        spin(10, reviewer.updated)
    spin(10, canvas.mapCanvasRefreshed)
    canvas.viewport().repaint()
    return time.perf_counter() - started


def repair(folder):
    """Place the head of the queue from the answers. Every building of a terrace is counted."""
    before, after, fixed = [], [], 0
    for footprints in sorted(DATA.glob("align/*/lean.gpkg")):
        imagery, output = (
            footprints.with_name("image.tif"),
            folder / f"{footprints.parent.name}.gpkg",
        )
        run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=output)
        review = open_review(output, imagery)
        answers = QgsVectorLayer(f"{footprints.with_name('answers.gpkg')}|layername=lean")
        ledger, order = review.ledger, bids(review)
        roofs = shapes_of(answers, order, review.layer.crs())
        before.append(iou(shapes_of(review.layer, order), roofs))
        queue = Queue(ledger)
        queue.statuses = OPEN
        while ledger.progress()[1] < int(BUDGET * len(order)):
            place(review, queue.advance(), roofs)
        fixed += ledger.progress()[1]
        after.append(iou(shapes_of(review.layer, order), roofs))
        review.close()
        review.layer.rollBack()
    before, after = np.concatenate(before), np.concatenate(after)
    print(f"\nPlacing {fixed} of {len(before)} buildings of `lean` ({fixed / len(before):.1%})")
    print(f"{'off the roof':32}{'before':>10}{'after':>10}{'removed':>10}")
    for least in (0.5, 0.75):
        was, now = (before < least).sum(), (after < least).sum()
        print(f"{f'IoU under {least}':32}{was:10}{now:10}{1 - now / was:10.0%}")


def place(review, row, roofs):
    """Drag a building to its answer, then detach and place any that came along wrongly."""
    ledger = review.ledger

    def answer(row):
        way = shapely.bounds(roofs[row]).reshape(2, 2).mean(axis=0) - ledger.centres[row]
        return ledger.states.offsets[row] + ledger.to_ground[row] @ way

    edit = decide(review, row, Status.MANUAL, answer(row))
    for joined in edit.rows[: edit.own]:
        if np.hypot(*answer(joined) - ledger.states.offsets[joined]) > 0.5:
            decide(review, joined, Status.MANUAL, answer(joined), alone=True)


def shapes_of(layer, order, crs=None):
    features = layer.getFeatures(QgsFeatureRequest().setDestinationCrs(crs or layer.crs(), CONTEXT))
    wkb = {feature["bid"]: feature.geometry().asWkb().data() for feature in features}
    return shapely.make_valid(shapely.from_wkb([wkb[bid] for bid in order]))


if __name__ == "__main__":
    start_qgis()
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("speed", "repair"):
            {"speed": speed, "repair": repair}[part](Path(scratch))
