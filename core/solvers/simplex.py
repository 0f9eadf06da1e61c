"""Exact non-negative, sum-to-one proportions for many pixels at once.

Block principal pivoting (Júdice and Pires 1994) is tried first. Given the endmembers that a pixel
uses, its support, one matrix gives their proportions and the others' multipliers. Every endmember
with a negative one changes sides, and a few such rounds settle nearly every pixel.

Pivoting may cycle, and does not suit every problem. What it leaves goes to the primal active-set
method (Nocedal and Wright, Numerical Optimization, section 16.5), which always ends. That runs on
all pixels in step: the loop is over changes of support, never over pixels.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..data.arrays import Flags, Floats, Indices, squared_lengths
from ..data.blas import dots, times
from ..progress import check_cancelled

# Both are relative to the largest curvature. The ridge keeps the systems solvable when endmembers
# repeat or outnumber the bands; a gradient must exceed the rounding that the ridge allows.
RIDGE = 1e-13
GRADIENT_TOLERANCE = 1e-11

ROUNDS = 8  # of pivoting
TOLERANCE = 1e-12
WORST_CONDITION, LEAST_CONTRAST = 1e8, 1e-8
MOST_ENDMEMBERS = 62  # a support is kept as the bits of one integer
MOST_TABLED = 13  # with no more, every support's matrix is worked out once and kept
VALUES_AT_ONCE = 2**17


def unmix(pixels: Floats, endmembers: Floats, start: Floats | None = None) -> Floats:
    """Return the fully constrained least-squares proportions of the endmembers in each pixel.

    They have shape (pixels, endmembers). A feasible `start` near the answer saves work.
    """
    return solve_simplex(endmembers @ endmembers.T, dots(pixels, endmembers), start)


def misfit(pixels: Floats, endmembers: Floats) -> Floats:
    """Return each pixel's squared distance from its best mixture of the endmembers."""
    return squared_lengths(pixels - unmix(pixels, endmembers) @ endmembers)


def solve_simplex(hessian: Floats, linear: Floats, start: Floats | None = None) -> Floats:
    """Minimise ½ pᵀHp − cᵀp over p ≥ 0 with Σp = 1, for each row c of `linear`.

    `linear` is (pixels, k). `hessian` is positive semi-definite, either (k, k) and shared or
    (pixels, k, k). A feasible `start` near the answer saves most of the work.
    """
    support = None if start is None else start > 0
    is_shared = hessian.ndim == 2
    solve = pivot if is_shared else _pivot_each
    pivoted = solve(hessian, linear, support)
    if pivoted is None:
        return _active_set(hessian, linear, start)
    proportions, left = pivoted
    if not len(left):
        return proportions
    if is_shared:
        proportions[left] = _active_set(hessian, linear[left], None)
    else:
        own_start = None if start is None else start[left]
        proportions[left] = _active_set(hessian[left], linear[left], own_start)
    return proportions


def _pivot_each(
    hessians: Floats, linear: Floats, guess: Flags | None
) -> tuple[Floats, Indices] | None:
    """Pivot with a Hessian for each pixel. Adding 1 to it all changes nothing where Σp = 1."""
    scale = hessians.max(initial=0)
    if not scale > 0:
        return None
    matrices = np.moveaxis(hessians, 0, -1) / scale + 1
    right = np.ascontiguousarray(linear.T) / scale
    support = np.ones(right.shape, bool) if guess is None else np.ascontiguousarray(guess.T)
    found = np.zeros(right.shape)
    todo = np.arange(len(linear))
    is_left = np.ones(len(linear), bool)
    for _ in range(ROUNDS):
        check_cancelled()
        # An endmember off the support gets a row of the identity, and so a proportion of 0.
        lower = [matrices[j:, j] * (support[j:] & support[j]) for j in range(len(right))]
        for column, is_used in zip(lower, support):
            column[0] += ~is_used
        with np.errstate(all="ignore"):
            used = support.astype(float)
            both = solve_each(lower, np.stack([right * used, used], axis=1))
            totals = both.sum(axis=0)
            shift = (totals[0] - 1) / totals[1]
            shares = both[:, 0] - shift * both[:, 1]
            slopes = np.einsum("ijn,jn->in", matrices, shares) - right + shift
        is_sound = np.min([column[0] for column in lower], axis=0) > 1 / WORST_CONDITION
        changes = np.where(support, shares < 0, slopes < -GRADIENT_TOLERANCE)
        found[:, todo] = shares
        is_left[todo] = ~is_sound | changes.any(axis=0)
        again = np.flatnonzero(is_sound & is_left[todo])
        if not again.size:
            break
        todo, matrices, right = todo[again], matrices[..., again], right[:, again]
        support = (support ^ changes)[:, again]
    return np.ascontiguousarray(found.T), np.flatnonzero(is_left)


