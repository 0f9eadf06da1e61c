"""Matrix products through SciPy's BLAS: those that NumPy lacks, and all where NumPy has no BLAS.

OSGeo4W builds NumPy without one. SciPy's own wrappers hold Python's lock, which would stop the
other threads, so the routines are called through the table that SciPy exports to Cython.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from functools import cache

import numpy as np

SMALL = 20_000  # multiplications, which NumPy's own loops do in the time of a call
BLOCK, FEW = 64, 12  # rows, and columns
_TYPES = {"f": ("s", ctypes.c_float), "d": ("d", ctypes.c_double)}


def _has_blas() -> bool:
    built = getattr(np.__config__, "CONFIG", {}).get("Build Dependencies", {})
    return built.get("blas", {}).get("name") != "none" and built.get("blas", {}).get("found", True)


NUMPY_HAS_BLAS = _has_blas()


def times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the product of `left` and `right`, matrices or vectors that may be large."""
    if not NUMPY_HAS_BLAS and left.ndim > 2 and right.ndim <= 2 and left.size:
        flat = times(left.reshape(-1, left.shape[-1]), right)
        return flat.reshape(*left.shape[:-1], *right.shape[1:])
    if NUMPY_HAS_BLAS or not {left.ndim, right.ndim} <= {1, 2} or left.ndim + right.ndim < 3:
        return left @ right
    kind, rows, columns = np.result_type(left, right), left.shape[:-1], right.shape[1:]
    if kind.char not in _TYPES or left.size * math.prod(columns) < SMALL:
        return left @ right
    letter, number = _TYPES[kind.char]
    gemm, gemv = _routine(f"{letter}gemm"), _routine(f"{letter}gemv")
    if not (gemm and gemv) or left.shape[-1] != right.shape[0]:
        return left @ right
    one, zero, product = _at(number(1)), _at(number(0)), np.empty((*rows, *columns), kind)
    if rows and columns:
        # The BLAS goes by columns, so it is asked for the transpose of the product.
        (a, turn_a), (b, turn_b) = _by_columns(right.T, kind), _by_columns(left.T, kind)
        sizes = map(_integer, (columns[0], rows[0], len(right)))
        gemm(turn_a, turn_b, *sizes, one, *_place(a), *_place(b), zero, *_place(product.T))
    else:
        matrix, turn = _by_columns(left if rows else right.T, kind)
        vector, step = np.ascontiguousarray(right if rows else left, kind), _integer(1)
        ends = vector.ctypes.data, step, zero, product.ctypes.data, step
        gemv(turn, *map(_integer, matrix.shape), one, *_place(matrix), *ends)
    return product


def dots(rows: np.ndarray, few: np.ndarray) -> np.ndarray:
    """Return each of the `rows` dotted with a `few` others. Small blocks save the BLAS a copy."""
    blocks, rest = _blocks(rows, len(few))
    return np.concatenate([(blocks @ few.T).reshape(-1, len(few)), times(few, rest.T).T])


def weighted_sums(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a sum of the `rows` for each column of `weights`, in the manner of `dots`."""
    blocks, rest = _blocks(rows, weights.shape[1])
    own = weights[: len(rows) - len(rest)].reshape(len(blocks), BLOCK, weights.shape[1])
    return (own.swapaxes(1, 2) @ blocks).sum(axis=0) + times(
        weights[len(rows) - len(rest) :].T, rest
    )


def _blocks(rows: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    pays = NUMPY_HAS_BLAS and columns <= FEW and rows.flags.c_contiguous
    count = len(rows) // BLOCK * pays
    return rows[: count * BLOCK].reshape(count, BLOCK, rows.shape[1]), rows[count * BLOCK :]


def times_upper(rows: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the product of `rows`, which may be overwritten, and an `upper` triangular matrix."""
    strmm, (count, size) = _routine("strmm"), rows.shape
    can_work_in_place = count and _is_plain(rows) and _is_plain(upper)
    if not (strmm and can_work_in_place and upper.shape == (size, size)):
        return times(rows, upper)
    upper = np.asfortranarray(upper)
    side, turn, seen = (b"R", b"N", rows) if rows.flags.f_contiguous else (b"L", b"T", rows.T)
    sizes, one = map(_integer, seen.shape), _at(ctypes.c_float(1))
    strmm(side, b"U", turn, b"N", *sizes, one, *_place(upper), *_place(seen))
    return rows


def _is_plain(matrix: np.ndarray) -> bool:
    return matrix.dtype == np.float32 and matrix.flags.forc and matrix.flags.behaved


def _by_columns(matrix: np.ndarray, kind: np.dtype) -> tuple[np.ndarray, bytes]:
    """Return a matrix that lies column by column, and whether it must be turned to be this one."""
    if matrix.flags.c_contiguous or (matrix.strides[1] < matrix.strides[0]):
        return np.ascontiguousarray(matrix, kind).T, b"T"
    return np.asfortranarray(matrix, kind), b"N"


def _place(matrix: np.ndarray) -> tuple[int, object]:
    return matrix.ctypes.data, _integer(len(matrix))


def _integer(number: int) -> object:
    return _at(ctypes.c_int(number))


def _at(value: ctypes._CData) -> object:
    return ctypes.byref(value)


@cache
def _routine(name: str) -> Callable[..., None] | None:
    """Return a routine of the BLAS, unless this build's integers are wider than C's."""
    from scipy import LowLevelCallable
    from scipy.linalg import cython_blas

    routine = LowLevelCallable.from_cython(cython_blas, name)
    if "char *, int *, int *," not in routine.signature:
        return None
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    address = unwrap(routine.function, routine.signature.encode())
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * routine.signature.count("*"))(address)
