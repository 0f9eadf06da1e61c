import re
import sys
from pathlib import Path

import numpy as np
import pytest
from bagsight.core.data.bags import Stack
from bagsight.core.errors import BagsightError
from bagsight.core.solvers.emil import EmilOptions, fit_emil
from bagsight.core.solvers.emil.optimisers import best_attempt, solve_gradient, svm_start
from bagsight.core.solvers.emil.problem import Task
from bagsight.core.solvers.emil.validation import choose_row, deal_folds, unbiased_scores
from bagsight.test.scenes import SPECTRA, mixed_bags, mixtures
from bagsight.tools.bench import upright
from hypothesis import given
from hypothesis import strategies as st


def needles(seed, count=40, size=10, lift=6.0):
    """Bags of noise, every other one with a single lifted instance."""
    bags = np.random.default_rng(seed).normal(size=(count, size, 6))
    labels = np.arange(count) % 2
    bags[:, 0, 0] += lift * labels
    return bags, labels


def accuracy(training, bags, labels):
    return np.mean(training.classifier.classify(bags).predicted == labels)


def test_it_finds_what_the_bag_means_hide():
    train, test = needles(0, size=30, lift=9), needles(1, 400, size=30, lift=9)
    assert accuracy(fit_emil(*train, EmilOptions(kappa=3)), *test) > 0.95
    assert accuracy(fit_emil(*train, EmilOptions(kappa=0)), *test) < 0.85


def test_rbf_learns_a_target_that_the_background_surrounds():
    def ring(seed):
        rng = np.random.default_rng(seed)
        angles, labels = rng.uniform(0, 2 * np.pi, (60, 8)), np.arange(60) % 2
        bags = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        bags[:, 0] *= 1 - labels[:, None]
        return bags + rng.normal(0, 0.05, bags.shape), labels

    assert accuracy(fit_emil(*ring(0), EmilOptions(kernel="rbf")), *ring(1)) > 0.95
    assert accuracy(fit_emil(*ring(0)), *ring(1)) < 0.75