def pivot(hessian: Floats, linear: Floats, support: Flags | None) -> tuple[Floats, Indices] | None:
    """Return the proportions and the rows left unsolved, or `None` if pivoting does not apply.

    `hessian` and `linear` are those of `solve_simplex`, and `support` is a first guess at the
    endmembers that each pixel uses.
    """
    if hessian.ndim != 2 or not 2 <= len(hessian) <= MOST_ENDMEMBERS or not len(linear):
        return None
    # Since proportions sum to one, only the endmembers' differences from their mean count.
    means = hessian.mean(axis=0)
    centred = hessian - means - means[:, None] + means.mean()
    scale = centred.max()
    if not LEAST_CONTRAST * hessian.max() < scale < np.inf:
        return None
    every = np.ones((1, len(means)), bool)
    if np.linalg.cond(_bordered(centred / scale, every)[0]) > WORST_CONDITION:
        return None
    return _pivot_rounds(centred / scale, (linear - means) / scale, support)


def _pivot_rounds(hessian: Floats, linear: Floats, support: Flags | None) -> tuple[Floats, Indices]:
    count, k = linear.shape
    right = np.column_stack([linear, np.ones(count)])
    bits = 1 << np.arange(k, dtype=np.int64)  # flags @ bits packs a row of flags into one code
    table = _table(hessian.tobytes(), k) if k <= MOST_TABLED and 2**k <= 4 * count else None
    if support is None:
        codes = np.full(count, bits.sum())
        values = times(right, _matrices(hessian, codes[:1])[0].T)
    else:
        codes = support @ bits
        values = _apply(hessian, table, codes, right)
    todo = np.arange(count)
    changes = (values < -TOLERANCE) @ bits
    for _ in range(ROUNDS):
        todo, changes = todo[changes > 0], changes[changes > 0]
        if not len(todo):
            break
        codes[todo] ^= changes
        latest = _apply(hessian, table, codes[todo], right.take(todo, 0))
        values[todo] = latest
        changes = (latest < -TOLERANCE) @ bits
    proportions = np.maximum(values, 0) * _supports(codes, k)
    return proportions / (proportions @ np.ones(k))[:, None], todo[changes > 0]


