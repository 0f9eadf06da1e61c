"""Single precision doubles a map's speed, and is used where a trial shows that it does no harm."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Floats, Scorer, thinned
from ..data.blend import AMPLE_PIXELS_PER_BAND
from ..errors import BagsightError
from ..io.stream import Stream
from ..progress import NO_PROGRESS

LARGE_VALUES = 2**24  # pixels times bands; a smaller map takes no time worth saving
TRIAL_PIXELS = 2048  # or more, since a blend would regularise few pixels more than a whole scene
# The largest error, in standard deviations of the scores. In statistics over a whole scene the
# roundings cancel, and the map's own error is far smaller.
TOLERANCE = 0.01


def as_fast_as_safe(stream: Stream, sample: Floats, score: Scorer) -> Stream:
    """Score some of the scene's pixels both ways, and go over to single if they agree."""
    scene = stream.scene
    if scene.dataset.width * scene.dataset.height * len(scene.bands) < LARGE_VALUES:
        return stream
    some = thinned(sample, max(TRIAL_PIXELS, 2 * AMPLE_PIXELS_PER_BAND * sample.shape[1]))
    try:
        with np.errstate(all="ignore"):
            double, single = (score(some.astype(kind), NO_PROGRESS) for kind in (float, np.float32))
    except (BagsightError, np.linalg.LinAlgError):
        return stream
    is_safe = np.abs(single - double).max() <= TOLERANCE * double.std()
    return replace(stream, precision=np.float32) if is_safe else stream
