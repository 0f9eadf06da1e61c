"""Unmixing: the endmembers of a scene, and each pixel as a mixture of them."""

from __future__ import annotations

import numpy as np

from ..data.arrays import Floats, squared_lengths
from ..data.blas import times
from ..progress import check_cancelled
from .simplex import solve_simplex, unmix

VALUES_AT_ONCE = 2**22  # the solver holds a matrix for each pixel
MAX_LIKELY_SHARE = 0.02
MAX_NEGATIVE_PIXELS = 5000
MAX_AUTOMATIC_ENDMEMBERS = 8
MIN_VARIANCE_SHARE = 2e-3
SETTLING_ITERATIONS = 20
PULL = 0.005  # of the endmembers towards the mean, as eFUMI's u
# A library lacks some ground if this share of the pixels misfit by such a share of their size.
COMMON, UNEXPLAINED = 0.1, 0.1
TRIED, AVERAGED = np.linspace(0.2, 1, 8), 5


def abundances(
    pixels: Floats, endmembers: Floats, any_brightness: bool, deviations: Floats | None = None
) -> Floats:
    """Return for each pixel the share of each endmember, and then the RMS residual.

    The shares sum to one. With `any_brightness`, a pixel may be any multiple of their mixture.
    With `deviations`, each band counts by its misfit over its deviation, whatever its units.
    """
    rows = max(VALUES_AT_ONCE // (len(endmembers) + 2) ** 2, 1)
    result = np.empty((len(pixels), len(endmembers) + 1))
    gram = endmembers @ endmembers.T
    for first in range(0, len(pixels), rows):
        some = pixels[first : first + rows]
        dots = times(endmembers, some.T).T
        squares = squared_lengths(some)
        if deviations is not None:
            fit = amounts if any_brightness else unmix
            weights = fit(some / deviations, endmembers / deviations)
        elif any_brightness:
            weights = _amounts(dots, squares, endmembers)
        else:
            weights = solve_simplex(gram, dots)
        misfits = squares + np.einsum("nk,nk->n", weights, times(weights, gram) - 2 * dots)
        residuals = np.sqrt(np.maximum(misfits, 0) / pixels.shape[1])
        totals = weights.sum(axis=1, keepdims=True)
        even = np.full_like(weights, 1 / len(endmembers))  # for a pixel that is like none
        shares = np.divide(weights, totals, out=even, where=totals > 0)
        result[first : first + rows] = np.column_stack([shares, residuals])
    return result


def amounts(pixels: Floats, endmembers: Floats) -> Floats:
    """Return the non-negative weights of the endmembers in each pixel, which may have any sum."""
    return _amounts(times(pixels, endmembers.T), squared_lengths(pixels), endmembers)


def _amounts(dots: Floats, squares: Floats, endmembers: Floats) -> Floats:
    """Solve non-negative least squares with the solver for weights that sum to 1.

    For unit vectors with no negative value, the weights sum to at most the root of their number.
    So the endmembers are stretched well past that, and an extra black one takes up the rest of 1.
    """
    lengths = np.sqrt(squares)[:, None]
    own = np.sqrt(squared_lengths(endmembers))
    stretch = 10 * np.sqrt(len(endmembers)) / np.where(own > 0, own, 1)
    gram = np.pad(endmembers @ endmembers.T * np.outer(stretch, stretch), (0, 1))
    linear = np.pad(dots * stretch / np.where(lengths > 0, lengths, 1), ((0, 0), (0, 1)))
    return solve_simplex(gram, linear)[:, :-1] * stretch * lengths


def background_endmembers(pixels: Floats, scores: Floats) -> Floats:
    """Find the endmembers of a scene, leaving out the pixels that score highest as the target."""
    rng = np.random.default_rng(0)
    bar = min(np.quantile(scores, 1 - MAX_LIKELY_SHARE), (np.median(scores) + scores.max()) / 2)
    plain = rng.permutation(pixels[scores <= max(bar, np.median(scores))])[:MAX_NEGATIVE_PIXELS]
    return settle(vca(plain, count_endmembers(plain), rng), plain)


def missing_ground(pixels: Floats, endmembers: Floats, any_brightness: bool) -> Floats:
    """Return the spectra, if any, that a scene's pixels need beside a library's endmembers.

    Without them, ground that the library lacks is put down to the spectrum that is least unlike it.
    """
    size = float(np.sqrt(np.median(squared_lengths(pixels)) / pixels.shape[1]))
    singular = np.linalg.svd(pixels, compute_uv=False)
    signal = min(len(endmembers) + MAX_AUTOMATIC_ENDMEMBERS, len(singular) - 1)
    noise = np.sqrt(np.sum(singular[signal:] ** 2) / len(pixels) / (len(singular) - signal))
    found = endmembers

    def misfits(spectra: Floats) -> Floats:
        check_cancelled()
        return abundances(pixels, spectra, any_brightness)[:, -1]

    while len(found) < min(len(endmembers) + MAX_AUTOMATIC_ENDMEMBERS, pixels.shape[1]):
        left = misfits(found)
        allowed = UNEXPLAINED if len(found) == len(endmembers) else UNEXPLAINED / 3
        if np.quantile(left, 1 - COMMON) < max(allowed * size, 3 * noise):
            break
        # The very worst pixels may be rare targets, and those that fit half-way are mixtures.
        worst = pixels[np.argsort(left)[(len(left) * (1 - COMMON * TRIED)).astype(np.intp)]]
        gaps = [np.argsort(squared_lengths(pixels - one))[:AVERAGED] for one in worst]
        options = [np.vstack([found, pixels[near].mean(axis=0)]) for near in gaps]
        found = min(options, key=lambda spectra: misfits(spectra).sum())
    return found[len(endmembers) :]


def vca(pixels: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return so many corners of the pixels, by vertex component analysis.

    The noise off their subspace is removed. This is the affine variant, which the paper uses for
    noisy data. The projective one divides by brightness, and so would take the noise of dark pixels
    for corners.
    """
    mean = pixels.mean(axis=0)
    centred = pixels - mean
    _, ascending = np.linalg.eigh(times(centred.T, centred))
    axes = np.fliplr(ascending)[:, : count - 1]
    axes = axes * np.where(axes.sum(axis=0) < 0, -1, 1)  # so that rounding cannot flip an axis
    projected = times(centred, axes)
    height = np.linalg.norm(projected, axis=1).max() or 1.0
    lifted = np.column_stack([projected / height, np.ones(len(pixels))])

    chosen: list[int] = []
    for _ in range(count):
        spanned = lifted[chosen] if chosen else np.eye(lifted.shape[1])[-1:]
        direction = np.asarray(rng.standard_normal(lifted.shape[1]))
        direction -= np.linalg.pinv(spanned) @ (spanned @ direction)
        chosen.append(int(np.abs(lifted @ direction).argmax()))
    return mean + projected[chosen] @ axes.T


def count_endmembers(negative: Floats) -> int:
    """Return one more than the number of principal components that stand above the noise."""
    centred = negative - negative.mean(axis=0)
    variances = np.linalg.eigvalsh(times(centred.T, centred))
    pixels, bands = negative.shape
    # White noise spreads its eigenvalues this far above their middle (Marchenko and Pastur).
    noise = np.median(variances) * (1 + np.sqrt(bands / pixels)) ** 2
    components = np.count_nonzero(variances > max(2 * noise, MIN_VARIANCE_SHARE * variances.sum()))
    return min(int(components) + 1, MAX_AUTOMATIC_ENDMEMBERS)


def settle(endmembers: Floats, negative: Floats) -> Floats:
    """Fit the background's endmembers to the negative pixels alone.

    VCA's corners are outliers and may not enclose the bulk of a real scene, whose pixels would then
    take the target for the background endmember that they lack.
    """
    proportions = None
    for _ in range(SETTLING_ITERATIONS):
        proportions = unmix(negative, endmembers, start=proportions)
        left = times(proportions.T, proportions) + PULL * np.eye(len(endmembers))
        right = times(proportions.T, negative) + PULL * negative.mean(axis=0)
        endmembers = np.linalg.solve(left, right)
    return endmembers
