"""The estimator of areas and counts, against a published example and by simulation."""

import numpy as np
import pytest
from bagsight.core.data.accuracy import Confusion


def margin_of(confusion):
    return np.abs(confusion.overall_interval - confusion.overall).max()


def test_the_worked_example_of_olofsson_and_others():
    """Their tables 8 and 9, and the figures of section 5.2."""
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    hectares = 0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000])
    confusion = Confusion(counts, counts.sum(axis=1), hectares)
    assert confusion.areas == pytest.approx([21_158, 11_686, 285_770, 581_386], abs=1)
    assert confusion.margins == pytest.approx([6158, 3756, 15_510, 16_282], abs=1)
    assert confusion.users == pytest.approx([0.88, 0.73, 0.93, 0.96], abs=0.005)
    assert confusion.producers == pytest.approx([0.75, 0.85, 0.93, 0.96], abs=0.005)
    assert (confusion.overall, margin_of(confusion)) == pytest.approx((0.95, 0.02), abs=0.005)
    low, high = confusion.intervals
    assert (high - low)[2:] / 2 == pytest.approx(confusion.margins[2:], rel=0.06)


@pytest.mark.parametrize(
    ("rates", "hectares", "size"),
    [
        ([[0.8, 0.2], [0.3, 0.7]], [30, 70], 80),
        ([[0.9, 0.1], [0.01, 0.99]], [1, 99], 80),  # half of a rare class hides in a large stratum
        ([[0.95, 0.05, 0], [0.03, 0.9, 0.07], [0, 0.1, 0.9]], [5, 60, 35], 10),
    ],
)
def test_the_intervals_hold_the_truth_as_often_as_they_claim(rates, hectares, size):
    rng, hectares = np.random.default_rng(0), np.array(hectares)
    samples, truth = np.full(len(rates), size), hectares @ np.array(rates)
    draws = [Confusion(rng.multinomial(size, rates), samples, hectares) for _ in range(600)]
    low, high = np.moveaxis([one.intervals for one in draws], 1, 0)
    held = np.mean((low <= truth) & (truth <= high), axis=0)
    assert held.min() > 0.925
    assert held.mean() < 0.995
    assert np.mean([one.areas for one in draws], axis=0) == pytest.approx(truth, rel=0.06)


def test_a_class_without_truth_may_be_anything():
    confusion = Confusion(np.array([[50, 0], [0, 0]]), np.array([50, 0]), np.array([70, 30]))
    # The Jeffreys interval for 0 of 50 ends at 4.88%.
    np.testing.assert_allclose(confusion.intervals, [[66.59, 0], [100, 33.41]], atol=0.01)
    assert margin_of(confusion) == pytest.approx(0.3341, abs=1e-4)


def count_of(samples, sizes):
    counts = np.array([np.bincount(one, minlength=4) for one in samples])
    sizes, none = np.array(sizes), np.zeros(len(sizes), int)
    return Confusion(counts, counts.sum(axis=1), sizes, units=sizes, mapped=none).total


def test_a_count_of_every_cell_is_exact():
    total = count_of([[1, 2, 0, 1], [3]], [4, 1])
    assert (total.expected, total.low, total.high) == (7, 7, 7)


def test_the_interval_of_a_count_holds_with_clumps_and_with_stragglers():
    rng = np.random.default_rng(0)
    strata = [np.repeat([0, 1, 2, 3], [40, 200, 40, 20]), np.repeat([0, 1], [890, 10])]
    draws = [[rng.choice(one, 40, replace=False) for one in strata] for _ in range(600)]
    totals = [count_of(samples, [300, 900]) for samples in draws]
    assert np.mean([one.expected for one in totals]) == pytest.approx(350, rel=0.02)
    assert 0.93 < np.mean([one.low <= 350 <= one.high for one in totals]) < 0.995
