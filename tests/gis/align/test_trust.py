"""Doing no harm, and knowing when it is wrong."""

import dataclasses
import itertools

import numpy as np
import pytest
import shapely
from qgis.core import QgsProcessingFeedback
from shapely import affinity

from roofpin.core.align.outlines import translated
from roofpin.scripts.town import CORNER, is_standing, make_town
from support.scenes import Result, align, box, painted


def moved(shapes, east, north):
    return translated(np.array(shapes), np.tile([east, north], (len(shapes), 1)))


@pytest.fixture(scope="module")
def sharp(tmp_path_factory):
    town = make_town(seed=3, blocks=(2, 2), resolution=0.1)
    return town, town.write_image(tmp_path_factory.mktemp("sharp") / "imagery.tif")


def test_footprints_on_their_roofs_are_unchanged_to_the_bit(sample, tmp_path):
    result = align(tmp_path, sample.town.roofs, sample.imagery)
    assert set(result["rp_status"]) == {"unchanged"}
    assert shapely.equals_identical(result.shapes, sample.town.roofs).all()


def test_the_few_that_are_off_in_a_good_layer_are_moved(sample, tmp_path):
    off = sample.town.rows % 12 == 0
    result = align(tmp_path, sample.town.displaced(np.outer(off, [3, 4])), sample.imagery)
    assert (result["rp_status"][~off] == "unchanged").all()
    assert result.iou(sample.town.roofs)[off].min() > 0.85


def test_half_a_metre_is_corrected_on_sharp_imagery(sharp, tmp_path):
    town, imagery = sharp
    result = align(tmp_path, town.displaced([0.3, -0.4]), imagery)
    assert set(result["rp_status"]) == {"aligned"}
    assert np.abs(result.offsets - [-0.3, 0.4]).mean() < 0.1


def test_a_footprint_inside_its_eaves_stays_put(sharp, tmp_path):
    town, imagery = sharp
    result = align(tmp_path, shapely.buffer(town.roofs, -0.5, join_style="mitre"), imagery)
    assert not result.offsets.any()
    assert result.passed.mean() > 0.9


def test_without_a_roof_a_building_follows_its_neighbours_and_is_flagged(tmp_path):
    town = make_town(seed=1, missing=0.3)
    imagery, offsets = town.write_image(tmp_path / "imagery.tif"), town.leaning_offsets()
    result = align(tmp_path, town.displaced(offsets), imagery)
    standing = is_standing(len(town.roofs), 0.3)
    razed = np.bincount(town.rows, standing)[town.rows] == 0
    assert not result.passed[razed].any()
    assert (result["rp_reason"][razed] == "no_roof").mean() > 0.8
    roofless = result["rp_reason"] == "no_roof"
    assert np.hypot(*(result.offsets[roofless] + offsets.mean(axis=0)).T).max() < 1.5
    next_door = shapely.multipolygons(town.roofs[standing]).buffer(0)
    assert shapely.area(result.shapes[razed] & next_door).max() < 3
    assert result.iou(town.roofs)[standing].mean() > 0.9
    assert result.passed[standing].mean() > 0.85


def test_outlines_around_several_roofs_align_or_are_flagged(sample, tmp_path):
    roofs = sample.town.roofs
    runs = np.split(
        np.arange(len(roofs)),
        np.cumsum(list(itertools.islice(itertools.cycle([2, 1, 1, 3, 1, 5, 1]), 55))),
    )
    hulls = np.array([shapely.multipolygons(roofs[run]).convex_hull for run in runs])
    hulls = hulls[shapely.area(hulls) < 1300]  # not those that span a street
    result = align(tmp_path, moved(hulls, -4, -3), sample.imagery)
    on_roofs = result.iou(hulls) > 0.8
    assert on_roofs.mean() > 0.9
    assert not result.passed[~on_roofs].any()


def test_an_outline_of_the_wrong_shape_has_a_low_fit_and_is_called_a_mismatch(sample, tmp_path):
    shapes = sample.town.displaced([-4, -3])
    wrong = np.zeros(len(shapes), bool)
    wrong[np.flatnonzero(np.bincount(sample.town.rows)[sample.town.rows] == 1)[::6]] = True
    shapes[wrong] = [affinity.scale(s, 1, 2.2) for s in shapes[wrong]]
    result = align(tmp_path, shapes, sample.imagery)
    assert result["rp_fit"][wrong].max() < result["rp_fit"][~wrong].min()
    assert result["rp_fit"][~wrong].min() > 0.8
    assert result.passed[wrong].mean() < 0.35
    assert (result["rp_reason"][wrong & ~result.passed] == "shape_mismatch").mean() > 0.5
    assert not (result["rp_reason"][~wrong] == "shape_mismatch").any()


