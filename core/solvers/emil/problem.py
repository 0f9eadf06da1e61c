"""Bags as ellipsoids, and the objective that both solvers minimise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.arrays import Flags, Floats, like, thinned
from ...data.bags import Stack
from ...data.blas import times
from ...data.options import EmilOptions
from ...progress import check_cancelled
from .features import Features, learn_features

PAPER_KAPPA = 1.0
PIXEL_KAPPA = 6.0
USUAL_PENALTY = 0.05  # times (1 + κ)², since scores grow with κ
MAX_SHOWN = 300  # negative bags, to which the positive ones are compared


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """The bags' centres q, and thin factors A of their sample covariances P = AᵀA.

    P is never inverted, so a bag may have one pixel, or fewer pixels than bands.
    """

    centres: Floats
    factors: Stack

    @classmethod
    def of(cls, bags: Stack) -> Ellipsoids:
        """Fit an ellipsoid to each bag."""
        centres, factors = [], []
        for bag in bags.split():
            check_cancelled()
            centres.append(bag.mean(axis=0))
            factors.append(_thin(bag - centres[-1]))
        return cls(np.array(centres), Stack.of(factors))

    @cached_property
    def single(self) -> Ellipsoids:
        """The same in single precision, in which a rough solve reads half the memory."""
        return Ellipsoids(
            self.centres, Stack(self.factors.rows.astype(np.float32), self.factors.sizes)
        )

    def without_extent(self) -> Ellipsoids:
        """Shrink each ellipsoid to its centre."""
        sizes = np.ones(len(self.centres), np.intp)
        return Ellipsoids(self.centres, Stack(np.zeros_like(self.centres), sizes))


def _thin(centred: Floats) -> Floats:
    """Return a factor with no more rows than columns."""
    from scipy.linalg.lapack import dpstrf

    rows = centred / np.sqrt(max(len(centred) - 1, 1))
    if len(rows) <= rows.shape[1]:
        return rows
    covariance = times(rows.T, rows)
    upper, order, rank, _ = dpstrf(covariance)  # Cholesky's, pivoted, since it may be singular
    if rank == 0:
        return np.zeros((1, len(covariance)))
    return np.triu(upper)[:rank, np.argsort(order)]


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise Σ cᵢ max(0, 1 − yᵢfᵢ) + λ/2 ‖w‖², where f = κ‖Aw‖ + wᵀq + b.

    The ellipsoids give A and q, the labels y are 1 or -1, and the penalty is λ.
    A plane is w and b in one array, with b last.
    """

    ellipsoids: Ellipsoids
    labels: Floats
    penalty: float
    kappa: float

    @cached_property
    def costs(self) -> Floats:
        """The weights c, by which each class counts for half, however many bags it has."""
        positive = self.labels > 0
        return 0.5 / np.where(positive, positive.sum(), (~positive).sum())

    def evaluate(self, plane: Floats) -> Evaluation:
        """Score every bag under a plane."""
        factors = self.ellipsoids.factors
        projections = times(factors.rows, like(plane[:-1], factors.rows))
        reaches = self.kappa * np.sqrt(factors.sums(projections**2), dtype=float)
        scores = reaches + self.ellipsoids.centres @ plane[:-1] + plane[-1]
        return Evaluation(self, plane, projections, reaches, scores)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A problem at one plane, with each bag's projections Aw, its reach κ‖Aw‖ and its score f."""

    problem: Problem
    plane: Floats
    projections: Floats
    reaches: Floats
    scores: Floats

    @property
    def objective(self) -> float:
        """The true objective, with no corner rounded."""
        return self._total(np.maximum(1 - self.problem.labels * self.scores, 0))

    def smoothed(self, delta: float) -> tuple[float, Floats]:
        """Return the objective with its corners rounded over a width δ, and the gradient of that.

        The supplement rounds only the hinge. But κ‖Aw‖ has a corner too, at 0, and L-BFGS stalls
        there when a bag has two or three pixels.
        """
        problem = self.problem
        rounding = np.maximum(delta - self.reaches, 0) ** 2 / (2 * delta)
        shortfalls = np.maximum(1 - problem.labels * (self.scores + rounding), 0)
        slopes = np.minimum(shortfalls / delta, 1)
        gradient = self.score_gradient(-problem.costs * problem.labels * slopes, delta)
        gradient[:-1] += problem.penalty * self.plane[:-1]  # which supplement D leaves out
        return self._total(slopes * (shortfalls - slopes * delta / 2)), gradient

    def score_gradient(self, shares: Floats, delta: float = 0.0) -> Floats:
        """Return the gradient of the scores' sum, weighted by the shares. ‖Aw‖ adds none at 0."""
        ellipsoids = self.problem.ellipsoids
        widths = np.maximum(self.reaches, delta)
        gains = self.problem.kappa**2 * shares / np.where(widths > 0, widths, np.inf)
        weights = ellipsoids.factors.per_row(like(gains, self.projections)) * self.projections
        widening = times(weights, ellipsoids.factors.rows)
        return np.append(widening + shares @ ellipsoids.centres, shares.sum())

    def _total(self, losses: Floats) -> float:
        weights = self.plane[:-1]
        return float(self.problem.costs @ losses + self.problem.penalty / 2 * weights @ weights)


@dataclass(frozen=True, eq=False)
class Descent:
    """Where a solver ended, the true objective at each of its steps, and whether it converged."""

    plane: Floats
    history: tuple[float, ...]
    converged: bool


@dataclass(frozen=True, eq=False)
class Setup:
    """A task, made ready for the solvers.

    Args:
        problem, features: What to minimise, and the space that its ellipsoids lie in.
        positive: The positive bags, in that space.
        negative: Some negative bags, to show what ground does, if the instances are pixels.
    """

    problem: Problem
    features: Features
    positive: Stack
    negative: Stack | None

    def with_penalty(self, penalty: float) -> Setup:
        """Return the same at another λ."""
        return replace(self, problem=replace(self.problem, penalty=penalty))


@dataclass(frozen=True, eq=False)
class Task:
    """What to train on, and how.

    Args:
        positive: Which of the bags are positive.
        pixels: Whether the instances are spectra in which the target is rare.
    """

    bags: Stack
    positive: Flags
    options: EmilOptions
    pixels: bool

    def select(self, bags: Flags) -> Task:
        """Keep the bags that are flagged."""
        return replace(self, bags=self.bags.select(bags), positive=self.positive[bags])

    def set_up(self) -> Setup:
        """Set up the problem, at the λ that was asked for or else the usual one."""
        features, bags = learn_features(self.bags, self.positive, self.options, self.pixels)
        kappa = self.options.kappa_or(PIXEL_KAPPA if self.pixels else PAPER_KAPPA)
        penalty = self.options.penalty or USUAL_PENALTY * (1 + kappa) ** 2
        ellipsoids = Ellipsoids.of(bags)
        problem = Problem(ellipsoids, np.where(self.positive, 1.0, -1.0), penalty, kappa)
        is_shown = np.zeros(len(bags), bool)
        is_shown[thinned(np.flatnonzero(~self.positive), MAX_SHOWN)] = True
        negative = bags.select(is_shown) if self.pixels else None
        return Setup(problem, features, bags.select(self.positive), negative)
