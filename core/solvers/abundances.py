"""Each pixel as a mixture of given endmembers."""

import numpy as np

from ..data.arrays import Floats, squared_lengths
from ..progress import Progress
from .efumi_guide import settle
from .efumi_setup import MAX_NEGATIVE_PIXELS, U, count_endmembers
from .simplex import solve_simplex
from .vca import vca

VALUES_AT_ONCE = 2**22  # the solver holds a matrix for each pixel
MAX_LIKELY_SHARE = 0.02


def abundances(
    pixels: Floats, endmembers: Floats, any_brightness: bool, progress: Progress
) -> Floats:
    """Return each pixel's proportions, which sum to one, and then its root-mean-square residual."""
    rows = max(VALUES_AT_ONCE // (len(endmembers) + 2) ** 2, 1)
    result = np.empty((len(pixels), len(endmembers) + 1))
    starts, gram = range(0, len(pixels), rows), endmembers @ endmembers.T
    for first, step in zip(starts, progress.split(len(starts)), strict=True):
        some = pixels[first : first + rows]
        dots, squares = (endmembers @ some.T).T, squared_lengths(some)
        if any_brightness:
            weights = _amounts(dots, squares, endmembers, step)
        else:
            weights = solve_simplex(gram, dots, progress=step)
        misfits = squares + np.einsum("nk,nk->n", weights, weights @ gram - 2 * dots)
        residuals = np.sqrt(np.maximum(misfits, 0) / pixels.shape[1])
        totals = weights.sum(axis=1, keepdims=True)
        even = np.full_like(weights, 1 / len(endmembers))  # for a pixel that is like none
        shares = np.divide(weights, totals, out=even, where=totals > 0)
        result[first : first + rows] = np.column_stack([shares, residuals])
    return result


def amounts(pixels: Floats, endmembers: Floats, progress: Progress) -> Floats:
    """Return the non-negative least-squares weights, with no limit on their sum."""
    return _amounts(pixels @ endmembers.T, squared_lengths(pixels), endmembers, progress)


def _amounts(dots: Floats, squares: Floats, endmembers: Floats, progress: Progress) -> Floats:
    """Among unit vectors with no negative value, that sum is at most the root of their number.

    So once the endmembers are stretched well past that, a black one takes up what is left of 1.
    """
    lengths, own = np.sqrt(squares)[:, None], np.sqrt(squared_lengths(endmembers))
    stretch = 10 * np.sqrt(len(endmembers)) / np.where(own > 0, own, 1)
    gram = np.pad(endmembers @ endmembers.T * np.outer(stretch, stretch), (0, 1))
    linear = np.pad(dots * stretch / np.where(lengths > 0, lengths, 1), ((0, 0), (0, 1)))
    return solve_simplex(gram, linear, progress=progress)[:, :-1] * stretch * lengths


def background_endmembers(pixels: Floats, scores: Floats, progress: Progress) -> Floats:
    """Find the corners of a scene's pixels, less those that score most like the target."""
    rng = np.random.default_rng(0)
    bar = min(np.quantile(scores, 1 - MAX_LIKELY_SHARE), (np.median(scores) + scores.max()) / 2)
    plain = rng.permutation(pixels[scores <= max(bar, np.median(scores))])[:MAX_NEGATIVE_PIXELS]
    return settle(vca(plain, count_endmembers(plain), rng), plain, U, progress)
