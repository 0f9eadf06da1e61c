"""eFUMI's expectation-maximisation. Equation numbers are those of the authors' derivation.

Jiao and Zare, "Functions of Multiple Instances for Learning Target Signatures", IEEE TGRS 53(8),
2015. Endmembers are rows, the target first. The objective is minimised, as eq. 15 writes it.
It never rises within an M-step, but may across an E-step or a change of γ.
All but two matrix products an iteration work on the small arrays EEᵀ and XEᵀ, not on spectra.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.arrays import Floats, squared_lengths, unit_length
from ...data.blas import dots, times, weighted_sums
from ...data.detector import Ending
from ...data.mixture import Mixture, Presence
from ...data.options import EfumiOptions
from ...progress import advance
from ..simplex import solve_simplex, unmix

MIN_EVIDENCE_KEPT = 0.9


@dataclass(frozen=True, eq=False)
class Pixels:
    """Spectra of shape (pixels, bands), with the lengths that every residual needs."""

    spectra: Floats

    @cached_property
    def squared_lengths(self) -> Floats:
        """‖x‖² for each pixel."""
        return squared_lengths(self.spectra)


@dataclass(frozen=True, eq=False)
class Problem:
    """What stays fixed through a fit.

    Args:
        positive, negative: The pixels of each kind of bag.
        presence: How the E-step judges whether a pixel holds the target.
        u, gamma, alpha: The paper's u, Γ and α, as settled for these pixels.
        options: The user's other settings.
    """

    positive: Pixels
    negative: Pixels
    presence: Presence
    u: float
    gamma: float
    alpha: float
    options: EfumiOptions

    @property
    def weight(self) -> float:
        """The weight w of a positive pixel in eq. 1; a negative one has 1."""
        return self.alpha * len(self.negative.spectra) / len(self.positive.spectra)

    @cached_property
    def mean(self) -> Floats:
        """The mean of all the pixels, to which the endmembers are drawn."""
        return np.concatenate([self.positive.spectra, self.negative.spectra]).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Unmixing:
    """Pixels as mixtures of k endmembers.

    Args:
        pixels, endmembers: X, and E of shape (k, bands).
        proportions, dots: Each endmember's share of each pixel, and XEᵀ, both (pixels, k).
    """

    pixels: Pixels
    endmembers: Floats
    proportions: Floats
    dots: Floats

    @classmethod
    def of(cls, pixels: Pixels, endmembers: Floats, proportions: Floats) -> "Unmixing":
        """Work out XEᵀ, once for each new set of endmembers."""
        return cls(pixels, endmembers, proportions, dots(pixels.spectra, endmembers))

    @cached_property
    def gram(self) -> Floats:
        """EEᵀ, of shape (k, k)."""
        return self.endmembers @ self.endmembers.T

    def residuals(self, first: int = 0) -> Floats:
        """Return ‖x − Σ pₖeₖ‖² for each pixel, summing from endmember `first` on."""
        p = self.proportions[:, first:]
        cross = np.einsum(
            "nk,nk->n", p, times(p, self.gram[first:, first:]) - 2 * self.dots[:, first:]
        )
        return np.maximum(self.pixels.squared_lengths + cross, 0.0)


@dataclass(frozen=True, eq=False)
class State:
    """The fit so far. Positive pixels mix every endmember, and negative ones all but the target."""

    positive: Unmixing
    negative: Unmixing

    @classmethod
    def of(
        cls, problem: Problem, endmembers: Floats, positive: Floats, negative: Floats
    ) -> "State":
        """Make a state from endmembers, and the proportions of the positive and negative pixels."""
        return cls(
            Unmixing.of(problem.positive, endmembers, positive),
            Unmixing.of(problem.negative, endmembers[1:], negative),
        )

    @property
    def endmembers(self) -> Floats:
        """The target, and then the background endmembers."""
        return self.positive.endmembers


def solve(
    problem: Problem,
    state: State,
    evidence: Callable[[Floats], float] = lambda target: 1.0,
) -> tuple[State, tuple[float, ...], Ending]:
    """Iterate from a first state. Return the last, the objective at each, and why the fit ended.

    `evidence` says how well a target picks out the positive bags, and the fit ends if that falls.
    The objective does not ask for it, and can gain more by spending a faint target's endmember on
    one odd pixel.
    """
    history: list[float] = []
    limit, tolerance = problem.options.max_iterations, problem.options.tolerance
    misfit, least_evidence = np.inf, 0.0
    for iteration in range(limit):
        # Most fits end long before the limit, so early iterations get more of the bar.
        advance(np.log1p(iteration) / np.log1p(limit))
        old, old_misfit = state, misfit
        present = probability_present(state.positive, problem.presence)
        costs = sparsity_costs(problem, state)
        state = update_proportions(problem, state, present, costs)
        state = update_endmembers(problem, state, present)
        target, old_target = state.endmembers[0], old.endmembers[0]
        if not iteration:
            least_evidence = MIN_EVIDENCE_KEPT * evidence(target)
        elif evidence(target) < least_evidence:
            return old, tuple(history), "drift"

        misfit = expected_misfit(problem, state, present)
        history.append(misfit + penalties(problem, state, costs))
        state = prune(problem, state)
        is_still = np.linalg.norm(target - old_target) < tolerance * np.linalg.norm(old_target)
        if is_still and abs(misfit - old_misfit) <= tolerance * misfit:
            return state, tuple(history), "converged"
    return state, tuple(history), "limit"


def probability_present(unmixing: Unmixing, presence: Presence) -> Floats:
    """The E-step: return P(z = 1) for each pixel, by eq. 3 or eq. 4."""
    without = _residuals_without_target(unmixing, presence)
    if presence.rule == "exponential":
        return -np.expm1(-presence.beta * without)
    # As printed, eq. 4 can be negative or 0/0.
    full = unmixing.residuals()
    gain = without - full
    return np.divide(gain, without + full, out=np.zeros_like(gain), where=gain > 0)


def _residuals_without_target(unmixing: Unmixing, presence: Presence) -> Floats:
    """The residual for z = 0, plus the price of a target proportion that is only slack."""
    return unmixing.residuals(first=1) + presence.slack_penalty * unmixing.proportions[:, 0] ** 2


def sparsity_costs(problem: Problem, state: State) -> Floats:
    """Return γₖ of eq. 1. The less a background endmember is used, the more it costs."""
    return problem.gamma / np.maximum(_background_use(state), 1e-6)


def _background_use(state: State) -> Floats:
    """Return each background endmember's proportions, summed over all the pixels."""
    mixed = np.einsum("nk->k", state.positive.proportions)
    plain = np.einsum("nk->k", state.negative.proportions)
    return mixed[1:] + plain


