"""Roofs that the layer lacks are found, reviewed across a crash and a moved folder, and applied."""

import json

import numpy as np
import shapely
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest

from roofpin.core.geometry import iou
from roofpin.gis.review.sources import proposal_file_of
from roofpin.scripts.town import make_town, write_footprints
from support.review import ReviewAnalyst, by_hand, outlines
from support.scenes import box, memory_layer

TOWN = make_town(blocks=(3, 3))
HOUSES = np.flatnonzero(np.bincount(TOWN.rows)[TOWN.rows] == 1)
UNMAPPED = HOUSES[1::3]
Key = Qt.Key


def play(analyst):
    analyst, job = ReviewAnalyst(analyst.folder), analyst.folder / "job"
    job.mkdir()
    mapped = np.delete(TOWN.displaced(TOWN.leaning_offsets()), UNMAPPED)
    QgsProject.instance().setFileName(str(job / "job.qgz"))
    analyst.align(TOWN.write_image(job / "imagery.tif"), write_footprints(job / "map.gpkg", mapped))
    QgsProject.instance().write()
    analyst.press(Key.Key_M)
    analyst.screenshot("start")
    find(analyst)
    assert analyst.layer.featureCount() == len(mapped)
    one_by_one(analyst)
    with_the_mouse(analyst)
    analyst.click(analyst.bench.missing_page.map_button)
    assert QgsProject.instance().mapLayersByName("Footprints aligned roof map")[0].isValid()
    analyst.screenshot("roof map")
    assert not analyst.messages()
    (analyst.folder / "before.json").write_text(json.dumps(state(analyst)))
    return after_the_crash


def after_the_crash(analyst):
    analyst, project = ReviewAnalyst(analyst.folder), QgsProject.instance()
    analyst.iface.addProject(
        str((analyst.folder / "job").rename(analyst.folder / "moved") / "job.qgz")
    )
    analyst.wait_until(analyst.messages, 20)
    analyst.iface.setActiveLayer(project.mapLayersByName("Footprints aligned")[0])
    analyst.dock = analyst.open_dock("Review")
    analyst.wait_for_review()
    analyst.press(Key.Key_M)
    assert state(analyst) == json.loads((analyst.folder / "before.json").read_text())
    analyst.wait_until(lambda: legend_count(analyst.layer, "added") == state(analyst)[0], 20)

    (dismissed,) = shapely.from_wkb(proposal_file_of(analyst.layer).dismissed_shapes())
    find(analyst)
    proposals = analyst.bench.proposals
    waiting = [shape_of(proposals.shapes[number]) for number in proposals.waiting()]
    assert max(iou(np.array(waiting), np.full(len(waiting), dismissed))) < 0.1
    from_elsewhere(analyst)
    on_a_sheet(analyst)
    across_a_save_that_deletes(analyst)

    original, added = project.mapLayersByName("Footprints")[0], state(analyst)[0]
    count = original.featureCount()
    analyst.click(analyst.dock.export_button)
    assert f"{added} added" in analyst.apply(analyst.open_dock("Export"))
    assert original.commitChanges()
    saved = QgsVectorLayer(original.source())
    assert saved.featureCount() == count + added
    new = outlines(analyst.layer, "rp_status = 'added'")
    assert all(outline in outlines(saved) for outline in new)


def find(analyst):
    page = analyst.bench.missing_page
    analyst.click(page.find_button)
    analyst.wait_until(lambda: "takes about" in page.news.text())
    analyst.screenshot("searching")
    analyst.wait_until(page.find_button.isVisible)
    assert "The search is done" in page.news.text()


def one_by_one(analyst):
    queue, proposals = analyst.bench.proposal_queue, analyst.bench.proposals
    first, left = queue.current, len(proposals.waiting())
    assert left >= 8
    assert first == proposals.waiting()[0]
    assert shapely.contains(TOWN.roofs[UNMAPPED], shape_of(proposals.shapes[first]).centroid).any()
    analyst.screenshot("proposal")
    analyst.press(Key.Key_A)
    QTest.keyClick(analyst.canvas, Key.Key_A)  # too soon to have seen the next
    second = queue.current
    analyst.press(Key.Key_X)
    assert state(analyst) == [1, 1, left - 2]
    analyst.undo()
    assert (queue.current, state(analyst)) == (second, [1, 0, left - 1])
    analyst.undo()
    assert (queue.current, state(analyst)) == (first, [0, 0, left])
    analyst.press(Key.Key_A)
    analyst.press(Key.Key_X)

    analyst.press(Key.Key_C)
    assert analyst.bench.currentWidget() is analyst.bench.queue_page
    analyst.wait_until(lambda: analyst.reviewer.knows_walls)
    analyst.press(Key.Key_S)
    analyst.screenshot("correcting")
    analyst.press(Key.Key_A)
    assert queue.active
    assert state(analyst) == [2, 1, left - 3]


