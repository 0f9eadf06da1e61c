"""The regression on plots' means, and the interval of the total."""

import numpy as np
import pytest
from bagsight.core.solvers.percent.regression import Observations, ramp, ramp_slope, regress
from bagsight.core.solvers.percent.total import Validation
from scipy.sparse import csr_matrix


def test_the_ramp_is_bounded_and_has_its_slope():
    values = np.linspace(-3, 4, 141)
    np.testing.assert_allclose(ramp(values), values.clip(0, 1), atol=0.011)
    slopes = (ramp(values + 1e-6) - ramp(values - 1e-6)) / 2e-6
    np.testing.assert_allclose(ramp_slope(values), slopes, atol=1e-6)


def test_weights_are_recovered_from_means_though_most_pixels_are_clipped():
    rng = np.random.default_rng(0)
    terms = np.repeat(rng.normal(size=(200, 2)), 10, axis=0) + rng.normal(size=(2000, 2))
    terms, weights = np.c_[terms, np.ones(2000)], np.array([0.6, -0.3, -0.2])
    covers = (terms @ weights).clip(0, 1).reshape(200, 10).mean(axis=1)
    shares = csr_matrix(np.kron(np.eye(200), np.full((9, 10), 0.1)))
    solution = regress(terms, Observations(shares, covers, 0.2), 1.0)
    np.testing.assert_allclose(solution.weights, weights, atol=0.02)


@pytest.mark.parametrize("plots_a_site", [1, 4])
def test_the_interval_holds_patchy_cover_that_the_map_partly_misses(plots_a_site):
    rng = np.random.default_rng(0)
    truth = rng.beta(0.3, 6, 5000)
    mapped = 0.4 * truth + rng.uniform(0, 0.02, 5000)
    sites, held = np.repeat(np.arange(40), plots_a_site), []
    for _ in range(300):
        chosen = rng.choice(5000, 40)[sites]
        validation = Validation(truth[chosen], mapped[chosen], sites, 1.0)
        low, high = validation.interval(mapped.mean(), True, 0, 0)
        held.append(low <= truth.mean() <= high)
    assert 0.92 < np.mean(held) < 0.999
