"""Exact non-negative, sum-to-one proportions for many pixels at once.

This is the primal active-set method (Nocedal and Wright, Numerical Optimization, section 16.5)
run on all pixels in step: the loop is over changes of support, never over pixels. It
always ends, and takes over wherever the quicker pivoting cannot be used or does not settle.
"""

import numpy as np

from ..data.arrays import Flags, Floats, squared_lengths
from ..progress import NO_PROGRESS, Progress
from .pivoting import bordered, pivot

# Both are relative to the largest curvature. The ridge keeps the systems solvable when endmembers
# repeat or outnumber the bands; a gradient must exceed the rounding that the ridge allows.
RIDGE = 1e-13
GRADIENT_TOLERANCE = 1e-11


def unmix(
    pixels: Floats,
    endmembers: Floats,
    progress: Progress = NO_PROGRESS,
    start: Floats | None = None,
) -> Floats:
    """Return the fully constrained least-squares proportions, of shape (pixels, endmembers)."""
    return solve_simplex(endmembers @ endmembers.T, (endmembers @ pixels.T).T, start, progress)


def misfit(pixels: Floats, endmembers: Floats, progress: Progress = NO_PROGRESS) -> Floats:
    """Return each pixel's squared distance from the best mixture of the endmembers."""
    return squared_lengths(pixels - unmix(pixels, endmembers, progress) @ endmembers)


def solve_simplex(
    hessian: Floats, linear: Floats, start: Floats | None = None, progress: Progress = NO_PROGRESS
) -> Floats:
    """Minimise ½ pᵀHp − cᵀp over p ≥ 0 with Σp = 1, for each row c of `linear`.

    `linear` is (pixels, k). `hessian` is positive semi-definite, either (k, k) and shared or
    (pixels, k, k). A feasible `start` near the answer saves most of the work.
    """
    support = None if start is None else start > 0
    if (quick := pivot(hessian, linear, support, progress)) is None:
        return _active_set(hessian, linear, start, progress)
    proportions, left = quick
    proportions[left] = _active_set(hessian, linear[left], None, progress.part(1, 1))
    return proportions


def _active_set(
    hessian: Floats, linear: Floats, start: Floats | None, progress: Progress
) -> Floats:
    k = linear.shape[1]
    scale = hessian.max(initial=0.0) or 1.0
    hessian, linear = hessian / scale + RIDGE * np.eye(k), linear / scale
    proportions = _best_vertex(hessian, linear) if start is None else start.copy()
    support = proportions > 0
    todo = np.arange(len(linear))
    for _ in range(10 * k + 10):  # far more than it takes; only rounding could make it cycle
        if not len(todo):
            break
        progress.report(1 - len(todo) / len(linear))
        own = hessian if hessian.ndim == 2 else hessian[todo]
        proportions[todo], support[todo], optimal = _advance(
            own, linear[todo], proportions[todo], support[todo]
        )
        todo = todo[~optimal]
    return proportions


def _best_vertex(hessian: Floats, linear: Floats) -> Floats:
    values = 0.5 * np.diagonal(hessian, axis1=-2, axis2=-1) - linear
    return np.eye(linear.shape[1])[values.argmin(axis=1)]


def _advance(
    hessian: Floats, linear: Floats, current: Floats, support: Flags
) -> tuple[Floats, Flags, Flags]:
    """Make one change of support a pixel; return the proportions, supports and who is done."""
    rows = np.arange(len(linear))
    goal, multiplier = _solve_on_support(hessian, linear, support)

    # Walk towards the goal until a proportion reaches zero; that one leaves the support.
    reach = np.divide(current, current - goal, out=np.full_like(goal, np.inf), where=goal < 0)
    leaving = reach.argmin(axis=1)
    blocked = np.isfinite(reach[rows, leaving])
    step = np.where(blocked, reach[rows, leaving], 1.0)[:, None]
    moved = np.maximum(current + step * (goal - current), 0.0)
    moved[blocked, leaving[blocked]] = 0.0

    # At the goal, the proportion with the steepest descent enters, if there is any.
    gradient = np.einsum("...ij,...j->...i", hessian, moved) - linear + multiplier[:, None]
    gradient[support] = 0.0
    entering = gradient.argmin(axis=1)
    improvable = ~blocked & (gradient[rows, entering] < -GRADIENT_TOLERANCE)

    support[blocked, leaving[blocked]] = False
    support[improvable, entering[improvable]] = True
    return moved / moved.sum(axis=1, keepdims=True), support, ~blocked & ~improvable


def _solve_on_support(hessian: Floats, linear: Floats, support: Flags) -> tuple[Floats, Floats]:
    """Solve with only the sum constraint (eq. 8 and 13 of eFUMI), and zeros off the support."""
    right = np.column_stack([linear * support, np.ones(len(linear))])
    if hessian.ndim == 3:
        solution = np.linalg.solve(bordered(hessian, support), right[..., None])[..., 0]
    else:
        solution = _solve_shared(hessian, right, support)
    return solution[:, :-1] * support, solution[:, -1]


def _solve_shared(hessian: Floats, right: Floats, support: Flags) -> Floats:
    """Invert once for all the pixels that have the same support."""
    packed = np.packbits(support, axis=1)
    keys = packed.view(f"V{packed.shape[1]}" if packed.shape[1] > 1 else np.uint8).ravel()
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    inverses = np.linalg.inv(bordered(hessian, support[first]))
    return np.einsum("nij,nj->ni", inverses[group], right)
