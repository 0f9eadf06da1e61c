import numpy as np
import pytest
from bagsight.core.data import blas
from bagsight.core.data.blas import times_upper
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
    rows, upper = rows[:: 1 + (kind == "strided")], np.triu(np.ones((3, 3), np.float32))
    before = rows.copy()
    np.testing.assert_array_equal(times_upper(rows, upper), before.cumsum(axis=1))
    np.testing.assert_array_equal(rows, before)


@pytest.mark.parametrize("has_blas", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_products_agree_with_einsum_in_any_layout(seed, has_blas, monkeypatch):
    monkeypatch.setattr(blas, "NUMPY_HAS_BLAS", has_blas)
    monkeypatch.setattr(blas, "SMALL", 1)
    rng = np.random.default_rng(seed)

    def drawn(rows, columns):
        order, step = rng.choice(["C", "F"]), rng.choice([1, 2])
        values = rng.normal(size=(rows, columns * step))
        return values.astype(rng.choice(["f4", "f8"]), order=order)[:, ::step]

    m, k, n = rng.choice([1, 3, 70, 130], 3)
    a, b = drawn(m, k), drawn(k, n)
    right = np.einsum("ij,jk->ik", a, b)
    pairs = [(blas.times(a, b), right), (blas.times(a[0], b), right[0]), (blas.dots(a, b.T), right)]
    pairs += [(blas.times(a, b[:, 0]), right[:, 0]), (blas.times(a[None], b), right[None])]
    for ours, theirs in [*pairs, (blas.weighted_sums(a.T, b), right)]:
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
