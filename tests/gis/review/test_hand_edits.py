"""Edits with QGIS's own tools, and with other programs."""

import shutil

import numpy as np
import pytest
import shapely
from osgeo import gdal
from qgis.core import QgsFeature, QgsGeometry, QgsVectorLayer

from roofpin.core.api.statuses import Status
from roofpin.gis.review.edits import save_edits
from roofpin.gis.review.keeper import Keeper
from roofpin.scripts.town import write_footprints
from support.processing import run
from support.review import building, by_hand, decide, draw, merge, rotate, snapshot, split
from support.scenes import Result, box

NEW = box(5, 5, 8, 6)
EDITS = {
    "move": (
        lambda layer, bid: layer.translateFeature(building(layer, bid).id(), 2, -1),
        ["manual"],
    ),
    "rotate": (rotate, ["manual"]),
    "vertex": (lambda layer, bid: pull_vertex(layer, bid), ["manual"]),
    "split": (split, ["added", "manual"]),
    "merge": (lambda layer, bid: merge(layer, bid, bid + 1), ["manual", "merged"]),
    "merge anew": (lambda layer, bid: merge_anew(layer, bid), ["manual", "merged"]),
    "add": (lambda layer, bid: draw(layer, NEW), ["added"]),
    "delete": (lambda layer, bid: layer.deleteFeature(building(layer, bid).id()), ["gone"]),
}


def pull_vertex(layer, bid):
    feature = building(layer, bid)
    corner = feature.geometry().vertexAt(1)
    assert layer.moveVertex(corner.x() + 0.3, corner.y() + 0.2, feature.id(), 1)


def merge_anew(layer, bid):
    """As Merge Selected Features may: into a new feature, with the attributes of the first."""
    first, second = building(layer, bid), building(layer, bid + 1)
    assert layer.deleteFeatures([first.id(), second.id()])
    first.setGeometry(first.geometry().combine(second.geometry()).convexHull())
    first["fid"] = None
    assert layer.addFeature(first)


def by_people(layer):
    statuses = (feature["rp_status"] for feature in layer.getFeatures())
    return sorted(status for status in statuses if status not in ("aligned", "unchanged", "review"))


def original_of(review, bid):
    (shape,) = review.originals_of([building(review.layer, bid)])
    return shapely.from_wkb(shape.asWkb().data())


@pytest.mark.parametrize(("edit", "statuses"), EDITS.values(), ids=EDITS)
def test_an_edit_is_a_recorded_decision_and_one_undo_step(review, sample, house, edit, statuses):
    layer, before = review.layer, snapshot(review.layer)
    with by_hand(layer, "The tool's title"):
        edit(layer, house)
    review.catch_up()
    after = snapshot(layer)
    assert by_people(layer) == statuses
    assert review.ledger.progress()[1] == len(statuses)
    assert layer.selectedFeatureCount() == 0
    assert [f["rp_how"] for f in layer.getFeatures("rp_when IS NOT NULL")] == ["edit"] * len(
        statuses
    )
    assert original_of(review, house) == Result(sample.footprints).shapes[house]
    assert building(layer, house)["rp_src_id"] == building(layer, house)["fid"] == house + 1

    stack = layer.undoStack()
    assert (stack.count(), stack.undoText()) == (1, "The tool's title")
    for step, expected in ((stack.undo, before), (stack.redo, after)):
        step()
        Keeper.of(layer).settle()
        assert snapshot(layer) == expected
    save_edits(layer)
    review.catch_up()
    assert by_people(QgsVectorLayer(layer.source())) == statuses
    assert review.ledger.progress()[1] == len(statuses)


def test_a_script_that_announces_nothing_and_saves_at_once_is_noticed(review, house):
    layer, offset = review.layer, review.ledger.states.offsets[house].copy()
    layer.startEditing()
    layer.translateFeature(building(layer, house).id(), 2, -1)
    layer.deleteFeature(building(layer, house + 1).id())
    assert layer.commitChanges()
    saved = Result(layer.source())
    assert by_people(saved.layer) == ["gone", "manual"]
    np.testing.assert_allclose(saved.offsets[house] - offset, [2, -1], atol=0.05)