def update_proportions(problem: Problem, state: State, present: Floats, costs: Floats) -> State:
    """Solve the programmes of eq. 5 and 9 exactly, with p ≥ 0, which eq. 8 and 13 leave out.

    `present` is P(z = 1) for each positive pixel, and `costs` is γₖ for each background endmember.
    """
    positive, negative = state.positive, state.negative
    costs = costs / (1 - problem.u)

    hessians = np.repeat(positive.gram[..., None], len(present), axis=-1)  # as the solver has them
    hessians[0] *= present
    hessians[1:, 0] *= present
    hessians[0, 0] += (1 - present) * problem.presence.slack_penalty
    linear = np.column_stack(
        [present * positive.dots[:, 0], positive.dots[:, 1:] - costs / problem.weight]
    )
    mixed = solve_simplex(np.moveaxis(hessians, -1, 0), linear, positive.proportions)
    plain = solve_simplex(negative.gram, negative.dots - costs, negative.proportions)
    return State(replace(positive, proportions=mixed), replace(negative, proportions=plain))


def update_endmembers(problem: Problem, state: State, present: Floats) -> State:
    """Minimise eq. 15 over the endmembers, with the proportions held.

    That takes one linear solve, or at unit norm a step for each endmember (eq. 23 and 29).
    """
    left, right = _normal_equations(problem, state, present)
    if problem.options.unit_norm:
        endmembers = state.endmembers.copy()
        for k in range(len(endmembers)):
            others = left[k] @ endmembers - left[k, k] * endmembers[k]
            endmembers[k] = unit_length(right[k] - others)
    else:
        endmembers = np.linalg.solve(left, right)
    return State.of(problem, endmembers, state.positive.proportions, state.negative.proportions)


