import numpy as np
import pytest
from bagsight.core.data.blas import dots, times, times_by_scipy, times_upper, weighted_sums
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(0, 70), st.integers(1, 40), st.sampled_from("CF"), st.sampled_from("CF"))
def test_it_is_the_plain_product_in_any_order_of_memory(count, size, order, matrix_order):
    rng = np.random.default_rng(count)
    rows, upper = rng.normal(size=(count, size)), np.triu(rng.normal(size=(size, size)))
    single = rows.astype(np.float32, order)
    product = times_upper(single, upper.astype(np.float32, matrix_order))
    np.testing.assert_allclose(product, rows @ upper, atol=1e-4)
    assert product is single or not count


@pytest.mark.parametrize("kind", ["double", "strided", "read-only"])
def test_what_the_blas_cannot_take_in_place_is_left_whole(kind):
    rows = np.arange(24, dtype=float if kind == "double" else np.float32).reshape(8, 3)
    rows.flags.writeable = kind != "read-only"
    rows = rows[::2] if kind == "strided" else rows
    upper = np.triu(np.ones((3, 3), np.float32))
    before = rows.copy()
    np.testing.assert_array_equal(times_upper(rows, upper), before.cumsum(axis=1))
    np.testing.assert_array_equal(rows, before)


@pytest.mark.parametrize(
    "shape", [(3, 3, 3), (150, 170, 190), (1, 170, 190), (150, 170, 1), (150, 1, 190), (200, 70, 3)]
)
@pytest.mark.parametrize("seed", range(6))
def test_products_agree_with_einsum_in_any_layout(seed, shape):
    """All but the first shape are large enough to go to the BLAS."""
    rng = np.random.default_rng(seed)

    def drawn(rows, columns):
        order, step = rng.choice(["C", "F"]), rng.choice([1, 2])
        values = rng.normal(size=(rows, columns * step))
        return values.astype(rng.choice(["f4", "f8"]), order=order)[:, ::step]

    m, k, n = shape
    a, b = drawn(m, k), drawn(k, n)
    right = np.einsum("ij,jk->ik", a, b)
    pairs = [(dots(a, b.T), right), (weighted_sums(a.T, b), right)]
    for multiply in (times, times_by_scipy):
        pairs += [(multiply(a, b), right), (multiply(a[None], b), right[None])]
        pairs += [(multiply(a[0], b), right[0]), (multiply(a, b[:, 0]), right[:, 0])]
    for ours, theirs in pairs:
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
