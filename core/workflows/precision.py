"""Single precision doubles a map's speed, and is used where a trial shows that it does no harm."""

from collections.abc import Callable

import numpy as np

from ..data.arrays import Floats, thinned
from ..errors import BagsightError
from ..io.scene import Scene

LARGE_VALUES = 2**24  # pixels times bands; a smaller map takes no time worth saving
TRIAL_PIXELS = 2048
# The largest error, in standard deviations of the scores. In statistics over a whole scene the
# roundings cancel, and the map's own error is far smaller.
TOLERANCE = 0.01


def precision_for(scene: Scene, sample: Floats, scores: Callable[[Floats], Floats]) -> type:
    """Score some of a scene's pixels both ways, and return the type in which to score the rest."""
    if scene.dataset.width * scene.dataset.height * len(scene.bands) < LARGE_VALUES:
        return np.float64
    some = thinned(sample, TRIAL_PIXELS)
    try:
        with np.errstate(all="ignore"):
            double, single = scores(some), scores(some.astype(np.float32))
    except (BagsightError, np.linalg.LinAlgError):
        return np.float64
    return np.float32 if np.abs(single - double).max() <= TOLERANCE * double.std() else np.float64
