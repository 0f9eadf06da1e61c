"""The parts of the automatic method, each against a plain formula or a known answer."""

import numpy as np
import pytest
from bagsight.core.data.arrays import neighbour_means, unit_length
from bagsight.core.data.space import Space
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.solvers.auto import bank
from bagsight.core.solvers.auto.evidence import try_all
from bagsight.core.solvers.auto.judge import shipped_judge
from bagsight.core.solvers.auto.picks import guess
from bagsight.core.solvers.auto.scoring import Committee
from bagsight.core.solvers.auto.views import make_examples, make_kernel
from bagsight.core.solvers.diagnosis import Folds
from bagsight.core.steps.training_set import read_training_set
from bagsight.tools.fit import judge_network as network
from bagsight.tools.fit.judge_records import Record
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import generic_filter
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax


@pytest.fixture
def parts(planted):
    with open_scene(planted.raster) as scene:
        bags = read_training_set([scene], planted.labels, "auto", "", 0).bags
    space = Space.estimate(bags.scene, bags.around(bags.scene_rows))
    kernel = make_kernel(bags, space, np.random.default_rng(0))
    return bags, space, kernel, make_examples(Folds.deal(bags, 0), space, kernel)


@given(st.integers(1, 6), st.integers(1, 6), st.floats(0, 1), st.integers(0, 99))
def test_neighbour_means_skip_nodata_and_the_edge(rows, columns, gaps, seed):
    rng = np.random.default_rng(seed)
    image = rng.random((rows, columns, 2))
    image[rng.random((rows, columns)) < gaps, 1] = np.nan

    def mean(values):
        known = np.delete(values, 4)[~np.isnan(np.delete(values, 4))]
        return known.mean() if len(known) else np.nan

    expected = generic_filter(
        image[..., 0] + 0 * image[..., 1], mean, 3, mode="constant", cval=np.nan
    )
    np.testing.assert_allclose(neighbour_means(image)[..., 0], expected)


def test_bags_know_their_neighbours_in_the_raster(planted, parts):
    bags = parts[0]
    expected = neighbour_means(planted.cube)[tuple(bags.places.T)]
    np.testing.assert_allclose(bags.around(slice(None)), expected, atol=1e-6)


def test_the_few_experts_add_up_to_the_weighted_candidates(parts):
    bags, space, kernel, examples = parts
    trials = try_all(examples)
    rng, weights = np.random.default_rng(0), np.zeros(len(trials.filters))
    # Two guesses in every way of scoring, each too heavy to be dropped as slight.
    weights[: 2 * len(bank.WAYS)] = rng.uniform(bank.SLIGHT, 1, 2 * len(bank.WAYS))
    count, expected = len(bags.positive_pixels), 0
    for number, (made, (centre, scale)) in enumerate(zip(trials.filters, trials.levels[:, -1])):
        scores = bank.scores(examples, made, bank.WAYS[number % len(bank.WAYS)])[-1, :count]
        expected += weights[number] * (scores - centre) / scale
    experts = bank.blended(examples, trials.filters, trials.levels, weights, -1)
    heights = Committee(space, kernel, [[experts]]).apart(
        bags.positive_pixels, bags.around(slice(count))
    )
    assert heights[:, 0] == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_no_fold_picks_a_pixel_that_it_holds_out(parts):
    examples = parts[-1]
    for weights in guess(examples):
        assert weights.any(axis=1).all()
        assert not weights[~examples.seen].any()


def test_the_shipped_judge_fits_the_evidence(parts):
    evidence, judge = try_all(parts[-1]).evidence, shipped_judge()
    assert judge.confidence(evidence, softmax(judge.ratings(evidence))) > judge.bar


def test_denoising_recovers_a_smooth_target_and_spares_a_rough_one():
    rng, variances = np.random.default_rng(0), np.r_[np.full(10, 0.1), np.zeros(190)]
    smooth, rough = 2 * rng.normal(size=200) * (variances > 0), 3 * rng.normal(size=200)
    means = np.array([smooth, rough]) + rng.normal(0, 0.5, (2, 200))
    found = unit_length(bank._denoised(means, np.full(2, 0.25), variances, np.eye(200)))
    assert unit_length(means[0]) @ unit_length(smooth) < 0.7
    assert found[0] @ unit_length(smooth) > 0.9
    assert found[1] @ unit_length(means[1]) > 0.99


def test_the_fits_gradient_is_that_of_its_loss():
    rng = np.random.default_rng(0)
    background, targets = rng.normal(size=(5, 300)), rng.normal(1, 1, (5, 8))
    record = Record("", "objects", "", np.zeros((5, 1)), background, targets, np.arange(8), 0.05)
    digest, weights = network.Digest.of(record), rng.dirichlet(np.ones(5))

    def loss(weights):
        low, high, shares = weights @ digest.background, weights @ digest.targets, digest.stands_for
        deviation = np.sqrt(shares @ low**2 / shares.sum()) + 1e-3
        raised = expit((low - high[:, None]) / (network.SOFTNESS * deviation)) @ shares
        blend = np.mean(raised / (1 + raised))
        return network.BLEND_SHARE * blend - network.ALONE_SHARE * weights @ digest.alone

    assert digest.gradient(weights) == pytest.approx(approx_fprime(weights, loss), abs=0.02)
