"""Setting a detector against the background of the scene that it is to map."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..data.arrays import Floats, like, rows_of
from ..data.background import Background, Moments
from ..data.blas import times
from ..data.blend import Blend, View, seen
from ..data.model import Detector
from ..data.scores import MAD_TO_DEVIATION

# A pixel is plainly target this many deviations out. A target that is commoner than the share has
# no clean edge, and to cut off only its purest pixels does harm.
PLAIN_DEVIATIONS, MAX_TARGET_SHARE, SCREENING_ROUNDS = 6.0, 0.05, 3
MAX_SCREENED_SHARE = 0.25  # for all the targets together


@dataclass(frozen=True, eq=False)
class Adaptation:
    """A `detector`, to be set against the pixels that `keep` leaves of a scene."""

    detector: Detector
    keep: Callable[[Floats], Floats] = lambda pixels: pixels

    @property
    def _blend(self) -> Blend | None:
        learned = self.detector.fit.learned
        return learned if isinstance(learned, Blend) and self.detector.rule == "blend" else None

    def _empty(self) -> list[tuple[bool, Moments]]:
        """Return sums for each view, and whether it first scales pixels to length 1."""
        views = [view.unit_norm for view in self._blend.views] if self._blend else [False]
        return [(unit_norm, Moments(len(self.detector.background.mean))) for unit_norm in views]

    def sums(self, blocks: Iterable[Floats]) -> Floats:
        """Return the sums over some `blocks` of pixels, such as those of one window."""
        sums = self._empty()
        for pixels in map(self.keep, blocks):
            for unit_norm, moments in sums:
                moments.add(seen(pixels, unit_norm))
        return np.array([moments.table for _, moments in sums])

    def _merge(self, windows: Iterable[Floats]) -> list[tuple[bool, Moments]]:
        sums = self._empty()
        for tables in windows:
            for (_, moments), table in zip(sums, tables):
                moments.merge(table)
        return sums

    def merged(self, windows: Iterable[Floats]) -> Floats:
        """Return the sums over several `windows`, from those over each."""
        return np.array([moments.table for _, moments in self._merge(windows)])

    def count(self, sums: Floats) -> int:
        """Return how many pixels some `sums` are over."""
        return self._merge([sums])[0][1].count

    def adapted(self, windows: Iterable[Floats]) -> Detector:
        """Return the detector for a scene, from the sums over each of its `windows`."""
        sums, detector = self._merge(windows), self.detector
        if not self._blend:
            own = sums[0][1].background()
            return replace(detector, background=own, learned_against=detector.background)
        blend = replace(self._blend, views=tuple(View.over(*view) for view in sums))
        return replace(detector, fit=replace(detector.fit, learned=blend))


def screen(sample: Floats, targets: Floats) -> Callable[[Floats], Floats]:
    """Return a function that drops pixels which stand far out of a `sample`, towards `targets`.

    Left in a scene's statistics, they would suppress their like.
    """
    kept, is_common = sample, np.zeros(len(targets), bool)
    for _ in range(SCREENING_ROUNDS):
        background = Background.estimate(kept)
        directions = targets - background.mean
        weights = np.array([background.filter_weights(one) for one in directions]).T
        scores = times(sample, weights)
        middles = np.median(scores, axis=0)
        deviations = MAD_TO_DEVIATION * np.median(np.abs(scores - middles), axis=0)
        bars = middles + PLAIN_DEVIATIONS * deviations
        is_common |= np.mean(scores > bars, axis=0) > MAX_TARGET_SHARE
        bars[is_common] = np.inf
        kept = sample[(scores <= bars).all(axis=1)]
        is_too_much = len(kept) < (1 - MAX_SCREENED_SHARE) * len(sample)
        if is_common.all() or is_too_much or not np.ptp(kept, axis=0).any():
            return lambda pixels: pixels
    return lambda pixels: rows_of(
        pixels, (times(pixels, like(weights, pixels)) <= bars).all(axis=1)
    )
