"""Single precision, which is twice as fast, for the maps that it does not change."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...data.arrays import Floats, thinned
from ...data.scorer import Scorer
from ...data.space import AMPLE_PIXELS_PER_BAND
from ...errors import BagsightError
from .stream import Stream

LARGE_VALUES = 2**24  # pixels times bands; a smaller map takes no time worth saving
TRIAL_PIXELS = 2048  # or more, since a blend would regularise few pixels more than a whole scene
# The largest error of single precision, in standard deviations of the scores. In statistics over a
# whole scene the roundings cancel, and the map's own error is far smaller.
TOLERANCE = 0.01


def as_fast_as_safe(stream: Stream, sample: Floats, score: Scorer) -> Stream:
    """Return the stream in single precision, if the sample scores alike in single and double."""
    scene = stream.scene
    if scene.grid.width * scene.grid.height * len(scene.bands) < LARGE_VALUES:
        return stream
    some = thinned(sample, max(TRIAL_PIXELS, 2 * AMPLE_PIXELS_PER_BAND * sample.shape[1]))
    try:
        with np.errstate(all="ignore"):
            double, single = (in_a_row(score, some.astype(kind)) for kind in (float, np.float32))
    except (BagsightError, np.linalg.LinAlgError):
        return stream
    is_safe = np.abs(single - double).max() <= TOLERANCE * double.std()
    return replace(stream, precision=np.float32) if is_safe else stream


def in_a_row(score: Scorer, pixels: Floats) -> Floats:
    """Score pixels as one row of an image, for a trial in which any will do as neighbours."""
    return score.image(score.features(pixels)[None])[0]
