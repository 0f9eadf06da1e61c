"""A detector's background, from a pass over the scene that it is to map."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, Scorer
from ..data.background import Moments
from ..data.blend import seen
from ..data.model import Model
from ..io.sampling import LINES, ONE_READ_PIXELS, sample_pixels
from ..io.stream import Stream
from ..progress import Progress
from ..solvers.detectors import DETECTORS, scorer
from ..solvers.screening import screen


@dataclass(frozen=True, eq=False)
class Adaptation:
    """A model's detector, to be adapted to the pixels that `keep` leaves of a scene."""

    detector: str
    model: Model
    keep: Callable[[Floats], Floats] = lambda pixels: pixels

    def to_scene(self, stream: Stream, progress: Progress) -> Scorer:
        tables = stream.each_window(
            lambda _, blocks: self._sums(b.pixels for b in blocks), progress
        )
        with closing(tables):
            return self._scorer(table for _, table in tables)

    def trial(self, pixels: Floats, progress: Progress) -> Floats:
        """Score some pixels as if they were the whole scene."""
        return self._scorer([self._sums([pixels])])(pixels, progress)

    def _sums(self, blocks: Iterable[Floats]) -> Floats:
        views, sums = DETECTORS[self.detector].views(self.model), self._empty()
        for pixels in map(self.keep, blocks):
            for unit_norm, moments in zip(views, sums, strict=True):
                moments.add(seen(pixels, unit_norm))
        return np.array([moments.table for moments in sums])

    def _scorer(self, windows: Iterable[Floats]) -> Scorer:
        sums = self._empty()
        for tables in windows:
            for moments, table in zip(sums, tables, strict=True):
                moments.merge(table)
        return scorer(self.detector, *DETECTORS[self.detector].adapt(self.model, sums))

    def _empty(self) -> list[Moments]:
        return [Moments(len(self.model.bands)) for _ in DETECTORS[self.detector].views(self.model)]


def without_targets(model: Model, stream: Stream, progress: Progress) -> Callable[[Floats], Floats]:
    """Return a function that drops the pixels which are plainly target."""
    scene, rng = stream.scene, np.random.default_rng(0)
    sample = sample_pixels(scene, ONE_READ_PIXELS, rng, progress, inside=stream.mask, pattern=LINES)
    materials = model.fit.blend.materials if model.fit.blend else ()
    return screen(
        sample.pixels, np.array([one.spectra[0] for one in materials] or [model.spectrum])
    )
