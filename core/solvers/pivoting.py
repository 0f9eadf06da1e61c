"""The quick way to proportions, for pixels that share one well-conditioned Hessian.

This is block principal pivoting (Júdice and Pires 1994). Given the endmembers that a pixel uses,
one matrix gives their proportions and the others' multipliers. Every endmember with a negative one
changes sides, and a few such rounds settle nearly every pixel. It may cycle, so it may leave some.
"""

from functools import lru_cache

import numpy as np

from ..data.arrays import Flags, Floats, Indices
from ..progress import Progress

ROUNDS = 8
TOLERANCE = 1e-12
WORST_CONDITION, LEAST_CONTRAST = 1e8, 1e-8
MOST_ENDMEMBERS = 62  # a support is kept as the bits of one integer
MOST_TABLED = 13  # with no more, every support's matrix is worked out once and kept
VALUES_AT_ONCE = 2**17


def pivot(
    hessian: Floats, linear: Floats, support: Flags | None, progress: Progress
) -> tuple[Floats, Indices] | None:
    """Return the proportions and the rows that are not solved, or `None` if it does not apply.

    `support` is a first guess at the endmembers that each pixel uses.
    """
    if hessian.ndim != 2 or not 2 <= len(hessian) <= MOST_ENDMEMBERS or not len(linear):
        return None
    # Since proportions sum to one, only the endmembers' differences from their mean count.
    means = hessian.mean(axis=0)
    centred = hessian - means - means[:, None] + means.mean()
    scale = centred.max()
    if not LEAST_CONTRAST * hessian.max() < scale < np.inf:
        return None
    if (
        np.linalg.cond(bordered(centred / scale, np.ones((1, len(means)), bool))[0])
        > WORST_CONDITION
    ):
        return None
    return _pivot(centred / scale, (linear - means) / scale, support, progress)


def _pivot(
    hessian: Floats, linear: Floats, support: Flags | None, progress: Progress
) -> tuple[Floats, Indices]:
    count, k = linear.shape
    right, bits = np.column_stack([linear, np.ones(count)]), 1 << np.arange(k, dtype=np.int64)
    table = _table(hessian.tobytes(), k) if k <= MOST_TABLED and 2**k <= 4 * count else None
    if support is None:
        codes = np.full(count, bits.sum())
        values = right @ _matrices(hessian, codes[:1], k)[0].T
    else:
        codes = support @ bits
        values = _apply(hessian, table, codes, right, progress)
    todo, changes = np.arange(count), (values < -TOLERANCE) @ bits
    for step in progress.split(ROUNDS):
        todo, changes = todo[changes > 0], changes[changes > 0]
        if not len(todo):
            break
        codes[todo] ^= changes
        values[todo] = latest = _apply(hessian, table, codes[todo], right.take(todo, 0), step)
        changes = (latest < -TOLERANCE) @ bits
    proportions = np.maximum(values, 0) * _supports(codes, k)
    return proportions / (proportions @ np.ones(k))[:, None], todo[changes > 0]


def bordered(hessian: Floats, support: Flags) -> Floats:
    """Border each Hessian with the sum constraint; rows off the support become identity rows."""
    n, k = support.shape
    matrices = np.zeros((n, k + 1, k + 1))
    matrices[:, :k, :k] = np.where(support[:, :, None] & support[:, None, :], hessian, np.eye(k))
    matrices[:, :k, k] = matrices[:, k, :k] = support
    return matrices


def _apply(
    hessian: Floats, table: Floats | None, codes: Indices, right: Floats, progress: Progress
) -> Floats:
    k = len(hessian)
    values, rows = np.empty((len(codes), k)), max(VALUES_AT_ONCE // k**2, 1)
    for first in range(0, len(codes), rows):
        progress.check()
        some = slice(first, first + rows)
        if table is None:
            distinct, owners = np.unique(codes[some], return_inverse=True)
            matrices = _matrices(hessian, distinct, k).take(owners, 0)
        else:
            matrices = table.take(codes[some], 0)
        np.einsum("nij,nj->ni", matrices, right[some], out=values[some])
    return values


@lru_cache(maxsize=2)
def _table(hessian: bytes, k: int) -> Floats:
    # No pixel has the empty support, since its proportions sum to one.
    return _matrices(np.frombuffer(hessian).reshape(k, k), np.maximum(np.arange(2**k), 1), k)


def _matrices(hessian: Floats, codes: Indices, k: int) -> Floats:
    """Return, for each support, what takes a pixel's linear term and a 1 to its k values."""
    support = _supports(codes, k)
    inverses = np.linalg.inv(bordered(hessian, support))
    inverses[:, :, :k] *= support[:, None, :]
    proportions, of_sum = inverses[:, :k], inverses[:, k:]
    multipliers = hessian @ proportions + of_sum - np.eye(k, k + 1)
    return np.where(support[:, :, None], proportions, multipliers)


def _supports(codes: Indices, k: int) -> Flags:
    octets = codes.astype("<i8", copy=False).view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, axis=1, count=k, bitorder="little").view(bool)
