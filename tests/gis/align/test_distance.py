"""Finding the distance, and what `aligned` means wherever a building ends up."""

import dataclasses

import numpy as np
import pytest
import shapely
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer

from roofpin.core.align.outlines import translated
from roofpin.scripts.town import CORNER, is_standing, make_town, write_footprints
from support.scenes import align, box, painted


@pytest.mark.parametrize("shift", [(13.6, 10.2), (-41, 37), (0, -98)])
def test_a_layer_is_found_up_to_100_metres_away(sample, tmp_path, shift):
    result = align(tmp_path, sample.town.displaced(shift), sample.imagery)
    assert result.passed.all()
    assert result.iou(sample.town.roofs).min() > 0.9


def test_a_footprint_off_the_imagery_moves_onto_its_roof(sample, tmp_path):
    shapes = sample.town.displaced([-70, 0])
    outside = shapely.bounds(shapes)[:, 2] < CORNER[0]
    result = align(tmp_path, shapes, sample.imagery)
    assert outside.sum() > 10
    assert result.iou(sample.town.roofs)[outside].min() > 0.85


def test_a_limit_holds_and_what_lies_beyond_it_is_reviewed(sample, tmp_path):
    result = align(tmp_path, sample.town.displaced([24, 18]), sample.imagery, MAX_SHIFT=15)
    assert np.hypot(*result.offsets.T).max() < 15.001
    assert set(result["rp_reason"]) == {"at_limit"}


def test_the_offset_may_differ_from_one_village_to_the_next(tmp_path):
    town = make_town(seed=4, blocks=(10, 2))
    west, _, east, _ = (shapely.bounds(town.roofs) - np.tile(CORNER, 2)).T
    kept = (east < 230) | (west > 700)
    offsets = np.where(west[:, None] < 500, [30, -20], [-8, 45])
    result = align(tmp_path, town.displaced(offsets)[kept], town.write_image(tmp_path / "i.tif"))
    assert result.iou(town.roofs[kept]).min() > 0.85


def test_a_seam_between_two_far_offsets_is_followed(tmp_path):
    town = make_town(seed=5, blocks=(4, 4))
    offsets = np.where(shapely.bounds(town.roofs)[:, :1] < CORNER[0] + 220, [-22, 6], [9, -14])
    result = align(tmp_path, town.displaced(offsets), town.write_image(tmp_path / "i.tif"))
    on_roof = result.iou(town.roofs) > 0.8
    assert on_roof.mean() > 0.9
    assert on_roof[result.passed].all()


def test_tall_buildings_are_found_far_along_the_lean(sample, tmp_path):
    town, random = sample.town, np.random.default_rng(0)
    tall = (town.rows % 7 == 0) & (np.bincount(town.rows)[town.rows] == 1)
    lengths = np.where(
        tall, random.uniform(18, 40, len(tall)), random.uniform(2, 4, 999)[town.rows]
    )
    result = align(tmp_path, town.displaced(np.outer(lengths, [0.8, 0.6])), sample.imagery)
    on_roof = result.iou(town.roofs) > 0.8
    assert on_roof[tall].mean() > 0.7
    assert on_roof[result.passed].mean() > 0.99


@pytest.mark.parametrize("columns", [5, 15, 50])
@pytest.mark.parametrize("east", [7.2, 12])
def test_identical_houses_are_settled_by_the_ends_of_rows_or_reviewed(tmp_path, columns, east):
    roofs = np.array(
        [box(40 + 12 * x, 40 + 20 * y, 8, 10) for x in range(columns) for y in range(8)]
    )
    imagery = painted(tmp_path / "i.tif", roofs, (80 + 12 * columns, 240), colours=((170, 90, 70),))
    result = align(tmp_path, translated(roofs, np.tile([east, 0], (len(roofs), 1))), imagery)
    assert (result.iou(roofs)[result.passed] > 0.8).all()
    assert columns > 5 or result.passed.all()


def test_parts_move_with_their_building(sample, tmp_path):
    shapes = sample.town.displaced(sample.town.leaning_offsets())
    parts = shapely.buffer(shapes[::2], -1.5, join_style="mitre")
    result = align(tmp_path, np.append(shapes, parts), sample.imagery)
    assert (result.offsets[len(shapes) :] == result.offsets[: len(shapes) : 2]).all()
    without = align(tmp_path, shapes, sample.imagery)
    np.testing.assert_allclose(result.offsets[: len(shapes)], without.offsets, atol=0.01)


@pytest.mark.parametrize(
    "options", [{}, {"MOVE": "together"}, {"METHOD": "paper"}, {"METHOD": "correlation"}], ids=str
)
def test_aligned_means_the_same_confidence_for_every_method(tmp_path, options):
    town = make_town(blocks=(2, 2), missing=0.15)
    offsets = np.where(town.rows[:, None] % 9 == 0, [-3, 3], [2, -1.5])
    imagery = town.write_image(tmp_path / "i.tif")
    result = align(tmp_path, town.displaced(offsets), imagery, **options)
    razed = np.bincount(town.rows, is_standing(len(town.roofs), 0.15))[town.rows] == 0
    assert result.passed.any()
    assert (result.passed == (result["rp_conf"] >= 0.95)).all()
    assert (result.iou(town.roofs)[result.passed] > 0.5).all()
    assert not result.passed[razed].any()
    assert (result["rp_conf"][result["rp_reason"] == "no_roof"] < 0.5).all()


def test_noise_passes_nothing(sample, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, sample.town.image.shape, np.uint8)
    imagery = dataclasses.replace(sample.town, image=noise).write_image(tmp_path / "i.tif")
    assert set(align(tmp_path, sample.footprints, imagery)["rp_reason"]) == {"no_match"}


def test_controls_are_paired_with_footprints_that_are_far_off(sample, tmp_path):
    controls = write_footprints(tmp_path / "controls.gpkg", sample.town.roofs[::13])
    result = align(tmp_path, sample.town.displaced([40, -30]), sample.imagery, CONTROL=controls)
    assert result.iou(sample.town.roofs).min() > 0.85
    assert (result["rp_conf"][::13] == 1).all()


def test_a_selection_gets_what_the_whole_layer_would(tmp_path):
    town = make_town(seed=6, blocks=(12, 3), resolution=0.5, missing=0.1)
    shapes = town.displaced(town.leaning_offsets() + np.array([35, 20]))
    imagery = town.write_image(tmp_path / "i.tif")
    whole = align(tmp_path, shapes, imagery)
    layer = QgsVectorLayer(str(write_footprints(tmp_path / "all.gpkg", shapes)))
    rows = np.flatnonzero(shapely.bounds(shapes)[:, 0] < CORNER[0] + 150)
    layer.selectByIds((rows + 1).tolist())
    QgsProject.instance().addMapLayer(layer)
    part = align(tmp_path, QgsProcessingFeatureSourceDefinition(layer.id(), True), imagery)
    QgsProject.instance().clear()
    np.testing.assert_allclose(part.offsets, whole.offsets[rows], atol=0.1)
