import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from roofpin.core.api.imagery import Patch
from roofpin.core.imagery import on_ground_grid

sizes = st.floats(0.2, 0.9)


@given(sizes, sizes, st.sampled_from([1, 0.3048, 111_000]), st.integers(-999, 999))
def test_a_spot_keeps_its_place_on_the_map(width, height, metres_per_unit, first):
    rows, columns = np.mgrid[:80, :80] + 0.5
    pixels = np.full((80, 80, 4), 255, np.uint8)
    pixels[..., :3] = 255 * np.exp(-((columns - 31) ** 2 + (rows - 47) ** 2) / 50)[..., None]
    origin, step = (
        np.array([4e5, 41e5]) / metres_per_unit,
        np.array([width, -height]) / metres_per_unit,
    )
    patch = Patch(pixels, tuple(origin), tuple(step), (first, -first), metres_per_unit * np.eye(2))
    image = on_ground_grid(patch, 0.5, 2)

    light = image.rgb[..., 0]
    spot = (np.indices(light.shape)[::-1] * light).sum((1, 2)) / light.sum() + 0.5
    assert np.abs(image.to_crs(spot) - origin - step * (31, 47)).max() * metres_per_unit < 0.03
    np.testing.assert_allclose(image.to_pixels(image.to_crs(spot)), spot, atol=1e-6)
    assert abs(image.resolution - 0.5) < 0.005
