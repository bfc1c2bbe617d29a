import shutil

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsDefaultValue, QgsFeatureRequest, QgsGeometry, QgsVectorLayer

from roofpin.core.api.errors import InputError
from roofpin.gis.export.apply import Application
from roofpin.gis.export.choice import Choice
from support.review import CONTEXT, apply, judge, moved_bids, reprojected, snapshot
from support.scenes import Result


@pytest.fixture
def original(sample, tmp_path):
    layer = QgsVectorLayer(shutil.copy(sample.footprints, tmp_path), "Original")
    yield layer
    layer.rollBack()


@pytest.fixture
def houses(sample):
    return np.flatnonzero(np.bincount(sample.town.rows)[sample.town.rows] == 1).tolist()


@pytest.fixture
def terrace(sample):
    return np.flatnonzero(sample.town.rows == np.bincount(sample.town.rows).argmax()).tolist()


def shift(layer, bid, metres):
    feature = next(layer.getFeatures(f"bid = {bid}"))
    geometry = feature.geometry()
    geometry.translate(metres, 0)
    assert layer.dataProvider().changeGeometryValues({feature.id(): geometry})


def test_only_confirmed_geometry_goes_into_the_edit_buffer_as_one_step(align, original, sample):
    result = judge(align(original), accepted=[1, 2], manual=[3], rejected=[4], gone=[5], review=[6])
    original.setDefaultValueDefinition(1, QgsDefaultValue("-1", applyOnUpdate=True))
    before = snapshot(original)
    apply(result, original)
    assert moved_bids(original, sample) == [1, 2, 3]
    assert (Result(original).shapes[1:4] == Result(result).shapes[1:4]).all()
    assert not original.editBuffer().changedAttributeValues()
    assert moved_bids(original.source(), sample) == []
    original.undoStack().undo()
    assert snapshot(original) == before


def test_what_align_was_sure_of_can_be_left_out(align, original, sample):
    result = judge(align(original), rejected=[4], review=[6])
    assert not apply(result, original).moves
    assert not original.isEditable()
    apply(result, original, Choice.TRUSTED)
    passed = np.flatnonzero(Result(result).passed).tolist()
    assert moved_bids(original, sample) == passed
    assert not {4, 6} & set(passed)


def test_changed_and_deleted_features_are_refused(align, original, sample, houses):
    moved, deleted, kept = houses[:3]
    result = judge(align(original), accepted=houses[:3])
    shift(original, moved, 0.02)
    original.dataProvider().deleteFeatures([deleted + 1])
    plan = apply(result, original)
    assert [result.getFeature(fid)["bid"] for fid in plan.refused] == [moved, deleted]
    assert [feature["bid"] for feature in plan.moves.values()] == [kept]


def test_a_terrace_is_not_torn_when_one_house_is_refused(align, original, terrace):
    result = judge(align(original), accepted=terrace)
    shift(original, terrace[0], 0.05)
    plan = apply(result, original)
    assert (len(plan.moves), len(plan.refused), len(plan.held)) == (0, 1, 2)


@pytest.mark.parametrize("form", ["o.gpkg", "o.shp", "degrees.gpkg", "scratch"])
@pytest.mark.parametrize("still_filtered", [False, True])
def test_a_terrace_is_not_torn_when_only_part_of_it_was_aligned(
    align, sample, tmp_path, terrace, houses, form, still_filtered
):
    if form == "scratch":
        original = QgsVectorLayer(str(sample.footprints)).materialize(QgsFeatureRequest())
    else:
        crs = "EPSG:4326" if form.startswith("degrees") else "EPSG:32637"
        gdal.VectorTranslate(str(tmp_path / form), str(sample.footprints), dstSRS=crs)
        original = QgsVectorLayer(str(tmp_path / form))
    original.setSubsetString(f"bid != {terrace[-1]}")
    result = judge(align(original), accepted=[*terrace[:-1], houses[0]])
    if not still_filtered:
        original.setSubsetString("")
    plan = apply(result, original)
    original.rollBack()
    assert [feature["bid"] for feature in plan.moves.values()] == houses[:1]
    assert [result.getFeature(fid)["bid"] for fid in plan.cut_off] == terrace[:-1]