def test_a_seam_between_opposite_leans_is_followed(tmp_path):
    town = make_town(seed=2, blocks=(4, 4), missing=0.15)
    side = np.where(shapely.bounds(town.roofs)[:, :1] < CORNER[0] + 220, 1, -1)
    offsets = side * town.leaning_offsets()
    result = align(tmp_path, town.displaced(offsets), town.write_image(tmp_path / "imagery.tif"))
    standing = is_standing(len(town.roofs), 0.15)
    assert result.iou(town.roofs)[standing].min() > 0.8
    # Averaging would leave the roofless near the seam with no offset at all.
    along_lean = -(result.offsets * side) @ [-0.8, -0.6]
    assert (along_lean[~standing] > 3).mean() > 0.9


def test_two_footprints_are_not_both_trusted_on_one_roof(tmp_path):
    roofs = [box(20 + 30 * x, 20 + 30 * y, 10, 8) for x in range(4) for y in range(3)]
    imagery = painted(tmp_path / "imagery.tif", roofs, (150, 120))
    offsets = np.random.default_rng(0).normal(0, 3, (len(roofs), 2))
    offsets[0] = [-4, 0]
    shapes = np.append(translated(np.array(roofs), offsets), affinity.translate(roofs[0], 6.5, 0))
    result = align(tmp_path, shapes, imagery)
    assert result.passed[[0, -1]].sum() <= 1


def test_roofs_that_lean_over_each_other_are_not_pushed_apart(tmp_path):
    low = [box(20 + 35 * x, 20 + 30 * y, 12, 9) for x in range(4) for y in range(3)]
    high = moved(low, 11, 2)
    imagery = painted(tmp_path / "imagery.tif", [*low, *high], (180, 120))
    result = align(tmp_path, np.append(moved(low, -2, 0), moved(high, 1, 0)), imagery)
    assert result.iou(np.append(low, high)).mean() > 0.9


@pytest.mark.parametrize("trouble", ["beyond", "cloud", "elsewhere"])
def test_it_says_so_when_nothing_matches(sample, tmp_path, trouble):
    shapes, imagery = sample.town.displaced([3, 4]), tmp_path / "imagery.tif"
    if trouble == "beyond":
        shapes, imagery = sample.town.displaced([17, -14]), sample.imagery
    elif trouble == "cloud":
        haze = np.random.default_rng(0).integers(235, 245, sample.town.image.shape, np.uint8)
        dataclasses.replace(sample.town, image=haze).write_image(imagery)
    else:
        other = make_town(seed=9)
        dataclasses.replace(other, image=np.rot90(other.image).copy()).write_image(imagery)
    feedback, limit = QgsProcessingFeedback(), 15 if trouble == "beyond" else None
    result = align(tmp_path, shapes, imagery, feedback=feedback, MAX_SHIFT=limit)
    assert not result.passed.any()
    assert result["rp_conf"].max() < 0.5
    assert f"match nothing within {limit or 100} m" in feedback.textLog()


def test_a_hall_larger_than_a_tile(tmp_path):
    hall = affinity.rotate(box(60, 90, 1500, 60), 3)
    imagery = painted(tmp_path / "imagery.tif", [hall], (1620, 240), 0.3)
    result = align(tmp_path, moved([hall], 5, -7), imagery)
    assert result.offsets[0] == pytest.approx([-5, 7], abs=0.3)


def test_a_city_block_joined_by_walls(tmp_path):
    widths = np.cumsum(np.random.default_rng(0).uniform(6, 12, 70))
    roofs = [
        box(20 + a, 30 + 11 * y, b - a, 11) for a, b in itertools.pairwise(widths) for y in range(3)
    ]
    imagery = painted(tmp_path / "imagery.tif", roofs, (720, 100))
    result = align(tmp_path, moved(roofs, -8, 4), imagery)
    (offset,) = np.unique(result.offsets, axis=0)
    assert offset == pytest.approx([8, -4], abs=0.3)
    assert Result(result.layer).passed.all()


@pytest.mark.parametrize("resolution", [1.5, 4, 12])
def test_warehouses_on_coarse_imagery(tmp_path, resolution):
    roofs = [
        box(90 + 170 * x, 90 + 150 * y, 70 + 7 * y, 55 + 5 * x) for x in range(4) for y in range(4)
    ]
    imagery = painted(tmp_path / "imagery.tif", roofs, (840, 780), resolution)
    result = align(tmp_path, moved(roofs, -16, 12), imagery)
    assert np.abs(result.offsets - [16, -12]).mean() < resolution / 3
