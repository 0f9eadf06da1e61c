"""Matrix products through SciPy's BLAS: those that NumPy lacks, and all where NumPy has no BLAS.

OSGeo4W builds NumPy without one. The routines are called through the table that SciPy exports to
Cython, because `scipy.linalg.blas` holds Python's lock, so that only one thread could score at a
time. In SciPy 1.18, a product of 0.25 s stopped another thread for 0.25 s that way, and for
0.006 s this way. In one thread the two are as fast, on 4,096 pixels of 200 bands.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from functools import cache

import numpy as np

SMALL = 20_000  # multiplications, which NumPy's own loops do in the time of a call
BLOCK_ROWS, FEW_COLUMNS = 64, 12
# For each of NumPy's types, the first letter of its routines and its type in C.
_TYPES = {"f": ("s", ctypes.c_float), "d": ("d", ctypes.c_double)}


def _has_blas() -> bool:
    built = getattr(np.__config__, "CONFIG", {}).get("Build Dependencies", {})
    return built.get("blas", {}).get("name") != "none" and built.get("blas", {}).get("found", True)


NUMPY_HAS_BLAS = _has_blas()


def times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right`, as fast with any build of NumPy."""
    return left @ right if NUMPY_HAS_BLAS else times_by_scipy(left, right)


def times_by_scipy(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left @ right`, through SciPy's BLAS wherever that fits and is worth the call."""
    if left.ndim > 2 and right.ndim <= 2 and left.size:
        flat = times_by_scipy(left.reshape(-1, left.shape[-1]), right)
        return flat.reshape(*left.shape[:-1], *right.shape[1:])
    kind = np.result_type(left, right)
    fits = (left.ndim, right.ndim) in ((2, 2), (2, 1), (1, 2)) and left.shape[-1] == len(right)
    if not fits or kind.char not in _TYPES or left.size * math.prod(right.shape[1:]) < SMALL:
        return left @ right
    if right.ndim == 1:
        return _matrix_times_vector(left, right, kind)
    if left.ndim == 1:
        return _matrix_times_vector(right.T, left, kind)
    return _matrix_times_matrix(left, right, kind)


def _matrix_times_matrix(left: np.ndarray, right: np.ndarray, kind: np.dtype) -> np.ndarray:
    letter, number = _TYPES[kind.char]
    if (gemm := _routine(f"{letter}gemm")) is None:
        return left @ right
    product = np.empty((len(left), right.shape[1]), kind)
    # The BLAS goes by columns, so it is asked for the transpose of the product.
    a, turn_a = _by_columns(right.T, kind)
    b, turn_b = _by_columns(left.T, kind)
    sizes = map(_integer, (right.shape[1], len(left), len(right)))
    one, zero = ctypes.byref(number(1)), ctypes.byref(number(0))
    gemm(turn_a, turn_b, *sizes, one, *_matrix(a), *_matrix(b), zero, *_matrix(product.T))
    return product


def _matrix_times_vector(matrix: np.ndarray, vector: np.ndarray, kind: np.dtype) -> np.ndarray:
    letter, number = _TYPES[kind.char]
    if (gemv := _routine(f"{letter}gemv")) is None:
        return matrix @ vector
    product = np.empty(len(matrix), kind)
    a, turn = _by_columns(matrix, kind)
    x = np.ascontiguousarray(vector, kind)
    one, zero = ctypes.byref(number(1)), ctypes.byref(number(0))
    gemv(turn, *map(_integer, a.shape), one, *_matrix(a), *_vector(x), zero, *_vector(product))
    return product


def dots(rows: np.ndarray, few: np.ndarray) -> np.ndarray:
    """Return `rows @ few.T` for many rows. Taking them in small blocks saves the BLAS a copy."""
    blocks, rest = _in_blocks(rows, len(few))
    return np.concatenate([(blocks @ few.T).reshape(-1, len(few)), times(few, rest.T).T])


def weighted_sums(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `weights.T @ rows` for many rows, in small blocks as `dots` does."""
    blocks, rest = _in_blocks(rows, weights.shape[1])
    split = len(rows) - len(rest)
    by_block = weights[:split].reshape(len(blocks), BLOCK_ROWS, weights.shape[1])
    return (by_block.swapaxes(1, 2) @ blocks).sum(axis=0) + times(weights[split:].T, rest)


def _in_blocks(rows: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return whole blocks of the rows, and the rest. Where blocks do not pay, there are none."""
    pays = NUMPY_HAS_BLAS and columns <= FEW_COLUMNS and rows.flags.c_contiguous
    count = len(rows) // BLOCK_ROWS if pays else 0
    split = count * BLOCK_ROWS
    return rows[:split].reshape(count, BLOCK_ROWS, rows.shape[1]), rows[split:]


def times_upper(rows: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return `rows @ upper` for an upper triangular matrix. The rows may be overwritten."""
    strmm = _routine("strmm")
    count, size = rows.shape
    can_work_in_place = count and _is_plain(rows) and _is_plain(upper)
    if not (strmm and can_work_in_place and upper.shape == (size, size)):
        return times(rows, upper)
    upper = np.asfortranarray(upper)
    if rows.flags.f_contiguous:
        side, turn, by_columns = b"R", b"N", rows
    else:
        side, turn, by_columns = b"L", b"T", rows.T
    sizes = map(_integer, by_columns.shape)
    one = ctypes.byref(ctypes.c_float(1))
    strmm(side, b"U", turn, b"N", *sizes, one, *_matrix(upper), *_matrix(by_columns))
    return rows


def _is_plain(matrix: np.ndarray) -> bool:
    return matrix.dtype == np.float32 and matrix.flags.forc and matrix.flags.behaved


def _by_columns(matrix: np.ndarray, kind: np.dtype) -> tuple[np.ndarray, bytes]:
    """Return a matrix that lies column by column, and whether it must be turned to be this one."""
    if matrix.flags.c_contiguous or (matrix.strides[1] < matrix.strides[0]):
        return np.ascontiguousarray(matrix, kind).T, b"T"
    return np.asfortranarray(matrix, kind), b"N"


def _matrix(matrix: np.ndarray) -> tuple[int, object]:
    """Return the two arguments for a matrix: its address, and the step between its columns."""
    return matrix.ctypes.data, _integer(len(matrix))


def _vector(vector: np.ndarray) -> tuple[int, object]:
    return vector.ctypes.data, _integer(1)


def _integer(number: int) -> object:
    return ctypes.byref(ctypes.c_int(number))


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
