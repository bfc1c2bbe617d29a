import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from roofpin.core.pipeline.align.originals import decode, encode, signatures_in
from roofpin.core.pipeline.align.signatures import AREA, BOUNDS, CENTRE, LENGTH, signatures_of
from roofpin.scripts.town import CORNER

corners = st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=3, max_size=30)
outlines = corners.map(lambda points: shapely.multipoints(CORNER + points).convex_hull).filter(
    lambda shape: shape.area > 0
)


@given(outlines, st.integers(0, 30))
def test_a_signature_is_the_same_however_the_outline_is_written(shape, start):
    ring = np.roll(shapely.get_coordinates(shape)[:-1], start, axis=0)[::-1]
    other = shapely.force_3d(shapely.MultiPolygon([shapely.Polygon(ring)]), 7)
    forms = [shape.wkb, other.wkb, shapely.to_wkb(other, byte_order=0, flavor="iso")]
    for signature in signatures_of(forms):
        assert tuple(signature[BOUNDS]) == shape.bounds
        assert signature[CENTRE] == pytest.approx(shape.boundary.centroid.coords[0], abs=1e-6)
        assert signature[[LENGTH, AREA]] == pytest.approx([shape.length, shape.area])


@given(outlines)
def test_a_shapefiles_field_holds_at_least_the_signature(shape):
    wkb = shapely.segmentize(shape, 10).wkb
    (text,) = encode([wkb], "EPSG:32637", 254)
    assert len(text) <= 254
    assert (signatures_in([decode(text)]) == signatures_of([wkb])).all()


@given(outlines, st.integers(1, 60))
def test_a_value_that_was_cut_short_is_no_original(shape, lost):
    (text,) = encode([shape.wkb], "", None)
    assert np.isnan(signatures_in([decode(text.rstrip("=")[:-lost])])).all()