def test_walls_are_torn_where_the_run_was_told_not_to_keep_them(align, original, terrace):
    original.setSubsetString(f"bid != {terrace[-1]}")
    result = judge(align(original, KEEP_WALLS=False), accepted=terrace[:-1])
    assert len(apply(result, original).moves) == len(terrace) - 1


def test_applying_twice_moves_nothing_twice(align, original, sample):
    result = judge(align(original), accepted=[1, 2])
    apply(result, original)
    plan = apply(result, original)
    assert (plan.moves, plan.refused, plan.in_place) == ({}, [], 2)


def test_a_change_during_the_check_stops_everything(align, original, sample):
    application = Application(judge(align(original), accepted=[1, 2]), original, CONTEXT)
    plan = application.plan()
    shift(original, 2, 1)
    with pytest.raises(InputError, match="changed in the meantime"):
        application.apply(plan)
    assert not original.isModified()


def test_a_renumbered_shapefile_is_matched_by_shape(align, sample, tmp_path, houses):
    path = tmp_path / "original.shp"
    gdal.VectorTranslate(str(path), str(sample.footprints))
    original = QgsVectorLayer(str(path), "Original")
    deleted, changed, *chosen = houses[:6]
    result = judge(align(original), accepted=houses[:6])
    original.startEditing()
    original.deleteFeature(deleted)
    assert original.commitChanges()
    assert original.getFeature(changed)["bid"] != changed
    shift(original, changed, 0.5)
    plan = apply(result, original)
    assert len(plan.refused) == 2
    assert [feature["bid"] for feature in plan.moves.values()] == chosen
    assert original.commitChanges()
    saved = Result(path)
    assert (saved.iou(sample.town.roofs) > 0.9).tolist() == np.isin(saved["bid"], chosen).tolist()


def test_of_two_identical_shapes_without_a_key_the_confirmed_one_moves(align, sample, tmp_path):
    gdal.VectorTranslate(str(tmp_path / "twice.shp"), str(sample.footprints))
    original = QgsVectorLayer(str(tmp_path / "twice.shp"), "Original")
    copy = original.getFeature(7)
    copy["bid"] = 999
    original.dataProvider().addFeatures([copy])
    plan = apply(judge(align(original), accepted=[999]), original)
    assert [feature["bid"] for feature in plan.moves.values()] == [999]
    original.rollBack()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_no_feature_is_taken_for_changed_in_other_units(align, sample, tmp_path, crs):
    original = QgsVectorLayer(str(reprojected(sample.footprints, tmp_path / "o.gpkg", crs)))
    plan = apply(align(original), original, Choice.TRUSTED)
    assert not plan.refused
    assert len(plan.moves) > 100
    original.rollBack()


def test_a_changed_height_counts_as_a_change(align, sample, tmp_path, houses):
    gdal.VectorTranslate(str(tmp_path / "z.gpkg"), str(sample.footprints), dim="XYZ")
    original = QgsVectorLayer(str(tmp_path / "z.gpkg"))
    result = judge(align(original), accepted=houses[:2])
    raised = QgsGeometry(original.getFeature(houses[0] + 1).geometry())
    raised.get().dropZValue()
    raised.get().addZValue(7)
    original.dataProvider().changeGeometryValues({houses[0] + 1: raised})
    plan = apply(result, original)
    assert (len(plan.moves), len(plan.refused)) == (1, 1)
    original.rollBack()


def test_a_layer_that_is_not_the_original_is_refused(align, original, sample, tmp_path):
    result = align(original)
    other = QgsVectorLayer(str(reprojected(sample.footprints, tmp_path / "o.gpkg", "EPSG:4326")))
    for wrong in (result, other):
        with pytest.raises(InputError):
            apply(result, wrong)
