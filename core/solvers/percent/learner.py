"""Learning percent cover: several regressions are fitted, and averaged by their evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats, Indices, squared_gaps, squared_lengths, thinned
from ...data.blas import times
from ...data.detector import Fit
from ...data.plots import Plots
from ...progress import step, steps
from ..kernel import Kernel
from .detector import Inputs, PercentCover, Regressions
from .regression import Observations, Solution, pixel_covers, regress
from .total import Validation

COMPONENTS, LANDMARKS, SAMPLE = 12, 48, 4000
# The inputs of each kernel, and the power of its deviation by which each of its axes is divided.
KERNELS = (
    (Inputs(is_shape=True, has_neighbours=False), 0.0),
    (Inputs(is_shape=True, has_neighbours=True), 0.0),
    (Inputs(is_shape=False, has_neighbours=False), 0.0),
    (Inputs(is_shape=False, has_neighbours=True), 0.5),
)
SIZE = 0.12
BEND = 0.4
SPREADS = 0.3, 0.8, 2.0
SLIPS = 0.05, 0.2, 1 / 3
TEMPERATURE = 6.0
LEAST_SHARE = 0.02
FOLDS = 5
GROUND_LANDMARKS = 200


@dataclass(frozen=True, eq=False)
class _Basis:
    """A kernel, and the terms of the plots' pixels, in which the prior is the same for each.

    Args:
        means, mixing: The kernel's own terms, less those means and times that matrix, give them.
        terms: They end with a 1.
    """

    inputs: Inputs
    kernel: Kernel
    means: Floats
    mixing: Floats
    terms: Floats

    @classmethod
    def of(cls, inputs: Inputs, whitening: float, own: Floats, around: Floats) -> _Basis:
        from scipy.linalg import block_diag

        values = inputs.of(own, around)
        sample = thinned(values, SAMPLE)
        centre = sample.mean(axis=0)
        variances, axes = _principal_axes(sample - centre, values.shape[1])
        projection = axes / variances ** (whitening / 2)
        projection *= SIZE / _deviation(times(sample - centre, projection))
        coordinates = times(values - centre, projection)
        kernel = Kernel(centre, projection, _landmarks(thinned(coordinates, SAMPLE), LANDMARKS))

        terms, count = kernel.terms(coordinates), projection.shape[1]
        means = terms.mean(axis=0)
        terms -= means
        bending = _bending(kernel)
        bending /= _deviation(times(thinned(terms, SAMPLE)[:, count:], bending))
        mixing = block_diag(np.eye(count) * np.sqrt(1 - BEND) / SIZE, bending * np.sqrt(BEND))
        terms = np.column_stack([times(terms, mixing), np.ones(len(terms))])
        return cls(inputs, kernel, means, mixing, terms.astype(np.float32))

    def regressions(self, solutions: Sequence[Solution], shares: Floats) -> Regressions:
        """Return some solutions in the kernel's own terms, less those that have no share."""
        fitted = np.array([one.weights for one in solutions])[shares > 0]
        weights = fitted[:, :-1] @ self.mixing.T
        biases = fitted[:, -1] - weights @ self.means
        return Regressions(self.inputs, self.kernel, weights, biases, shares[shares > 0])


@dataclass(frozen=True, eq=False)
class _Average:
    """For each basis a solution at each of the `SPREADS`, and the share of each solution."""

    bases: Sequence[_Basis]
    solutions: list[list[Solution]]
    shares: Floats

    @classmethod
    def fit(cls, bases: Sequence[_Basis], plots: Observations) -> _Average:
        from scipy.special import softmax

        solutions = [_at_each_spread(basis, plots) for basis in steps(bases)]
        evidence = np.array([[one.evidence for one in row] for row in solutions])
        shares = softmax(evidence / TEMPERATURE)
        shares[shares < LEAST_SHARE] = 0
        return cls(bases, solutions, shares / shares.sum())

    def covers(self) -> Floats:
        """Return the cover of each of the plots' pixels."""
        parts = [
            share * pixel_covers(basis.terms, solution.weights)
            for basis, solutions, shares in zip(self.bases, self.solutions, self.shares)
            for solution, share in zip(solutions, shares)
        ]
        return np.sum(parts, axis=0)

    def regressions(self) -> tuple[Regressions, ...]:
        each = zip(self.bases, self.solutions, self.shares)
        return tuple(basis.regressions(row, shares) for basis, row, shares in each if shares.any())


