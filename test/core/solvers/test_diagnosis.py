"""Folds, chances and flags."""

import numpy as np
import pytest
from bagsight.core.data.bags import Bags
from bagsight.core.solvers.auto.learner import learn_ensemble
from bagsight.core.solvers.diagnosis import Folds, chance_of
from bagsight.test.scenes import mixed_bags
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm


@given(
    st.lists(st.sets(st.integers(0, 12), min_size=1), min_size=1, max_size=12), st.integers(0, 9)
)
def test_no_fold_learns_from_a_pixel_of_a_bag_that_it_holds_out(members, seed):
    columns = np.concatenate([sorted(bag) for bag in members])
    bags = Bags.of([np.c_[sorted(bag), sorted(bag)] * 1.0 for bag in members], np.eye(2))
    bags.table["column"][: len(columns)] = columns
    folds = Folds.deal(bags, seed)
    assert set(folds.positive) - {-1} == set(range(len(folds)))
    for fold in range(len(folds)):
        held = set().union(*(bag for bag, f in zip(members, folds.positive) if f == fold))
        assert set(folds.bags_left(fold).positive_pixels[:, 0]) == set(columns) - held


@pytest.mark.parametrize("areas", [1, 4])
def test_the_chance_is_that_of_the_best_of_so_many_pixels(areas):
    usual = np.random.default_rng(0).normal(size=(2000, 25)).max(axis=1)
    scores = np.array([1.5, 2, 2.5, 3, 3.5])
    expected = 1 - norm.cdf(scores) ** (25 * areas)
    assert chance_of(scores, np.full(5, areas), usual) == pytest.approx(expected, rel=0.5)


def test_bags_with_no_target_seldom_give_evidence():
    draws = (mixed_bags(seed, shares=(0,), negatives=1500) for seed in range(20))
    assert sum(learn_ensemble(bags, 0)[1].has_evidence for bags in draws) <= 2


def test_a_fold_keeps_its_negatives_if_the_rest_are_flat():
    bags = mixed_bags(count=2)
    bags.negative[:300] = 1
    bags.table["feature"][bags.negative_rows] = 2 + (np.arange(400) >= 300)
    folds = Folds.deal(Bags.numbered(bags.pixels, bags.table, range(4), bags.rim), 0)
    assert [len(folds.negatives_left(fold)) for fold in (0, 1)] == [400, 400]