def with_the_mouse(analyst):
    proposals, page = analyst.bench.proposals, analyst.bench.missing_page
    analyst.iface.actionZoomToLayers().trigger()
    last = proposals.waiting()[-1]
    analyst.click_map(proposals.shapes[last].pointOnSurface().asPoint())
    assert analyst.bench.proposal_queue.current == last
    analyst.screenshot("all proposals")
    analyst.click(page.keys.by_letter["A"])
    assert proposals.fates.taken[last]
    view = analyst.canvas.extent()
    analyst.press(Key.Key_B)
    assert analyst.bench.shaper.adding
    corners = [one.toRectF().getCoords() for one in (analyst.canvas.extent(), view)]
    assert np.allclose(*corners, rtol=0, atol=0.01), corners
    analyst.press(Key.Key_M)


def from_elsewhere(analyst):
    """Those that are here already are not doubled, and one that was dismissed stays so."""
    proposals, page, before = analyst.bench.proposals, analyst.bench.missing_page, state(analyst)
    known = [shape_of(shape).buffer(0.05, join_style="mitre") for shape in proposals.shapes]
    known = [shape for shape, old in zip(known, proposals.fates.replaced) if not old]
    wkts = [shape.wkt for shape in (*known, box(10, 1, 6, 4))]
    QgsProject.instance().addMapLayer(memory_layer("Polygon", wkts, "&field=rp_conf:double"), False)
    menu = page.open_button.menu()
    menu.popup(page.open_button.mapToGlobal(QPoint()))
    QTest.mouseClick(
        menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(menu.actions()[0]).center()
    )
    analyst.wait_until(lambda: "Proposals read" in page.news.text(), 20)
    analyst.take_focus()
    assert state(analyst) == [*before[:2], before[2] + 1]


def on_a_sheet(analyst):
    added, dismissed, left = state(analyst)
    sheet = analyst.open_sheet()
    QTest.mouseClick(
        sheet.thumbnails, Qt.MouseButton.LeftButton, pos=sheet.thumbnails.cell(0).center()
    )
    QTest.mouseClick(
        sheet.thumbnails, Qt.MouseButton.RightButton, pos=sheet.thumbnails.cell(1).center()
    )
    analyst.screenshot("sheet", sheet)
    QTest.keyClick(sheet, Key.Key_Return)
    QTest.keyClick(sheet, Key.Key_Escape)
    analyst.take_focus()
    assert state(analyst) == [added + left - 2, dismissed + 1, 1]


def across_a_save_that_deletes(analyst):
    """That makes the review read the result anew. The keys must go on meaning the same."""
    bench, layer, (added, dismissed, left) = analyst.bench, analyst.layer, state(analyst)
    analyst.click(analyst.dock.save_button)
    with by_hand(layer):
        layer.deleteFeature(max(one.id() for one in layer.getFeatures("rp_how = 'sheet'")))
    analyst.click(analyst.dock.save_button)
    analyst.wait_until(lambda: analyst.bench not in (None, bench))
    assert analyst.bench.proposal_queue.active
    assert state(analyst) == [added - 1, dismissed, left + 1]


def state(analyst):
    """How many were added, were dismissed, and are left."""
    added = outlines(analyst.layer, "rp_status = 'added'")
    dismissed = proposal_file_of(analyst.layer).dismissed_shapes()
    return [len(added), len(dismissed), len(analyst.bench.proposals.waiting())]


def legend_count(layer, status):
    category = layer.renderer().categoryIndexForValue(status)
    return layer.featureCount(layer.renderer().legendSymbolItems()[category].ruleKey())


def shape_of(geometry):
    return shapely.from_wkb(geometry.asWkb().data())