def _normal_equations(problem: Problem, state: State, present: Floats) -> tuple[Floats, Floats]:
    """Return A and B such that the gradient of eq. 15 (eq. 17 and 18) is AE − B."""
    mixed, plain = state.positive.proportions, state.negative.proportions
    expected = np.column_stack([present * mixed[:, 0], mixed[:, 1:]])
    left = problem.weight * (expected.T @ expected)
    left[0, 0] = problem.weight * (expected[:, 0] @ mixed[:, 0])  # the mean of z² is P, not P²
    left[1:, 1:] += plain.T @ plain
    right = problem.weight * weighted_sums(expected, problem.positive.spectra)
    right[1:] += weighted_sums(plain, problem.negative.spectra)
    u = problem.u
    return (1 - u) * left + u * np.eye(len(left)), (1 - u) * right + u * problem.mean


def expected_misfit(problem: Problem, state: State, present: Floats) -> float:
    """Return the weighted misfit, averaged over z. It is the first term of eq. 2, negated."""
    without = _residuals_without_target(state.positive, problem.presence)
    positive = present @ state.positive.residuals() + (1 - present) @ without
    total = problem.weight * positive + state.negative.residuals().sum()
    return float((1 - problem.u) / 2 * total)


def penalties(problem: Problem, state: State, costs: Floats) -> float:
    """Return the penalties on spread and on use. They are the rest of eq. 2, negated."""
    spread = squared_lengths(state.endmembers - problem.mean).sum()
    return float(problem.u / 2 * spread + costs @ _background_use(state))


def prune(problem: Problem, state: State) -> State:
    """Drop the background endmembers that no pixel needs, but never all of them."""
    mixed, plain = state.positive.proportions, state.negative.proportions
    peaks = np.array([max(one.max(), other.max()) for one, other in zip(mixed.T[1:], plain.T)])
    needed = peaks >= min(problem.options.prune_below, peaks.max())
    if needed.all():
        return state
    kept = np.concatenate([[True], needed])
    return State.of(
        problem, state.endmembers[kept], _sum_to_one(mixed[:, kept]), _sum_to_one(plain[:, needed])
    )


def _sum_to_one(proportions: Floats) -> Floats:
    lost = 1 - proportions.sum(axis=1, keepdims=True)
    return proportions + np.maximum(lost, 0.0) / proportions.shape[1]


def target_abundance(pixels: Floats, target: Floats, mixture: Mixture) -> Floats:
    """Return the target's share of each pixel, weighted by P(z = 1)."""
    endmembers = np.vstack([target, mixture.endmembers])
    pixels = pixels.astype(float, copy=False)
    if mixture.deviations is not None:
        origin = mixture.endmembers.mean(axis=0)  # shares that sum to 1 are the same from any
        pixels = (pixels - origin) / mixture.deviations
        endmembers = (endmembers - origin) / mixture.deviations
    if mixture.unit_norm:
        pixels, endmembers = unit_length(pixels), unit_length(endmembers)
    unmixing = Unmixing.of(Pixels(pixels), endmembers, unmix(pixels, endmembers))
    return unmixing.proportions[:, 0] * probability_present(unmixing, mixture.presence)
