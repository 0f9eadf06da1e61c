"""Keeping the target out of a scene's statistics, which would otherwise suppress it."""

from collections.abc import Callable

import numpy as np

from ..data.arrays import Floats, like, rows_of
from ..data.background import Background
from ..data.scores import MAD_TO_DEVIATION

DEVIATIONS = 6.0
ROUNDS = 3
# A commoner target has no clean edge, and to cut off only its purest pixels does harm.
MAX_SHARE = 0.05


def screen(sample: Floats, targets: Floats) -> Callable[[Floats], Floats]:
    """Return a function that drops the pixels which stand far out towards any target."""
    kept = sample
    for _ in range(ROUNDS):
        background = Background.estimate(kept)
        weights = np.array([background.filter_weights(t - background.mean) for t in targets]).T
        scores = sample @ weights
        middles = np.median(scores, axis=0)
        bars = middles + DEVIATIONS * MAD_TO_DEVIATION * np.median(np.abs(scores - middles), axis=0)
        kept = sample[(scores <= bars).all(axis=1)]
        if len(kept) < (1 - MAX_SHARE) * len(sample) or not np.ptp(kept, axis=0).any():
            return lambda pixels: pixels

    def screened(pixels: Floats) -> Floats:
        return rows_of(pixels, (pixels @ like(weights, pixels) <= bars).all(axis=1))

    return screened
