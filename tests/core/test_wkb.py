"""Curves and surfaces, against GDAL."""

import numpy as np
import pytest
import shapely
from osgeo import ogr

from roofpin.core.pipeline import wkb

SHAPES = [
    "CURVEPOLYGON (CIRCULARSTRING (0 5,10 5,0 5))",
    "CURVEPOLYGON ZM (COMPOUNDCURVE ((0 0 1 2,9 0 1 2),CIRCULARSTRING (9 0 1 2,5 9 1 2,0 0 1 2)))",
    "CURVEPOLYGON (COMPOUNDCURVE ((0 0,9 0),CIRCULARSTRING (9 0,5 -1,0 0)))",
    "CURVEPOLYGON (CIRCULARSTRING (0 0,4 0,8 0,4 4,0 0),(3 1,4 1,4 2,3 1))",
    "MULTISURFACE M (((20 0 1,29 0 2,29 9 3,20 0 1)),"
    "CURVEPOLYGON M (CIRCULARSTRING M (0 5 1,9 5 1,0 5 1)))",
    "TIN Z (((0 0 1,9 0 1,9 9 1,0 0 1)))",
    "POLYHEDRALSURFACE Z (((0 0 1,9 0 1,9 9 1,0 9 1,0 0 1)))",
    "GEOMETRYCOLLECTION (POINT (1 1),TRIANGLE ((0 0,9 0,9 9,0 0)))",
]


@pytest.mark.parametrize("order", [ogr.wkbNDR, ogr.wkbXDR])
@pytest.mark.parametrize("text", SHAPES)
def test_straightened_and_translated(text, order):
    geometry = ogr.CreateGeometryFromWkt(text)
    given = bytes(geometry.ExportToIsoWkb(order))
    straight = shapely.from_wkb(wkb.straightened(given))
    area = ogr.ForceToMultiPolygon(geometry.GetLinearGeometry(0.1)).GetArea()
    assert straight.area == pytest.approx(area, rel=1e-3)
    assert (straight.has_z, straight.has_m) == (geometry.Is3D(), geometry.IsMeasured())

    moved = ogr.CreateGeometryFromWkb(wkb.translated(given, np.array([3.0, -2.0])))
    assert np.subtract(moved.GetEnvelope(), geometry.GetEnvelope()) == pytest.approx([3, 3, -2, -2])
    assert wkb.translated(bytes(moved.ExportToIsoWkb(order)), np.array([-3.0, 2.0])) == given


def test_extended_wkb():
    shape = shapely.set_srid(shapely.from_wkt("POLYGON Z ((0 0 1,9 0 1,9 9 1,0 0 1))"), 4326)
    assert shapely.from_wkb(wkb.straightened(shapely.to_wkb(shape, include_srid=True))) == shape


@pytest.mark.parametrize("length", range(0, 60, 7))
def test_what_is_cut_short_becomes_nothing(length):
    given = bytes(ogr.CreateGeometryFromWkt(SHAPES[0]).ExportToIsoWkb())
    assert wkb.straightened(given[:length]) == b""
