"""Fully constrained unmixing, against SciPy's NNLS on one pixel after another."""

from functools import partial

import numpy as np
from scipy.optimize import nnls

from ....core.data.arrays import Floats
from ....core.solvers.simplex import unmix
from ..timing import seconds
from .cubes import BANDS

FASTER = 17.5  # a quarter slower than the worst in docs/benchmarks.md
SAME = 1e-6
COUNTS = 4, 8, 12, 20
PIXELS, REPEATS = 50_000, 3
HEAVY = 1e5  # the weight of the row that asks for a sum of one


def run() -> bool:
    print(f"\nUnmixing {PIXELS} noisy pixels of {BANDS} bands, the best of {REPEATS}.")
    rng = np.random.default_rng(0)
    passed = True
    for count in COUNTS:
        endmembers = rng.uniform(0.1, 0.6, (count, BANDS))
        pixels = rng.normal(rng.dirichlet(np.full(count, 0.3), PIXELS) @ endmembers, 0.02)
        calls = [partial(solve, pixels, endmembers) for solve in (unmix, _by_pixel)]
        gap = np.abs(calls[0]() - calls[1]()).max()
        ours, theirs = np.min([list(map(seconds, calls)) for _ in range(REPEATS)], axis=0)
        print(
            f"{count:3} endmembers: {ours:.3f} s against {theirs:.2f} s, "
            f"ratio {theirs / ours:.0f}; at most {gap:.0e} apart",
            flush=True,
        )
        passed &= gap < SAME and theirs / ours >= FASTER
    print(f"Bound: {FASTER:g} times as fast, with the same answers.")
    return bool(passed)


def _by_pixel(pixels: Floats, endmembers: Floats) -> Floats:
    system = np.vstack([endmembers.T, np.full(len(endmembers), HEAVY)])
    return np.array([nnls(system, row)[0] for row in np.c_[pixels, np.full(len(pixels), HEAVY)]])
