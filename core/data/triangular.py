"""The product with a triangular matrix, which is most of a map's work, at half a full one's cost.

NumPy has no such product, and `scipy.linalg.blas.strmm` holds Python's lock, which would stop the
other threads. So this calls the same routine through the table that SciPy exports to Cython.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from .arrays import Floats

_START = "void (char *, char *, char *, char *, int *, int *,"  # the integers may be wider


def times_upper(rows: Floats, upper: Floats) -> Floats:
    """Return `rows @ upper`, for which `rows` may be overwritten."""
    strmm, (count, size) = _strmm(), rows.shape
    if not (
        strmm and count and _is_plain(rows) and _is_plain(upper) and upper.shape == (size, size)
    ):
        return rows @ upper
    upper = np.asfortranarray(upper)
    # The BLAS goes by columns, so it sees rows that lie one after another as their transpose.
    side, turn, m, n = (
        (b"R", b"N", count, size) if rows.flags.f_contiguous else (b"L", b"T", size, count)
    )
    height, width, order = (ctypes.byref(ctypes.c_int(number)) for number in (m, n, size))
    one = ctypes.byref(ctypes.c_float(1))
    strmm(
        side,
        b"U",
        turn,
        b"N",
        height,
        width,
        one,
        upper.ctypes.data,
        order,
        rows.ctypes.data,
        height,
    )
    return rows


def _is_plain(matrix: Floats) -> bool:
    return matrix.dtype == np.float32 and matrix.flags.forc and matrix.flags.behaved


@cache
def _strmm() -> Callable[..., None] | None:
    from scipy import LowLevelCallable
    from scipy.linalg import cython_blas

    routine = LowLevelCallable.from_cython(cython_blas, "strmm")
    if not routine.signature.startswith(_START):
        return None
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    address = unwrap(routine.function, routine.signature.encode())
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 11)(address)
