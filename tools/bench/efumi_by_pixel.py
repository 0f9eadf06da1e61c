"""The baseline for eFUMI's speed: the derivation transcribed plainly, one pixel at a time.

Eq. 8 and 13 do not keep proportions non-negative. Like the authors, this drops the negative ones
and solves again, which is cheaper than the exact solution that it is timed against.
"""

import numpy as np

from ...core.data.arrays import Floats
from ...core.solvers.efumi.em import Problem, State


def solve_by_pixel(problem: Problem, start: State) -> Floats:
    """Return the endmembers after every allowed iteration, with eq. 3 and free endmembers."""
    pixels = np.concatenate([problem.positive.spectra, problem.negative.spectra])
    is_positive = np.arange(len(pixels)) < len(problem.positive.spectra)
    weights = np.where(is_positive, problem.weight, 1.0)
    u, beta, endmembers = problem.u, problem.presence.beta, start.endmembers
    proportions = np.vstack(
        [start.positive.proportions, np.pad(start.negative.proportions, ((0, 0), (1, 0)))]
    )
    for _ in range(problem.options.max_iterations):
        k = len(endmembers)
        gamma = np.append(0, problem.gamma / proportions[:, 1:].sum(axis=0))
        others = np.vstack([np.zeros(pixels.shape[1]), endmembers[1:]])  # [0 E⁻]
        gram, others_gram = endmembers @ endmembers.T, others @ others.T
        left, right = u * np.eye(k), np.tile(u * problem.mean, (k, 1))
        for i, x in enumerate(pixels):
            a = (1 - u) * weights[i]
            if is_positive[i]:
                absent = np.exp(-beta * np.sum((x - proportions[i] @ others) ** 2))  # eq. 3
                matrix = absent * others_gram + (1 - absent) * gram
                vector = absent * others @ x + (1 - absent) * endmembers @ x - gamma / a
                p = _proportions(matrix, vector)  # eq. 8
            else:
                absent = 1.0
                p = np.append(0, _proportions(gram[1:, 1:], endmembers[1:] @ x - gamma[1:] / a))
            proportions[i] = p
            q = np.append(0, p[1:])
            left += a * (absent * np.outer(q, q) + (1 - absent) * np.outer(p, p))  # eq. 17 and 18
            right += a * np.outer(absent * q + (1 - absent) * p, x)
        endmembers = np.linalg.solve(left, right)
        kept = np.append(True, proportions[:, 1:].max(axis=0) >= problem.options.prune_below)
        endmembers, proportions = endmembers[kept], proportions[:, kept]
    return endmembers


def _proportions(matrix: Floats, vector: Floats) -> Floats:
    """The closed form of eq. 8 and 13."""
    inverse = np.linalg.inv(matrix + 1e-8 * np.eye(len(matrix)))
    p = inverse @ (vector + (1 - (inverse @ vector).sum()) / inverse.sum())
    if (p < 0).any():
        kept = p > 0
        p[kept], p[~kept] = _proportions(matrix[kept][:, kept], vector[kept]), 0
    return p
