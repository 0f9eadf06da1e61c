import cvxpy as cp
import numpy as np
import pytest
from bagsight.core.solvers.simplex import misfit, pivot, solve_simplex, unmix
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls


def reference_misfit(pixels, endmembers):
    p = cp.Variable((len(pixels), len(endmembers)), nonneg=True)
    loss = cp.sum_squares(p @ endmembers - pixels)
    cp.Problem(cp.Minimize(loss), [cp.sum(p, axis=1) == 1]).solve(cp.CLARABEL)
    return ((p.value @ endmembers - pixels) ** 2).sum(axis=1)


@pytest.mark.parametrize(("k", "bands"), [(1, 5), (2, 5), (5, 30), (12, 40), (9, 3)])
def test_matches_cvxpy(k, bands):
    rng = np.random.default_rng(k)
    endmembers, pixels = rng.random((k, bands)), rng.normal(0.5, 0.5, (30, bands))
    assert misfit(pixels, endmembers) == pytest.approx(
        reference_misfit(pixels, endmembers), abs=1e-6
    )


def test_repeated_and_nearly_repeated_endmembers():
    rng = np.random.default_rng(0)
    base = rng.random((3, 10))
    endmembers = np.vstack([base, base[0], base[1] + 1e-7 * rng.random(10), base.mean(axis=0)])
    pixels = rng.normal(0.5, 0.3, (50, 10))
    assert misfit(pixels, endmembers) == pytest.approx(
        reference_misfit(pixels, endmembers), abs=1e-6
    )


def test_recovers_known_proportions():
    rng = np.random.default_rng(0)
    endmembers, truth = rng.random((4, 20)), rng.dirichlet([0.3] * 4, 200)
    assert unmix(truth @ endmembers, endmembers) == pytest.approx(truth, abs=1e-8)


@given(
    st.integers(0, 10**6),
    st.integers(1, 12),
    st.integers(2, 15),
    st.integers(-8, 8),
    st.booleans(),
    st.booleans(),
)
def test_answers_are_feasible_and_optimal(seed, k, bands, exponent, shared, warm):
    rng = np.random.default_rng(seed)
    factors = rng.random((1 if shared else 25, k, bands))
    hessians = factors @ factors.transpose(0, 2, 1)
    linear = rng.normal(hessians.mean(), 1, (25, k))
    start = rng.dirichlet(np.ones(k), 25) if warm else None
    scale = 10.0**exponent
    p = solve_simplex(scale * (hessians[0] if shared else hessians), scale * linear, start)
    assert (p >= 0).all()
    assert p.sum(axis=1) == pytest.approx(1)
    # On the simplex, this gap bounds how far the objective is above its minimum.
    gradient = (hessians @ p[..., None])[..., 0] - linear
    assert ((gradient * p).sum(axis=1) - gradient.min(axis=1)).max() < 1e-7


def test_no_pixels():
    assert unmix(np.empty((0, 4)), np.eye(4)[:3]).shape == (0, 3)


@pytest.mark.parametrize("k", [2, 5, 12, 16])
@pytest.mark.parametrize("likeness", [0, 0.9, 0.999], ids=["unlike", "alike", "nearly the same"])
def test_many_pixels_match_scipys_nnls(k, likeness):
    rng = np.random.default_rng(k)
    endmembers = likeness * rng.random(30) + (1 - likeness) * rng.random((k, 30))
    spread = rng.normal(0, 1 - likeness, (1100, 30)) * rng.random((1100, 1))
    pixels = rng.dirichlet([0.3] * k, 1100) @ endmembers + spread
    centre, heavy = endmembers.mean(axis=0), 1e5 * (1 - likeness)
    system = np.vstack([(endmembers - centre).T, np.full(k, heavy)])
    expected = [nnls(system, np.append(x - centre, heavy), maxiter=999)[0] for x in pixels]
    np.testing.assert_allclose(unmix(pixels, endmembers), expected, atol=1e-4)


def test_what_pivoting_leaves_is_solved_too():
    """Bands of very unequal scale make pivoting cycle."""
    rng = np.random.default_rng(0)
    endmembers = rng.normal(size=(12, 12)) * np.geomspace(1, 0.01, 12)
    pixels = rng.normal(size=(200, 12))
    _, left = pivot(endmembers @ endmembers.T, pixels @ endmembers.T, None)
    assert len(left) > 20
    expected = reference_misfit(pixels[left], endmembers)
    assert misfit(pixels, endmembers)[left] == pytest.approx(expected, abs=1e-5)
