"""The one path from a detector and a scene to a map, whatever was learned."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from ..data.arrays import Floats, LocalScorer, Scorer, thinned
from ..data.blend import AMPLE_PIXELS_PER_BAND
from ..data.model import Detector
from ..errors import BagsightError
from ..io.maps.stream import Stream
from ..io.output import PathLike
from ..io.raster.sampling import LINES, ONE_READ_PIXELS, sample_pixels
from ..progress import Progress
from ..solvers.detectors import scorer
from ..solvers.detectors.adaptation import Adaptation, screen

LARGE_VALUES = 2**24  # pixels times bands; a smaller map takes no time worth saving
TRIAL_PIXELS = 2048  # or more, since a blend would regularise few pixels more than a whole scene
# The largest error of single precision, in standard deviations of the scores. In statistics over a
# whole scene the roundings cancel, and the map's own error is far smaller.
TOLERANCE = 0.01


def map_scene(
    stream: Stream,
    detector: Detector,
    sample: Floats,
    output: PathLike,
    progress: Progress,
    *,
    adapts: bool = False,
    screens: bool = False,
    job: str = "",
) -> None:
    """Write the map of a detector that is on the scene's bands and in its units.

    Args:
        stream: The scene, and how to read it.
        detector: What scores it.
        sample: Some of its pixels, on which to try single precision.
        output: The map's file.
        adapts: Whether a first pass takes the background from this scene.
        screens: Whether that pass leaves out what is plainly target.
        job: A fingerprint to tag the map with.
    """
    if adapts:
        adaptation = Adaptation(detector)
        if screens:
            rng, step = np.random.default_rng(0), progress.part(0, 0.05)
            some = sample_pixels(
                stream.scene, ONE_READ_PIXELS, rng, step, inside=stream.mask, pattern=LINES
            )
            adaptation = Adaptation(detector, screen(some.pixels, detector.spectra))
        stream, detector = _adapted(stream, adaptation, sample, progress.part(0.05, 0.5))
        score = scorer(detector)
    else:
        score = scorer(detector)
        stream = _as_fast_as_safe(stream, sample, _by_pixel(score))
    side = detector.window
    name = detector.rule.replace("emil", "eMIL") + f" in {side} x {side} windows" * (side > 1)
    stream.write_map(output, score, name, progress.part(0.5 * adapts, 1), job=job)


def _by_pixel(score: Scorer | LocalScorer) -> Scorer:
    return score.of_pixels if isinstance(score, LocalScorer) else score


def _adapted(
    stream: Stream, adaptation: Adaptation, sample: Floats, progress: Progress
) -> tuple[Stream, Detector]:
    def trial(pixels: Floats) -> Floats:
        return _by_pixel(scorer(adaptation.adapted([adaptation.sums([pixels])])))(pixels)

    stream = _as_fast_as_safe(stream, sample, trial)
    sums = stream.each_window(lambda blocks: adaptation.sums(b.pixels for b in blocks), progress)
    with closing(sums):
        return stream, adaptation.adapted(sums)


def _as_fast_as_safe(stream: Stream, sample: Floats, score: Scorer) -> Stream:
    """Single precision doubles a map's speed. Go over to it if a trial shows that it agrees."""
    scene = stream.scene
    if scene.grid.width * scene.grid.height * len(scene.bands) < LARGE_VALUES:
        return stream
    some = thinned(sample, max(TRIAL_PIXELS, 2 * AMPLE_PIXELS_PER_BAND * sample.shape[1]))
    try:
        with np.errstate(all="ignore"):
            double, single = (score(some.astype(kind)) for kind in (float, np.float32))
    except (BagsightError, np.linalg.LinAlgError):
        return stream
    is_safe = np.abs(single - double).max() <= TOLERANCE * double.std()
    return replace(stream, precision=np.float32) if is_safe else stream
