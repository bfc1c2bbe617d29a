import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from roofpin.core.api import wire
from roofpin.core.api.engine import Done

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    scalars | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def encoded(message):
    stream = io.BytesIO()
    wire.write(stream, message)
    return stream.getvalue()


@given(values)
def test_values_survive_the_round_trip(value):
    assert wire.read(io.BytesIO(encoded(Done(7, value)))) == Done(7, value)


@given(arrays.arrays(st.sampled_from("?Biqefd"), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_keep_shape_type_and_contents(array):
    first, second = wire.read(io.BytesIO(encoded([array.T, array])))
    np.testing.assert_array_equal(first, array.T, strict=True)
    np.testing.assert_array_equal(second, array, strict=True)


def test_a_message_cut_short_means_the_other_side_has_gone():
    with pytest.raises(EOFError):
        wire.read(io.BytesIO(encoded(np.arange(9))[:-1]))


@pytest.mark.parametrize("banner", [b"Loading\r\n\n", b"no line's end", b"\xff\0\n" * 9])
def test_text_between_messages_is_set_aside(banner):
    stream, stray = io.BytesIO(2 * (banner + encoded(Done(7, b"\n")))), []
    assert [wire.read(stream, stray.append) for _ in range(2)] == 2 * [Done(7, b"\n")]
    assert b"".join(stray) == 2 * banner
