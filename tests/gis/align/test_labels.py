import numpy as np
import pytest
import shapely
from osgeo import gdal
from qgis.core import QgsProcessingException

from support.processing import run
from support.scenes import align


def mosaic(folder, like):
    """A folder's chips, put back on the grid of the raster `like`."""
    source = gdal.Open(like)
    west, step, _, north, _, _ = source.GetGeoTransform()
    bounds = west, north - step * source.RasterYSize, west + step * source.RasterXSize, north
    chips = [str(path) for path in folder.glob("*.tif")]
    return gdal.BuildVRT("", chips, outputBounds=bounds).ReadAsArray()


def test_chips_hold_the_imagery_the_buildings_and_their_confidence(sample, aligned, tmp_path):
    outputs = run("exportlabels", INPUT=aligned.layer, IMAGERY=sample.imagery, OUTPUT=tmp_path)
    folders = [tmp_path / name for name in ("images", "masks", "confidence")]
    names = [sorted(path.name for path in folder.iterdir()) for folder in folders]
    assert names[0] == names[1] == names[2]
    assert len(names[0]) == outputs["CHIPS"]
    assert gdal.Open(folders[1] / names[1][0]).GetSpatialRef().GetAuthorityCode(None) == "32637"

    image, mask, confidence = (mosaic(folder, sample.imagery) for folder in folders)
    assert (image.transpose(1, 2, 0)[mask == 1] == sample.town.image[mask == 1]).all()
    assert mask.sum() * 0.25**2 == pytest.approx(shapely.area(aligned.shapes).sum(), rel=0.003)
    rows, columns = np.nonzero(mask)
    x, y = 400_000 + (columns + 0.5) / 4, 4_100_288 - (rows + 0.5) / 4
    assert shapely.contains_xy(shapely.union_all(aligned.shapes), x, y).mean() > 0.999
    assert confidence[mask == 1].min() == pytest.approx(aligned["rp_conf"].min())


def test_chips_under_review_are_left_out_and_gone_buildings_are_not_drawn(sample, tmp_path):
    result = align(tmp_path, sample.footprints, sample.imagery)
    status, features = result.layer.fields().indexOf("rp_status"), result.features
    changes = {features[0].id(): {status: "review"}, features[60].id(): {status: "gone"}}
    result.layer.dataProvider().changeAttributeValues(changes)
    inputs = {"INPUT": result.layer, "IMAGERY": sample.imagery}
    fewer = run("exportlabels", **inputs, OUTPUT=tmp_path / "fewer")
    every = run("exportlabels", **inputs, SKIP_REVIEW=False, OUTPUT=tmp_path / "every")
    assert (fewer["LEFT_OUT"], fewer["CHIPS"]) == (1, every["CHIPS"] - 1)
    area = shapely.area(np.delete(result.shapes, 60)).sum()
    assert mosaic(tmp_path / "every" / "masks", sample.imagery).sum() / 16 == pytest.approx(
        area, rel=0.002
    )


def test_an_earlier_export_is_not_mixed_with(sample, aligned, tmp_path):
    (tmp_path / "masks").mkdir()
    with pytest.raises(QgsProcessingException, match="already holds chips"):
        run("exportlabels", INPUT=aligned.layer, IMAGERY=sample.imagery, OUTPUT=tmp_path)
