"""Proposed roofs beside a result. The scenario `review_missing` has the mouse and the keys."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from qgis.core import QgsRectangle, QgsVectorFileWriter, QgsVectorLayer

from roofpin.core.api.errors import InputError, OutputError
from roofpin.core.api.missing import TRAITS
from roofpin.core.api.statuses import How, Status
from roofpin.core.pipeline.proposal_file import ProposalFile, StoredProposal
from roofpin.gis.export.choice import Choice
from roofpin.gis.review.edits import save_edits
from roofpin.gis.review.keeper import Keeper
from roofpin.gis.review.proposal_sources import proposals_reader
from roofpin.gis.review.proposals import Proposals
from roofpin.gis.review.sheets import ProposalSheets
from roofpin.gis.review.sources import proposal_file_of
from support.postgis import running_postgis
from support.processing import run
from support.review import apply, by_hand, decide, draw, reprojected, snapshot
from support.scenes import Result, box, memory_layer

TIN, TREE = np.eye(TRAITS)[:2].tolist()
SHAPES = [box(10 + 12 * at, 1, 6, 4) for at in range(4)]  # on the road at the town's edge
FOUND = [
    StoredProposal(shape.wkb, confidence, traits, "first")
    for shape, confidence, traits in zip(SHAPES, (0.6, 0.9, 0.8, 0.5), (TIN, TREE, TREE, TIN))
]


@pytest.fixture
def proposals(review):
    proposals = Proposals(review)
    proposals.receive(FOUND)
    return proposals


def added(layer):
    features = layer.getFeatures("rp_status = 'added'")
    return [shapely.from_wkb(feature.geometry().asWkb().data()) for feature in features]


def test_decisions_rank_the_rest_anew_and_can_be_undone(proposals, review):
    stack, before = review.layer.undoStack(), snapshot(review.layer)
    assert proposals.waiting().tolist() == [1, 2, 0, 3]
    proposals.decide([], [1], How.SINGLE)
    proposals.decide([0], [], How.SINGLE)
    assert proposals.waiting().tolist() == [3, 2]
    assert added(review.layer) == [SHAPES[0]]
    assert proposal_file_of(review.layer).dismissed_shapes() == [SHAPES[1].wkb]

    stack.setIndex(0)
    assert proposals.waiting().tolist() == [1, 2, 0, 3]
    assert (snapshot(review.layer), proposal_file_of(review.layer).dismissed_shapes()) == (
        before,
        [],
    )
    stack.setIndex(2)
    assert proposals.waiting().tolist() == [3, 2]


def test_a_sheet_is_one_step(proposals, review):
    sheets = ProposalSheets(proposals)
    assert all(sheets.draw(sheets.remaining(), 64).result())
    proposals.decide([0, 3], [1], How.SHEET)
    assert sheets.remaining().tolist() == [2]
    assert {one["rp_how"] for one in review.layer.getFeatures("rp_status = 'added'")} == {"sheet"}
    review.layer.undoStack().undo()
    assert len(sheets.remaining()) == len(FOUND)
    sheets.close()


def test_decisions_outlive_a_crash_and_a_moved_folder(
    proposals, review, reviewing, tmp_path_factory
):
    proposals.decide([], [1], How.SINGLE)
    proposals.decide([0], [], How.SINGLE)
    proposals.decide([], [2], How.SINGLE)
    review.layer.undoStack().undo()
    file, moved = Path(review.layer.source()), tmp_path_factory.mktemp("moved") / "job"
    shutil.copytree(file.parent, moved, ignore=shutil.ignore_patterns("*.lock"))

    layer = QgsVectorLayer(str(moved / file.name), "Result")
    Keeper.of(layer).recover()
    assert Proposals(reviewing(layer)).waiting().tolist() == [3, 2]
    assert added(layer) == [SHAPES[0]]
    assert ProposalFile.beside(moved / file.name).dismissed_shapes() == [SHAPES[1].wkb]


def test_a_saved_dismissal_holds_in_a_later_search_until_a_person_thinks_again(proposals, review):
    proposals.decide([], [1], How.SINGLE)
    save_edits(review.layer)
    review.layer.rollBack()
    again = [StoredProposal(shape.buffer(0.2).wkb, 0.7, TIN, "second") for shape in SHAPES[:2]]
    proposals.receive(again, QgsRectangle(*shapely.total_bounds(SHAPES[:3])))
    for opened in (proposals, Proposals(review)):
        waiting = [opened.shapes[number].asWkb().data() for number in opened.waiting()]
        assert waiting == [again[0].wkb, SHAPES[3].wkb]
    proposals.decide([1], [], How.SINGLE)
    assert proposal_file_of(review.layer).dismissed_shapes() == []


def test_an_added_roof_overlaps_no_neighbour(proposals, review):
    with by_hand(review.layer):
        draw(review.layer, box(4, 0, 8, 6))
    proposals.receive([StoredProposal(box(15, 1, 4, 4).wkb, 0.5)])
    proposals.decide([0, 4], [], How.SHEET)
    shapes = added(review.layer)
    assert sorted(shapely.area(shapes)) == pytest.approx([12, 16, 48])
    assert shapely.union_all(shapes).area == pytest.approx(12 + 16 + 48)


def test_a_roof_that_has_a_building_by_now_waits_only_while_that_is_gone(proposals, review, house):
    proposals.receive([StoredProposal(Result(review.layer).shapes[house].wkb, 0.99)])
    assert 4 not in proposals.waiting()
    with pytest.raises(InputError, match="covers most of this roof"):
        proposals.decide([4], [], How.SINGLE)
    decide(review, house, Status.GONE)
    assert proposals.waiting()[0] == 4


def test_a_dismissal_that_cannot_be_written_changes_nothing(proposals, review):
    path, before = proposal_file_of(review.layer).path, snapshot(review.layer)
    path.unlink()
    path.mkdir()
    with pytest.raises(OutputError, match="could not be written"):
        proposals.decide([0], [1], How.SHEET)
    assert (snapshot(review.layer), len(proposals.waiting())) == (before, len(FOUND))


def test_only_what_a_person_took_is_applied(proposals, review, sample, tmp_path):
    proposals.decide([0], [1], How.SHEET)
    original = QgsVectorLayer(shutil.copy(sample.footprints, tmp_path), "Original")
    count = original.featureCount()
    assert len(apply(review.layer, original, Choice.TRUSTED).inserts) == 1
    assert original.featureCount() == review.layer.featureCount() == count + 1
    original.rollBack()


def test_a_layer_made_elsewhere_is_read_in_any_crs_but_only_on_the_imagery(review, tmp_path):
    shapes = (SHAPES[0], box(9000, 0, 5, 5))
    layer = memory_layer("Polygon", [shape.wkt for shape in shapes], "&field=rp_conf:double")
    QgsVectorFileWriter.writeAsVectorFormatV3(
        layer, str(tmp_path / "found.gpkg"), review.context, QgsVectorFileWriter.SaveVectorOptions()
    )
    elsewhere = reprojected(tmp_path / "found.gpkg", tmp_path / "found.geojson", "EPSG:4326")
    found = proposals_reader(QgsVectorLayer(str(elsewhere)), review.layer)(None)
    proposals = Proposals(review)
    assert proposals.take_up(found, "Found") == len(proposals.waiting()) == 1
    assert shapely.from_wkb(found[0].wkb).hausdorff_distance(SHAPES[0]) < 0.02
    with pytest.raises(InputError, match="no proposals that lie on Imagery"):
        proposals.take_up(found[1:], "Found")
    with pytest.raises(InputError, match="was not made by Find missing roofs"):
        proposals_reader(review.layer, review.layer)


def test_another_run_of_align_hands_on_the_dismissals_alone(proposals, review, sample, tmp_path):
    proposals.decide([], [1], How.SINGLE)
    outputs = run("align", INPUT=review.layer, IMAGERY=sample.imagery, OUTPUT=tmp_path / "new.gpkg")
    roofs, dismissed = proposal_file_of(QgsVectorLayer(outputs["OUTPUT"])).read()
    assert list(roofs) == list(dismissed) == [FOUND[1].name]


def test_dismissals_in_a_database_can_be_undone_and_are_kept(reviewing, aligned):
    with running_postgis() as server:
        review = reviewing(server.load(aligned, "result"))
        proposals = Proposals(review)
        proposals.receive(FOUND)
        proposals.decide([0], [1], How.SHEET)
        proposals.decide([], [2], How.SINGLE)
        review.layer.undoStack().undo()
        save_edits(review.layer)
        assert Proposals(reviewing(review.layer.clone())).waiting().tolist() == [3, 2]