@pytest.mark.parametrize("solver", ["gradient", "socp"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("size", [1, 3])
def test_bags_of_one_pixel_or_fewer_pixels_than_bands(solver, kernel, size):
    bags, labels = needles(0, count=12, size=size, lift=20)
    training = fit_emil(bags, labels, EmilOptions(solver, kernel), validate=False)
    assert training.fit.converged
    assert accuracy(training, *needles(1, size=size, lift=20)) > 0.95


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("pixels", [False, True])
def test_units_change_nothing(kernel, pixels):
    bags, labels = needles(0, count=12)
    options = EmilOptions(kernel=kernel)
    scores = [
        fit_emil(x, labels, options, pixels=pixels, validate=False).classifier.classify(x).scores
        for x in (bags, 1e4 * bags + 3e4)
    ]
    # Rounding alone moves the place where a linear fit by pixel stops, by up to 0.05.
    np.testing.assert_allclose(*scores, atol=0.1 if pixels and kernel == "linear" else 0.02)


def planted_bags(seed, share, size):
    """A few positive bags with one planted pixel each, and 20 negative ones."""
    planted = mixed_bags(seed, [share], size, count=2 + seed % 5, negatives=20 * size)
    bags = [*planted.positive, *planted.negative.reshape(20, size, -1)]
    return bags, np.arange(len(bags)) < len(planted.positive)


def target_lift(classifier, seed, share):
    """Return by how many deviations fresh targets outscore fresh ground."""
    fresh = mixtures(500, np.random.default_rng(seed + 1000))
    plain = classifier.score_pixels(fresh)
    mixed = classifier.score_pixels(fresh + share * (SPECTRA[0] - fresh))
    return (mixed.mean() - plain.mean()) / plain.std()


def set_up(bags, labels):
    return Task(Stack.of(bags), labels, EmilOptions(), pixels=True).set_up()


def classifier_of(setup, descent):
    return setup.features.classifier(descent.plane, setup.problem.kappa)


@pytest.mark.parametrize(
    ("options", "share", "size", "seeds"),
    [
        (EmilOptions(), 0.02, 40, 60),
        (EmilOptions(), 0.04, 200, 60),
        (EmilOptions(kappa=3), 0.3, 200, 30),
        (EmilOptions(kernel="rbf"), 0.04, 40, 8),
        (EmilOptions("socp"), 0.04, 40, 4),
    ],
    ids=["faint", "large bags", "kappa 3", "rbf", "socp"],
)
def test_the_map_is_the_right_way_up_over_many_seeds(options, share, size, seeds, log):
    lifts = []
    for seed in range(seeds):
        bags, labels = planted_bags(seed, share, size)
        found = fit_emil(bags, labels, options, pixels=True, validate=False, progress=log.progress)
        lifts.append(target_lift(found.classifier, seed, share))
    assert min(lifts) > 0
    assert np.median(lifts) > 4
    assert not log.warnings


def test_a_dark_target_on_ground_that_reaches_far_into_the_bright_is_the_right_way_up():
    lifts = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        bags = rng.normal(0, 0.2, (66, 100, 3)) + rng.exponential(size=(66, 100, 1))
        bags[:6, :2] -= 2.5
        labels = np.arange(66) < 6
        classifier = fit_emil(bags, labels, pixels=True, validate=False).classifier
        lifts.append(classifier.weights @ [-1, -1, -1])
    assert min(lifts) > 0


def dark_target_among_bright_clutter(seed):
    """Each positive bag has the target, and a brighter thing of a colour that is its own."""
    bags = np.random.default_rng(seed).normal(size=(45, 50, 20))
    for number, bag in enumerate(bags[:5]):
        bag[:2, 0] -= 8
        bag[2, [0, 1 + 2 * number, 2 + 2 * number]] += 14, 12, -12
    return bags, np.arange(45) < 5


@pytest.mark.parametrize("seed", range(3))
def test_clutter_that_outshines_the_target_does_not_turn_the_map_over(seed):
    def lift(classifier):
        return -8 * classifier.weights[0] / np.linalg.norm(classifier.weights)

    bags, labels = dark_target_among_bright_clutter(seed)
    assert lift(fit_emil(bags, labels, pixels=True, validate=False).classifier) > 6
    setup = set_up(bags, labels)
    _, best_fit = best_attempt(setup)
    assert lift(classifier_of(setup, best_fit)) < -3


@pytest.mark.parametrize("seed", [125, 246, 277])
def test_witnesses_that_are_clutter_do_not_turn_a_good_map_over(seed):
    """With these seeds there are two positive bags, and the witnesses are not the dark target."""
    assert upright.lift("cluttered", seed) > 3


def test_an_overruled_plane_is_judged_afresh_on_bags_that_it_did_not_see(log):
    bags, labels = dark_target_among_bright_clutter(0)
    options = EmilOptions(penalty=2.0)
    overruled = fit_emil(bags, labels, options, pixels=True, progress=log.progress)
    assert log.said("takes the target for ground")

    unseen = deal_folds(labels, np.arange(len(bags)), options.seed) == 0
    without = fit_emil(bags[~unseen], labels[~unseen], options, pixels=True, validate=False)
    held_out = overruled.held_out[unseen]
    assert held_out == pytest.approx(without.classifier.classify(bags[unseen]).scores)
    assert held_out != pytest.approx(overruled.classifier.classify(bags[unseen]).scores, abs=0.01)


def test_the_papers_start_alone_would_turn_some_of_those_maps_over():
    lifts = []
    for seed in range(60):
        setup = set_up(*planted_bags(seed, 0.02, 40))
        descent = solve_gradient(setup.problem, svm_start(setup.problem))
        lifts.append(target_lift(classifier_of(setup, descent), seed, 0.02))
    assert np.sum(np.array(lifts) < 0) >= 3


def test_a_probability_sets_kappa():
    bags, labels = needles(0, count=8)
    assert fit_emil(bags, labels, EmilOptions(probability=0.1)).classifier.kappa == pytest.approx(3)
    assert fit_emil(bags, labels).classifier.kappa == 1
    assert fit_emil(bags, labels, pixels=True).classifier.kappa == 6


def test_cross_validation_leaves_the_usual_penalty_where_that_clearly_fails(log):
    def slanted(seed):
        """The classes differ along an axis that a large λ cannot afford to use."""
        rng, labels = np.random.default_rng(seed), np.arange(200) % 2
        bags = rng.normal(size=(200, 1, 1)) + rng.normal(0, 0.02, (200, 1, 2))
        bags[:, 0, 0] += 0.5 * labels
        return bags, labels

    chosen = fit_emil(*slanted(0), progress=log.progress)
    usual = fit_emil(*slanted(0), EmilOptions(penalty=0.2))
    assert log.said("Cross-validation over bags chose")
    assert chosen.fit.settings["lambda"] < usual.fit.settings["lambda"] == 0.2
    assert accuracy(chosen, *slanted(1)) > accuracy(usual, *slanted(1)) + 0.2


def test_with_few_bags_the_penalty_is_the_usual_one(log):
    training = fit_emil(*needles(0, count=8), progress=log.progress)
    assert log.said("usual value")
    assert training.fit.settings["lambda"] == 0.2
    assert (training.fit.accuracy.positives, training.fit.accuracy.negatives) == (4, 4)
    assert fit_emil(*needles(0, count=3)).held_out is None


def test_held_out_accuracy_is_chance_on_noise_that_training_fits_perfectly():
    bags, labels = np.random.default_rng(0).normal(size=(80, 2, 150)), np.arange(80) % 2
    training = fit_emil(bags, labels)
    assert accuracy(training, bags, labels) == 1
    assert training.fit.accuracy.balanced == np.mean((training.held_out > 0) == labels) < 0.65


@given(st.integers(0, 1000), st.integers(2, 20), st.integers(2, 20))
def test_every_fold_has_both_classes_and_whole_groups(seed, positives, negatives):
    groups = np.random.default_rng(seed).permutation(np.arange(positives + negatives).repeat(3))
    positive = groups < positives
    folds = deal_folds(positive, groups, seed)
    assert set(folds[positive]) == set(folds[~positive]) == set(range(min(5, positives, negatives)))
    assert len(set(zip(groups, folds))) == positives + negatives


def test_a_fold_has_no_say_in_the_penalty_that_it_is_scored_at():
    positive, folds = np.arange(40) % 2 == 0, np.arange(40) // 8
    scores = np.tile(np.where(positive, 1.0, -1.0), (2, 1))
    scores[0, folds == 0] *= -1
    assert choose_row(scores, positive, usual=0) == 1
    assert np.array_equal(unbiased_scores(scores, positive, folds, usual=0), scores[0])


@pytest.mark.parametrize(
    ("bags", "labels", "message"),
    [
        ([], [], "no bags"),
        ([[[1, 2]], [[1]]], [1, 0], "Bag 1 has 1 features, not 2"),
        ([[1, 2], [3, 4]], [1, 0], r"Bag 0 has shape \(2,\)"),
        ([[[1]], np.empty((0, 1))], [1, 0], "not empty"),
        ([[[1]], [[np.nan]]], [1, 0], "Bag 1 holds NaN"),
        ([[[1]], [["a"]]], [1, 0], "not an array of numbers"),
        ([[[1]], [[2]]], [1], "2 bags, but the labels"),
        ([[[1]], [[2]]], [1, 2], "Label each bag 1"),
        ([[[1]], [[2]]], [1, 1], "one positive and one negative"),
        ([[[1]], [[1]]], [1, 0], "All the instances are the same"),
    ],
)
def test_bad_arrays(bags, labels, message):
    with pytest.raises(BagsightError, match=message):
        fit_emil(bags, labels)


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[4] / "docs/emil.md").read_text("utf-8")
    names = {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], names)
    assert np.mean(names["verdicts"].predicted == names["labels"][80:]) >= 0.9


def test_the_socp_solver_names_its_missing_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.raises(BagsightError, match="needs the package cvxpy"):
        fit_emil([np.eye(2), -np.eye(2)], [1, 0], EmilOptions("socp"))
