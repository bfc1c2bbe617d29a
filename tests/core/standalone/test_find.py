import geopandas
import numpy as np
import pytest
import rasterio
import shapely

import roofpin
from roofpin.core.pipeline.proposal_file import ProposalFile, StoredProposal
from roofpin.scripts.town import CORNER, EPSG, Town, make_town
from support.command import command, running_cluster
from support.unmapped import best_ious, overlap

SEAM = shapely.LineString(CORNER + np.array([(268.8, 0), (268.8, 200)]))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Two tiles long. A roof on their seam is unmapped, and another was dismissed."""
    folder, town = tmp_path_factory.mktemp("street"), make_town(blocks=(5, 1), resolution=0.25)
    image = Town(np.roll(town.image, -80, axis=1), 0.25, town.roofs, town.rows)
    roofs = town.displaced(np.array([-20, 0]))
    is_unmapped = shapely.intersects(roofs, SEAM) | (np.arange(len(roofs)) % 8 == 1)
    assert shapely.intersects(roofs, SEAM).any()
    footprints = folder / "footprints.gpkg"
    geopandas.GeoDataFrame(geometry=roofs[~is_unmapped], crs=EPSG).to_file(footprints)
    refused, *wanted = roofs[is_unmapped]
    stored, roof = ProposalFile.beside(footprints, "footprints"), StoredProposal(refused.wkb, 0.5)
    stored.add([roof])
    stored.dismiss([roof.name], {})
    return footprints, image.write_image(folder / "imagery.tif"), refused, wanted


@pytest.fixture(scope="module")
def alone(street, tmp_path_factory):
    """What the command wrote in one process."""
    folder = tmp_path_factory.mktemp("alone")
    outputs = [folder / "proposed.gpkg", "--output-map", folder / "map.tif"]
    done = command("findmissing", *street[:2], *outputs)
    found = geopandas.read_file(outputs[0])
    assert done.stdout.endswith(f"Proposed {len(found)} roofs.\n"), done.stderr
    with rasterio.open(outputs[-1]) as raster:
        return found, raster.read(), raster.transform


def test_each_roof_is_proposed_once_and_whole_but_not_the_dismissed(street, alone):
    *_, refused, wanted = street
    found = alone[0]
    is_found = best_ious(wanted, found.geometry) > 0.6
    assert len(found) == is_found.sum() > len(wanted) / 2
    assert is_found[shapely.intersects(wanted, SEAM)].all()
    assert found.union_all().area == pytest.approx(found.area.sum())
    assert overlap([refused], found.geometry) == 0


def test_a_new_result_of_align_inherits_the_dismissals(street, tmp_path):
    footprints, imagery, refused, _ = street
    roofpin.align_to_file(footprints, imagery, tmp_path / "aligned.gpkg")
    inherited = ProposalFile.beside(tmp_path / "aligned.gpkg", "aligned").dismissed_shapes()
    assert inherited == [refused.wkb]


def test_dask_gives_the_same(street, alone, tmp_path, tmp_path_factory):
    output, roof_map = tmp_path / "proposed", tmp_path / "map.tif"
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.fill_up(1)
        options = {"scheduler": cluster.address, "part_size": 1, "output_map": roof_map}
        count = roofpin.find_missing_to_file(*street[:2], output, **options)
    found = geopandas.read_parquet(output)
    assert len(list(output.glob("part-*"))) == 2
    assert count == len(found) == len(alone[0])
    assert best_ious(alone[0].geometry, found.geometry).min() > 0.9
    with rasterio.open(roof_map) as raster:
        assert raster.transform == alone[2]
        assert abs(raster.read().astype(int) - alone[1]).mean() < 1
    assert set(tmp_path.iterdir()) == {output, roof_map}


def test_a_frame_and_an_open_dataset_give_a_frame(street):
    frame = geopandas.read_file(street[0]).to_crs(3857)[:3]
    extent = (*CORNER, *CORNER + 80)
    with rasterio.open(street[1]) as raster, pytest.warns(UserWarning, match="shipped weights"):
        found = roofpin.find_missing(frame, raster, extent=extent)
    assert found.crs == frame.crs
    assert len(found)
    assert overlap(found.geometry, frame.geometry) == 0


def test_bad_options_are_refused_before_any_work(street, tmp_path):
    footprints, imagery = street[:2]
    for output, options, cause in [
        (footprints, {}, "would replace"),
        (tmp_path / "out.gpkg", {"output_map": imagery}, "would replace"),
        (tmp_path / "out.gpkg", {"output_map": tmp_path / "map.png"}, "GeoTIFF"),
        (tmp_path / "out.gpkg", {"extent": (0, 0, np.nan, 1)}, "four numbers"),
        (tmp_path / "out.gpkg", {"part_size": 2}, "only cut on Dask"),
    ]:
        with pytest.raises(roofpin.RoofPinError, match=cause):
            roofpin.find_missing_to_file(footprints, imagery, output, **options)
    assert not list(tmp_path.iterdir())