def learn_percent(plots: Plots, seed: int) -> list[Fit]:
    """Learn from all the plots, and again without each fold of them. The seed deals the folds."""
    pixels = thinned(plots.pixels, SAMPLE).astype(float)
    centre, projection = pixels.mean(axis=0), _projection(pixels)
    with step(0.1):
        own, around = times(plots.pixels, projection), times(plots.around, projection)
        bases = [_Basis.of(inputs, whitening, own, around) for inputs, whitening in steps(KERNELS)]
    with step(0.2):
        tries = [Observations(plots.shares, plots.covers, slip) for slip in SLIPS]
        observed = max(tries, key=lambda one: _best_evidence(bases[0], one))
        average = _Average.fit(bases, observed)
    with step(0.7):
        predicted = _held_out(bases, observed, plots.sites, seed)
    landmarks, reach = _ground(thinned(own, SAMPLE))
    detector = PercentCover(
        Kernel(centre, projection, landmarks),
        centre @ projection,
        reach,
        average.regressions(),
        Validation(plots.covers, predicted, plots.sites, plots.span),
    )
    return [Fit(detector)]


def _at_each_spread(basis: _Basis, plots: Observations) -> list[Solution]:
    solutions: list[Solution] = []
    for spread in SPREADS:
        start = solutions[-1] if solutions else None
        solutions.append(regress(basis.terms, plots, spread, start))
    return solutions


def _best_evidence(basis: _Basis, plots: Observations) -> float:
    return max(one.evidence for one in _at_each_spread(basis, plots))


def _held_out(bases: Sequence[_Basis], plots: Observations, sites: Indices, seed: int) -> Floats:
    """Return each plot's cover by a fit that has seen no plot of its site."""
    folds = np.random.default_rng(seed).permutation(sites.max() + 1)[sites] % FOLDS
    predicted = np.empty(len(sites))
    for fold in steps(np.unique(folds)):
        covers = _Average.fit(bases, plots.select(folds != fold)).covers()
        predicted[folds == fold] = (plots.mean_shares @ covers)[folds == fold]
    return predicted.clip(0, 1)


def _projection(pixels: Floats) -> Floats:
    """Return the matrix that takes pixels to their principal components.

    Each band is divided by its size, so that its units do not matter. The pixels are not centred,
    so that a spectrum in shade has the same components, only smaller.
    """
    sizes = np.sqrt(squared_lengths(pixels.T) / len(pixels))
    sizes[sizes == 0] = 1
    return _principal_axes(pixels / sizes, COMPONENTS)[1] / sizes[:, None]


def _principal_axes(rows: Floats, most: int) -> tuple[Floats, Floats]:
    """Return the mean squares of some rows along their main axes, and those axes as columns."""
    squares, axes = np.linalg.eigh(times(rows.T, rows) / len(rows))
    squares = np.maximum(squares, 1e-6 * squares.max() + 1e-12)
    return squares[::-1][:most], axes[:, ::-1][:, :most]


def _deviation(centred: Floats) -> float:
    """Return the root mean square length of some rows. It is never quite 0."""
    return max(float(np.sqrt(squared_lengths(centred).mean())), 1e-6)


def _landmarks(points: Floats, most: int) -> Floats:
    """Return the centres of clusters, by k-means from a start that is well spread."""
    from scipy.cluster.vq import kmeans

    rng = np.random.default_rng(0)
    chosen, gaps = [0], squared_lengths(points - points[0])
    while len(chosen) < most and gaps.any():
        chosen.append(rng.choice(len(points), p=gaps / gaps.sum()))
        gaps = np.minimum(gaps, squared_lengths(points - points[chosen[-1]]))
    return np.asarray(kmeans(points, points[chosen], thresh=0.01 * np.sqrt(gaps).mean())[0])


def _bending(kernel: Kernel) -> Floats:
    """Return combinations of the distances from the landmarks, each of which bends as much.

    They whiten the multiquadric kernel, which is positive definite on weights that add up to 0.
    """
    count = len(kernel.landmarks)
    centring = np.eye(count) - 1 / count
    distances = kernel.terms(kernel.landmarks)[:, -count:]
    energies, axes = np.linalg.eigh(-centring @ distances @ centring)
    return np.asarray(centring @ axes / np.sqrt(np.maximum(energies, 0) + 1e-5))


def _ground(components: Floats) -> tuple[Floats, float]:
    """Return landmarks of the ground in the plots, and how far from them that ground lies."""
    landmarks = _landmarks(components, LANDMARKS)
    return landmarks, float(np.sqrt(squared_gaps(components, landmarks).min(axis=1).max()))
