"""Each step of eFUMI against the objective as the derivation prints it."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from bagsight.core.data.arrays import unit_length
from bagsight.core.data.mixture import Mixture, Presence
from bagsight.core.data.options import EfumiOptions
from bagsight.core.solvers.efumi import em as efumi
from bagsight.test.scenes import SPECTRA, mixed_bags
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize


def random_step(seed=0, slack_penalty=0.0, rule="exponential", **options):
    """A small problem and an arbitrary state, with that state's P(z = 1) and γ."""
    rng, bags = np.random.default_rng(seed), mixed_bags(seed, size=6, count=2, negatives=15)
    arrays = [bags.positive_pixels, bags.negative, rng.normal(SPECTRA, 0.05)]
    positive, negative, endmembers = (
        map(unit_length, arrays) if options.get("unit_norm") else arrays
    )
    presence = Presence(rule, 3.0, slack_penalty)
    problem = efumi.Problem(
        efumi.Pixels(positive),
        efumi.Pixels(negative),
        presence,
        u=0.05,
        gamma=0.5,
        alpha=2.0,
        options=EfumiOptions(**options),
    )
    state = efumi.State.of(
        problem, endmembers, rng.dirichlet([1] * 4, 12), rng.dirichlet([1] * 3, 15)
    )
    present = efumi.probability_present(state.positive, presence)
    return problem, state, present, efumi.sparsity_costs(problem, state)


def printed_objective(problem, endmembers, mixed, plain, present, costs, squares=lambda v: v @ v):
    """Eq. 2, negated, one pixel at a time."""
    u, alpha = problem.u, problem.alpha
    positive, negative = problem.positive.spectra, problem.negative.spectra
    weight, mean = alpha * len(negative) / len(positive), np.vstack([positive, negative]).mean(0)
    total = sum(u / 2 * (e - mean) @ (e - mean) for e in endmembers)
    for i, x in enumerate(positive):
        p = mixed[i]
        without = squares(x - p[1:] @ endmembers[1:]) + problem.presence.slack_penalty * p[0] ** 2
        expected = (1 - present[i]) * without + present[i] * squares(x - p @ endmembers)
        total += (1 - u) / 2 * weight * expected + costs @ p[1:]
    for i, x in enumerate(negative):
        total += (1 - u) / 2 * squares(x - plain[i] @ endmembers[1:]) + costs @ plain[i]
    return total


def parts(state):
    return state.endmembers, state.positive.proportions, state.negative.proportions


def objective(problem, state, present, costs):
    return efumi.expected_misfit(problem, state, present) + efumi.penalties(problem, state, costs)


@pytest.mark.parametrize("slack_penalty", [0, 50])
def test_objective_is_equation_2(slack_penalty):
    problem, state, present, costs = random_step(slack_penalty=slack_penalty)
    expected = printed_objective(problem, *parts(state), present, costs)
    assert objective(problem, state, present, costs) == pytest.approx(expected)


def test_sparsity_costs_are_gamma_over_use():
    _, state, _, costs = random_step()
    use = np.vstack([state.positive.proportions[:, 1:], state.negative.proportions]).sum(axis=0)
    assert costs == pytest.approx(0.5 / use)


def test_both_e_steps():
    problem, state, present, _ = random_step()
    endmembers, p, _ = parts(state)
    without = ((problem.positive.spectra - p[:, 1:] @ endmembers[1:]) ** 2).sum(axis=1)
    full = ((problem.positive.spectra - p @ endmembers) ** 2).sum(axis=1)
    assert present == pytest.approx(1 - np.exp(-3 * without))
    ratio = (without - full) / (without + full)
    assert ratio.min() < 0 < ratio.max()
    assert random_step(rule="ratio")[2] == pytest.approx(np.clip(ratio, 0, 1))


def test_ratio_e_step_is_zero_for_a_perfect_background_pixel():
    unmixing = efumi.Unmixing.of(efumi.Pixels(np.eye(2)[1:]), np.eye(2), np.array([[0.0, 1.0]]))
    assert efumi.probability_present(unmixing, Presence("ratio", 1, 0)) == [0]


