"""A town, district by district in one result."""

import numpy as np
import pytest
import shapely
from osgeo import gdal
from qgis.core import QgsProcessingFeedback, QgsRasterLayer, QgsVectorLayer

from roofpin.core.api.errors import InputError
from roofpin.core.pipeline.align.options import Options
from roofpin.gis.align.extension import Extension
from roofpin.gis.align.run import LayerAlignment
from roofpin.gis.export.choice import Choice
from support.processing import run
from support.review import CONTEXT, apply, by_hand, draw, rotate, snapshot
from support.scenes import Result, box


@pytest.mark.parametrize("form", ["gpkg", "shp"])
def test_a_later_district_joins_the_result_and_leaves_its_decisions(sample, tmp_path, form):
    gdal.VectorTranslate(str(tmp_path / f"original.{form}"), str(sample.footprints))
    original = QgsVectorLayer(str(tmp_path / f"original.{form}"), "Original")
    rows = sample.town.rows
    terrace = np.flatnonzero(rows == np.flatnonzero(np.bincount(rows) == 3)[3])
    original.setSubsetString(f"bid <= {terrace[0]}")
    run("align", INPUT=original, IMAGERY=sample.imagery, OUTPUT=tmp_path / "result.gpkg")
    original.setSubsetString("")
    result = QgsVectorLayer(str(tmp_path / "result.gpkg"), "Result")
    with by_hand(result):
        draw(result, box(5, 5, 8, 6))
    apply(result, original, Choice.TRUSTED)
    assert original.commitChanges()
    assert result.commitChanges()
    with by_hand(result):
        rotate(result, 0)
    before = snapshot(result)

    def extend():
        extension = Extension(result, original, CONTEXT)
        alignment = LayerAlignment(
            original, QgsRasterLayer(str(sample.imagery)), Options(), CONTEXT
        )
        extension.run(alignment, QgsProcessingFeedback())
        extension.append()

    extend()
    assert {fid: snapshot(result)[fid] for fid in before} == before
    assert result.isModified()
    whole = Result(result)
    assert whole["bid"].tolist() == [*range(len(rows)), 999]
    assert shapely.union_all(whole.shapes[terrace], grid_size=1e-4).geom_type == "Polygon"
    assert len(np.unique(whole.offsets[terrace], axis=0)) == 1
    plan = apply(result, original, Choice.TRUSTED)
    assert (plan.refused, plan.cut_off, plan.lacking) == ([], [], [])
    assert (
        np.median(
            shapely.area(shapely.intersection(Result(original).shapes[:-1], sample.town.roofs))
            / shapely.area(sample.town.roofs)
        )
        > 0.95
    )
    with pytest.raises(InputError, match="holds these buildings already"):
        extend()
    for layer in (result, original):
        layer.rollBack()