def test_neither_a_neighbours_fix_nor_another_run_overwrites_an_edit(
    review, sample, house, tmp_path
):
    with by_hand(review.layer):
        review.layer.translateFeature(building(review.layer, house).id(), 3, 3)
        split(review.layer, house + 1)
        draw(review.layer, NEW)
    edited = [f.geometry().asWkt(6) for f in review.layer.getFeatures("rp_how = 'edit'")]
    decide(review, house - 1, Status.ACCEPTED)
    output = run("align", INPUT=review.layer, IMAGERY=sample.imagery, OUTPUT=tmp_path / "2.gpkg")
    for layer in (review.layer, QgsVectorLayer(output["OUTPUT"])):
        kept = [f.geometry().asWkt(6) for f in layer.getFeatures("rp_how = 'edit'")]
        assert sorted(kept) == sorted(edited)


def test_rejecting_a_split_building_restores_it_whole(review, sample, house):
    with by_hand(review.layer):
        split(review.layer, house)
    decide(review, house, Status.REJECTED)
    assert by_people(review.layer) == ["rejected"]
    assert Result(review.layer).shapes[house] == Result(sample.footprints).shapes[house]


def test_a_status_that_is_calculated_for_many_is_a_decision_in_bulk(review):
    index = review.layer.fields().lookupField("rp_status")
    with by_hand(review.layer):
        for fid in (1, 2):
            review.layer.changeAttributeValue(fid, index, "accepted")
    assert Result(review.layer)["rp_how"][:2].tolist() == ["bulk", "bulk"]


@pytest.mark.parametrize("name", ["r.gpkg", "r.shp", "r.geojson"])
def test_edits_by_another_program_are_noticed(reviewing, sample, house, tmp_path, name):
    path, shapes = tmp_path / name, Result(sample.footprints).shapes
    shapes[house] = shapely.segmentize(shapes[house], 1)  # too long for a Shapefile's field
    footprints = write_footprints(tmp_path / "footprints.gpkg", shapes)
    run("align", INPUT=footprints, IMAGERY=sample.imagery, OUTPUT=path)
    layer = QgsVectorLayer(str(path))
    moved, turned, copy = (building(layer, bid) for bid in (house, house + 1, house + 2))
    changed = {feature.id(): feature.geometry() for feature in (moved, turned)}
    changed[moved.id()].translate(0.5, 0)
    changed[turned.id()].rotate(3, turned.geometry().centroid().asPoint())
    drawn = QgsFeature(layer.fields())
    drawn["bid"] = 999
    for feature in (copy, drawn):
        feature.setGeometry(QgsGeometry.fromWkt(NEW.wkt))
        for key in layer.primaryKeyAttributes():
            feature[key] = None
    assert layer.dataProvider().changeGeometryValues(changed)
    assert layer.dataProvider().addFeatures([copy, drawn])[0]
    del layer

    expected = ["added", "added", "manual", "manual"]
    again = run("align", INPUT=path, IMAGERY=sample.imagery, OUTPUT=tmp_path / "again.gpkg")
    assert by_people(QgsVectorLayer(again["OUTPUT"])) == expected
    review = reviewing(path)
    assert review.record_outside_edits() == 4
    assert by_people(review.layer) == expected
    assert review.record_outside_edits() == 0
    for bid in (house, house + 1):
        assert original_of(review, bid).hausdorff_distance(shapes[bid]) < 1e-6


@pytest.mark.parametrize(
    "options",
    [
        {"dstSRS": "EPSG:4326"},
        {"dstSRS": "EPSG:32636"},
        {"format": "GeoJSON", "layerCreationOptions": ["RFC7946=YES"]},
    ],
    ids=str,
)
def test_converting_a_result_is_no_edit(reviewing, aligned, tmp_path, options):
    path = tmp_path / ("copy.geojson" if "format" in options else "copy.gpkg")
    gdal.VectorTranslate(str(path), shutil.copy(aligned, tmp_path), **options)
    assert reviewing(path).ledger.progress()[1] == 0