@pytest.mark.parametrize("slack_penalty", [0, 50])
def test_proportions_match_cvxpy(slack_penalty):
    problem, state, present, costs = random_step(slack_penalty=slack_penalty)
    present[:3] = 0, 1e-12, 1  # at 0 the matrix of eq. 8 is singular
    mixed, plain = cp.Variable((12, 4), nonneg=True), cp.Variable((15, 3), nonneg=True)
    loss = printed_objective(
        problem, state.endmembers, mixed, plain, present, costs, cp.sum_squares
    )
    sums = [cp.sum(mixed, axis=1) == 1, cp.sum(plain, axis=1) == 1]
    best = cp.Problem(cp.Minimize(loss), sums).solve(cp.CLARABEL)
    ours = efumi.update_proportions(problem, state, present, costs)
    assert objective(problem, ours, present, costs) == pytest.approx(best, rel=1e-7)
    assert ours.positive.proportions == pytest.approx(mixed.value, abs=1e-3)
    assert ours.negative.proportions == pytest.approx(plain.value, abs=1e-3)


def test_free_endmembers_zero_the_numerical_gradient():
    problem, state, present, costs = random_step()

    def steepest(at):
        def loss(flat):
            return printed_objective(
                problem, flat.reshape(4, -1), *parts(state)[1:], present, costs
            )

        return np.abs(approx_fprime(at.endmembers.ravel(), loss, 1e-7)).max()

    assert steepest(state) > 0.1
    assert steepest(efumi.update_endmembers(problem, state, present)) < 1e-5


@pytest.mark.parametrize("k", range(4))
def test_each_unit_norm_endmember_is_the_best_on_the_sphere(k):
    problem, state, present, costs = random_step(unit_norm=True)
    new = efumi.update_endmembers(problem, state, present).endmembers

    def loss(e):  # those before k are already updated, those after it not yet
        endmembers = np.vstack([new[:k], unit_length(e), state.endmembers[k + 1 :]])
        return printed_objective(problem, endmembers, *parts(state)[1:], present, costs)

    assert new[k] == pytest.approx(unit_length(minimize(loss, state.endmembers[k]).x), abs=1e-4)


@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 50]),
    st.sampled_from(["exponential", "ratio"]),
    st.booleans(),
)
def test_objective_never_rises_within_an_m_step(seed, slack_penalty, rule, unit_norm):
    problem, state, present, costs = random_step(seed, slack_penalty, rule, unit_norm=unit_norm)
    for _ in range(5):
        halfway = efumi.update_proportions(problem, state, present, costs)
        after = efumi.update_endmembers(problem, halfway, present)
        values = [objective(problem, s, present, costs) for s in (state, halfway, after)]
        assert (np.diff(values) <= 1e-9).all()
        state, costs = after, efumi.sparsity_costs(problem, after)
        present = efumi.probability_present(state.positive, problem.presence)


def test_pruning_keeps_the_target_and_one_background_endmember():
    problem, state, _, _ = random_step()
    pruned = efumi.prune(replace(problem, options=EfumiOptions(prune_below=1)), state)
    endmembers, mixed, plain = parts(pruned)
    assert len(endmembers) == 2
    assert endmembers[0] == pytest.approx(state.endmembers[0])
    assert np.r_[mixed.sum(axis=1), plain.sum(axis=1)] == pytest.approx(1)


def test_abundance_is_the_proportion_weighted_by_presence():
    shares = np.array([0, 0.1, 0.5, 1])
    pixels = np.c_[shares] * SPECTRA[0] + np.c_[1 - shares] * SPECTRA[1:3].mean(axis=0)
    mixture = Mixture(SPECTRA[1:], Presence("exponential", 2.0, 0.0), unit_norm=False)
    present = 1 - np.exp(-2 * shares**2 * (SPECTRA[0] @ SPECTRA[0]))
    assert efumi.target_abundance(pixels, SPECTRA[0], mixture) == pytest.approx(
        shares * present, abs=1e-8
    )


def test_a_fit_that_loses_its_evidence_keeps_the_last_state_that_had_it():
    problem, start, _, _ = random_step(max_iterations=9, tolerance=0)
    falling = iter([10, 9.5, 9.1, 8.9])
    state, history, ending = efumi.solve(problem, start, evidence=lambda _: next(falling))
    three = replace(problem, options=replace(problem.options, max_iterations=3))
    expected, expected_history, expected_ending = efumi.solve(three, start)
    assert (ending, expected_ending, history) == ("drift", "limit", expected_history)
    assert state.endmembers == pytest.approx(expected.endmembers)
