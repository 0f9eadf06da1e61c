"""The supplement's closed forms, against numerical optimisation."""

import cvxpy
import numpy as np
import pytest
from bagsight.core.data.background import Background
from bagsight.core.errors import BagsightError
from bagsight.core.solvers.emil.classifier import Classifier, Rbf, chebyshev_bound
from hypothesis import given
from hypothesis import strategies as st


def case(seed, kappa=1.0):
    rng = np.random.default_rng(seed)
    bag = rng.normal(size=(12, 4)) @ rng.normal(0, 0.4, (4, 4)) + rng.normal(size=4)
    w = rng.normal(size=4)
    return bag, Classifier(np.zeros(4), None, w, rng.normal(0, 2), np.linalg.norm(w), kappa)


def squared_radius(x, bag):
    whitener = np.linalg.inv(np.linalg.cholesky(np.cov(bag.T)))
    return cvxpy.sum_squares(whitener @ (x - bag.mean(axis=0)))


@pytest.mark.parametrize("kappa", [1, 3])
@pytest.mark.parametrize("seed", range(10))
def test_the_distance_is_that_of_the_ellipsoids_most_positive_point(seed, kappa):
    bag, classifier = case(seed, kappa)
    w, b = classifier.weights, classifier.bias
    point, foot = cvxpy.Variable(4), cvxpy.Variable(4)
    cvxpy.Problem(cvxpy.Maximize(w @ point), [squared_radius(point, bag) <= kappa**2]).solve()
    gap = cvxpy.Problem(cvxpy.Minimize(cvxpy.norm(foot - point.value)), [w @ foot + b == 0]).solve()
    expected = np.sign(w @ point.value + b) * gap
    assert classifier.classify([bag]).distances[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("slack", [0, 1, 2.5])
@pytest.mark.parametrize("seed", range(5))
def test_lemma_4(seed, slack, sign):
    bag, classifier = case(seed)
    x = cvxpy.Variable(4)
    wrong_side = sign * (classifier.weights @ x + classifier.bias) <= 1 - slack
    nearest = cvxpy.Problem(cvxpy.Minimize(squared_radius(x, bag)), [wrong_side]).solve()
    scores = classifier.score_pixels(bag)
    lead = np.array([sign * scores.mean() - 1 + slack])
    bound = chebyshev_bound(lead, np.array([scores.std(ddof=1)]))
    assert bound[0] == pytest.approx(1 / (1 + nearest), abs=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 3]))
def test_no_more_pixels_lie_on_the_wrong_side_than_the_bound_allows(seed, kappa):
    bag, classifier = case(seed, kappa)
    verdicts = classifier.classify([bag])
    wrong = (classifier.score_pixels(bag) > 0) != verdicts.predicted[0]
    assert wrong.mean() <= verdicts.bounds[0] <= 1
    assert verdicts.predicted[0] or verdicts.bounds[0] <= 1 / (1 + kappa**2)


@pytest.mark.parametrize("shape", [(4,), (2, 1), (2, 5)])
def test_rows_of_another_shape_are_refused(shape):
    with pytest.raises(BagsightError, match="rows of 4 features"):
        case(0)[1].score_pixels(np.ones(shape))


def test_a_one_pixel_bag_is_its_pixel():
    bag, classifier = case(0)
    verdicts = classifier.classify(bag[:, None])
    assert np.array_equal(verdicts.scores, classifier.score_pixels(bag))
    assert not verdicts.bounds.any()


@pytest.mark.parametrize("kernel", [None, Rbf(np.eye(4), np.eye(4), 0.1)])
def test_a_lost_band_that_the_others_predict_changes_nothing(kernel):
    pixels = np.random.default_rng(0).normal(size=(200, 4))
    pixels[:, 1] = pixels[:, 0] - 2 * pixels[:, 3]
    background, kept = Background.estimate(pixels), np.array([0, 2, 3])
    whole = Classifier(background.mean, kernel, np.array([1.0, 2, -1, 3]), 0.5, 1, 1)
    fewer = whole.resample(np.eye(4)[kept], background).score_pixels(pixels[:, kept])
    np.testing.assert_allclose(fewer, whole.score_pixels(pixels), atol=0.05)
