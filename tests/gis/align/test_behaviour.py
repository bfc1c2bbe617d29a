"""What `roofpin:align` promises of any run."""

import numpy as np
import pytest
import shapely
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)
from shapely import affinity

from roofpin.core.pipeline.align import scene, tiles
from roofpin.gis.align.record import record_of
from support.scenes import Result, align, box


def test_footprints_land_on_their_roofs(sample, aligned):
    assert Result(sample.footprints).iou(sample.town.roofs).mean() < 0.35
    assert aligned.iou(sample.town.roofs).min() > 0.85
    assert set(aligned["rp_status"]) == {"aligned"}
    assert aligned["rp_conf"].min() > 0.95


def test_offsets_are_metres_east_and_north(sample, aligned):
    assert np.abs(aligned.offsets + sample.town.leaning_offsets()).mean() < 0.12


def test_the_summary_counts_and_points(aligned):
    assert aligned.outputs["SUMMARY"].startswith("123 aligned, median shift 5.")
    assert aligned.outputs["SUMMARY"].endswith(" m north-east")


def test_the_input_is_untouched_and_the_device_is_named(sample, tmp_path):
    before, feedback = sample.footprints.read_bytes(), QgsProcessingFeedback()
    align(tmp_path, sample.footprints, sample.imagery, feedback=feedback)
    assert sample.footprints.read_bytes() == before
    assert "on the CPU" in feedback.textLog() or "on the CUDA" in feedback.textLog()


def test_the_result_remembers_its_run_and_its_source_features(sample, aligned):
    record = record_of(aligned.layer)
    assert (record.imagery.path, record.options.max_shift) == (str(sample.imagery), None)
    assert list(aligned["rp_src_id"]) == list(Result(sample.footprints)["fid"])


@pytest.mark.parametrize("method", ["paper", "correlation"])
def test_the_published_methods_improve_on_the_input(sample, tmp_path, method):
    result = align(tmp_path, sample.footprints, sample.imagery, METHOD=method)
    assert (
        result.iou(sample.town.roofs).mean()
        > Result(sample.footprints).iou(sample.town.roofs).mean() + 0.08
    )


def test_shared_vertices_stay_identical(sample, aligned):
    def distinct(shapes):
        return len(np.unique(shapely.get_coordinates(shapes), axis=0))

    assert distinct(aligned.shapes) == distinct(Result(sample.footprints).shapes)
    assert len(np.unique(aligned.offsets, axis=0)) == sample.town.rows.max() + 1


def test_without_keep_walls_each_moves_alone(sample, tmp_path):
    result = align(tmp_path, sample.footprints, sample.imagery, KEEP_WALLS=False)
    assert len(np.unique(result.offsets, axis=0)) > sample.town.rows.max() + 10


def test_together_applies_and_reports_one_shift(sample, tmp_path):
    result = align(tmp_path, sample.town.displaced([-6, 3]), sample.imagery, MOVE="together")
    ((east, north),) = np.unique(result.offsets, axis=0)
    assert (east, north) == pytest.approx((6, -3), abs=0.15)
    assert (result.outputs["SHIFT_EAST"], result.outputs["SHIFT_NORTH"]) == (east, north)
    assert "one shift of 6.7 m south-east" in result.outputs["SUMMARY"]


def test_no_building_moves_further_than_the_largest_shift(sample, tmp_path):
    result = align(tmp_path, sample.footprints, sample.imagery, MAX_SHIFT=5)
    assert np.hypot(*result.offsets.T).max() <= 5 + 1e-6
    assert not result.passed[np.hypot(*sample.town.leaning_offsets().T) > 6].any()


def test_shifts_under_the_smallest_are_left(sample, tmp_path):
    result = align(tmp_path, sample.footprints, sample.imagery, MIN_SHIFT=5)
    lengths = np.hypot(*sample.town.leaning_offsets().T)
    assert not result.offsets[lengths < 4.7].any()
    assert (result["rp_status"][lengths > 5.3] == "aligned").all()


def test_feature_order_does_not_matter(sample, aligned, tmp_path):
    result = align(tmp_path, Result(sample.footprints).shapes[::-1], sample.imagery)
    np.testing.assert_array_equal(result.offsets[::-1], aligned.offsets)


def test_where_tiles_and_regions_are_cut_does_not_matter(sample, aligned, tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_PIXELS", 400)
    monkeypatch.setattr(scene, "_REGION_GROUPS", 30)
    result = align(tmp_path, sample.footprints, sample.imagery)
    np.testing.assert_allclose(result.offsets, aligned.offsets, atol=0.02)


def test_one_selected_building_is_informed_by_the_rest(sample, tmp_path):
    nothing_there = affinity.translate(box(150, 74, 9, 7), -6, 3)
    shapes = np.append(sample.town.displaced([-6, 3]), nothing_there)
    align(tmp_path, shapes, sample.imagery)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(tmp_path / "input0.gpkg")))
    layer.selectByExpression(f"bid = {len(shapes) - 1}")
    result = align(tmp_path, QgsProcessingFeatureSourceDefinition(layer.id(), True), sample.imagery)
    assert result.offsets.tolist() == [pytest.approx([6, -3], abs=0.5)]
    assert list(result["rp_status"]) == ["review"]


def test_a_lone_building_is_aligned(sample, tmp_path):
    result = align(tmp_path, sample.town.displaced([4, -5])[:1], sample.imagery)
    assert result.iou(sample.town.roofs)[0] > 0.9


def test_running_again_keeps_decisions_and_measures_from_the_original(sample, aligned, tmp_path):
    layer = align(tmp_path, sample.footprints, sample.imagery).layer
    layer.startEditing()
    placed, gone = Result(layer).features[:2]
    layer.translateFeature(placed.id(), 1, 0)
    for feature, field, value in [
        (placed, "rp_status", "manual"),
        (placed, "rp_dx_m", placed["rp_dx_m"] + 1),
        (gone, "rp_status", "gone"),
    ]:
        layer.changeAttributeValue(feature.id(), layer.fields().indexOf(field), value)
    assert layer.commitChanges()
    before, again = Result(layer), align(tmp_path, layer, sample.imagery)
    assert again.layer.fields().names() == layer.fields().names()
    for kept, was in zip(again.features[:2], before.features):
        assert kept.attributeMap() | {"rp_fit": 0} == was.attributeMap() | {"rp_fit": 0}
        assert kept.geometry().asWkb() == was.geometry().asWkb()
    np.testing.assert_allclose(again.offsets[2:], aligned.offsets[2:], atol=0.15)
    assert again.iou(sample.town.roofs)[2:].min() > 0.85


def test_cancelling_leaves_no_file_and_the_next_run_works(sample, tmp_path):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 5 and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        align(tmp_path, sample.footprints, sample.imagery, feedback=feedback)
    assert not list(tmp_path.iterdir())
    assert align(tmp_path, sample.footprints, sample.imagery).passed.all()