def _apply(hessian: Floats, table: Floats | None, codes: Indices, right: Floats) -> Floats:
    """Return each pixel's proportions on its support, and its multipliers off it."""
    k = len(hessian)
    if table is None:
        return _by_multipliers(hessian, codes, right)
    values = np.empty((len(codes), k))
    rows = max(VALUES_AT_ONCE // k**2, 1)
    for first in range(0, len(codes), rows):
        check_cancelled()
        some = slice(first, first + rows)
        np.einsum("nij,nj->ni", table.take(codes[some], 0), right[some], out=values[some])
    return values


def _by_multipliers(hessian: Floats, codes: Indices, right: Floats) -> Floats:
    """Start from the answer with every endmember, and find what pushes the unused ones to zero.

    That takes a system only as large as their number, so pixels are grouped by that.
    """
    k = len(hessian)
    inverse = np.linalg.inv(_bordered(hessian, np.ones((1, k), bool))[0])[:k]
    response = np.ascontiguousarray(inverse[:, :k])
    values = times(right, inverse.T)
    unused = ~_supports(codes, k)
    counts = np.count_nonzero(unused, axis=1)
    pushes = np.zeros(values.size)
    for size in range(1, counts.max(initial=0) + 1):
        alike = np.flatnonzero(counts == size)
        most = max(VALUES_AT_ONCE // size**2, 64)
        for first in range(0, len(alike), most):
            check_cancelled()
            rows = alike[first : first + most]
            which = np.ascontiguousarray((np.flatnonzero(unused[rows]) % k).reshape(-1, size).T)
            at = which + k * rows
            lower = [response.take(k * which[j] + which[j:]) for j in range(size)]
            pushes[at] = solve_each(lower, -values.take(at)[:, None])[:, 0]
    multipliers = pushes.reshape(values.shape)
    values += times(multipliers, response)
    np.copyto(values, multipliers, where=unused)
    return values


def solve_each(lower: list[Floats], right: Floats) -> Floats:
    """Solve many small positive definite systems in step, as LDLᵀ. Both arguments are overwritten.

    The last axis runs over the systems. `lower` has each column from the diagonal down, and `right`
    is (size, sides, systems). LAPACK would spend longer on starting each than on solving it.
    """
    scaled: list[Floats] = []
    for j, column in enumerate(lower):
        for i in range(j):
            column -= lower[i][j - i :] * scaled[i][j - i - 1]
        scaled.append(column[1:] / column[0])
        right[j + 1 :] -= scaled[j][:, None] * right[j]
    for j in reversed(range(len(lower))):
        right[j] = right[j] / lower[j][0] - np.einsum("in,isn->sn", scaled[j], right[j + 1 :])
    return right


@lru_cache(maxsize=2)
def _table(hessian: bytes, k: int) -> Floats:
    # No pixel has the empty support, since its proportions sum to one.
    return _matrices(np.frombuffer(hessian).reshape(k, k), np.maximum(np.arange(2**k), 1))


def _matrices(hessian: Floats, codes: Indices) -> Floats:
    """Return, for each support, what takes a pixel's linear term and a 1 to its k values."""
    k = len(hessian)
    support = _supports(codes, k)
    inverses = np.linalg.inv(_bordered(hessian, support))
    inverses[:, :, :k] *= support[:, None, :]
    proportions, of_sum = inverses[:, :k], inverses[:, k:]
    multipliers = hessian @ proportions + of_sum - np.eye(k, k + 1)
    return np.where(support[:, :, None], proportions, multipliers)


def _supports(codes: Indices, k: int) -> Flags:
    """Unpack each code into a row of k flags."""
    octets = codes.astype("<i8", copy=False).view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, axis=1, count=k, bitorder="little").view(bool)


def _active_set(hessian: Floats, linear: Floats, start: Floats | None) -> Floats:
    k = linear.shape[1]
    scale = hessian.max(initial=0.0) or 1.0
    hessian, linear = hessian / scale + RIDGE * np.eye(k), linear / scale
    proportions = _best_vertex(hessian, linear) if start is None else start.copy()
    support = proportions > 0
    todo = np.arange(len(linear))
    for _ in range(10 * k + 10):  # far more than it takes; only rounding could make it cycle
        if not len(todo):
            break
        check_cancelled()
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
    """Change each pixel's support once. Return the proportions, the supports and which are done."""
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
        solution = np.linalg.solve(_bordered(hessian, support), right[..., None])[..., 0]
    else:
        solution = _solve_shared(hessian, right, support)
    return solution[:, :-1] * support, solution[:, -1]


def _solve_shared(hessian: Floats, right: Floats, support: Flags) -> Floats:
    """Invert once for all the pixels that have the same support."""
    packed = np.packbits(support, axis=1)
    keys = packed.view(f"V{packed.shape[1]}" if packed.shape[1] > 1 else np.uint8).ravel()
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    inverses = np.linalg.inv(_bordered(hessian, support[first]))
    return np.einsum("nij,nj->ni", inverses[group], right)


def _bordered(hessian: Floats, support: Flags) -> Floats:
    """Border each Hessian with the sum constraint; rows off the support become identity rows."""
    n, k = support.shape
    matrices = np.zeros((n, k + 1, k + 1))
    matrices[:, :k, :k] = np.where(support[:, :, None] & support[:, None, :], hessian, np.eye(k))
    matrices[:, :k, k] = matrices[:, k, :k] = support
    return matrices
