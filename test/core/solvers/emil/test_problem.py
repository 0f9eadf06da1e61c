import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

seeds = st.integers(0, 10**6)


def covariance(bag):
    return np.cov(bag.T) if len(bag) > 1 else np.zeros((5, 5))


@given(seeds)
def test_an_ellipsoid_is_its_bags_mean_and_covariance(problem_of, seed):
    problem, bags = problem_of(seed)
    ellipsoids = problem.ellipsoids
    for bag, centre, factor in zip(bags, ellipsoids.centres, ellipsoids.factors.split()):
        assert len(factor) == min(len(bag), 5)
        np.testing.assert_allclose(centre, bag.mean(axis=0))
        np.testing.assert_allclose(factor.T @ factor, covariance(bag), atol=1e-12)


@given(seeds, st.sampled_from([0, 1, 3]))
def test_the_objective_is_the_papers_with_the_classes_balanced(problem_of, seed, kappa):
    problem, bags = problem_of(seed, kappa=kappa)
    *w, b = plane = np.random.default_rng(seed).normal(size=6)
    scores = [kappa * np.sqrt(w @ covariance(x) @ w) + x.mean(axis=0) @ w + b for x in bags]
    hinges = np.maximum(0, 1 - problem.labels * scores)
    loss = (hinges[problem.labels > 0].mean() + hinges[problem.labels < 0].mean()) / 2
    evaluation = problem.evaluate(plane)
    assert evaluation.objective == pytest.approx(loss + 0.1 / 2 * np.dot(w, w))
    assert abs(evaluation.objective - evaluation.smoothed(0.1)[0]) <= 0.1


@given(seeds, st.sampled_from([0, 1, 3]), st.sampled_from([0.01, 0.1, 2]))
def test_the_gradient_against_finite_differences(problem_of, seed, kappa, delta):
    problem, _ = problem_of(seed, kappa=kappa)
    plane = np.random.default_rng(seed).normal(0, 0.5, 6)

    def value(at):
        return problem.evaluate(at).smoothed(delta)[0]

    expected = [(value(plane + h) - value(plane - h)) / 2e-7 for h in 1e-7 * np.eye(6)]
    np.testing.assert_allclose(problem.evaluate(plane).smoothed(delta)[1], expected, atol=1e-6)


def test_where_the_root_is_zero_the_gradient_is_that_of_the_means(problem_of):
    problem, _ = problem_of(0)
    centres, positive = problem.ellipsoids.centres, problem.labels > 0
    expected = (centres[~positive].mean(axis=0) - centres[positive].mean(axis=0)) / 2
    gradient = problem.evaluate(np.zeros(6)).smoothed(0.1)[1]
    np.testing.assert_allclose(gradient, [*expected, 0], atol=1e-12)
