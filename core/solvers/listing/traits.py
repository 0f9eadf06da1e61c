"""What an object looks like on a map of scores, measured along rays from its summit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

from ...data.arrays import Floats, Indices
from ...data.exemplars import TRAITS
from ..auto.scoring import unbounded

RAYS = np.arange(16) * np.pi / 8
RINGS = np.array([0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])  # in radii
CORE, NEAR, FAR = slice(0, 2), slice(2, 5), slice(5, None)
WIDEST_STEP = 8  # pixels between the far rings, which bounds what is read round a large object
# A blur joins the parts of a large object. It cost F1 on objects of under 3 pixels in radius.
SHARP_RADIUS, BLUR_PER_RADIUS = 2.0, 0.45


@dataclass(frozen=True)
class Gauge:
    """Measures objects of one radius, in pixels, on a map whose typical ground scores `floor`."""

    radius: float
    floor: float
    is_bounded: bool

    @property
    def blur(self) -> int:
        """How far the blur reaches, in pixels. Small objects get none."""
        deviation = BLUR_PER_RADIUS * max(self.radius - SHARP_RADIUS, 0)
        return 2 * round((np.sqrt(6 * deviation**2 + 1) - 1) / 2)

    @property
    def reach(self) -> int:
        """How far from a summit the rays go, in pixels."""
        return int(np.rint(self._distances[-1]))

    @property
    def _distances(self) -> Floats:
        unit = max(self.radius, 1)
        slowed = 3 * unit + np.maximum(RINGS - 3, 0) * WIDEST_STEP
        return np.maximum(np.minimum(RINGS * unit, slowed), 1)

    def blurred(self, scores: Floats) -> Floats:
        """Average the valid pixels in a square twice, which is nearly a Gaussian blur."""
        if not self.blur:
            return scores
        is_valid = ~np.isnan(scores)
        both = np.array([np.where(is_valid, scores, 0), is_valid], float)
        both = np.pad(both, [(0, 0), (self.blur, self.blur), (self.blur, self.blur)])
        for _ in range(2):
            both = uniform_filter(both, (1, self.blur + 1, self.blur + 1), mode="constant")
        sums, weights = both[:, self.blur : -self.blur, self.blur : -self.blur]
        return np.divide(sums, weights, out=np.full(scores.shape, np.nan), where=is_valid)

    def heights(self, scores: Floats) -> Floats:
        """Return how far scores lie above typical ground, on a scale that has no ceiling."""
        if self.is_bounded:
            return unbounded(scores) - unbounded(np.array(self.floor))
        return scores - self.floor

    def measure(self, scores: Floats, blurred: Floats, rows: Indices, columns: Indices) -> Floats:
        """Return a row of `TRAITS` for each summit. None may lie within `reach` of an edge."""
        down = np.rint(np.outer(np.sin(RAYS), self._distances)).astype(np.intp)
        across = np.rint(np.outer(np.cos(RAYS), self._distances)).astype(np.intp)
        on_rays = rows[:, None, None] + down, columns[:, None, None] + across
        sharp, smooth = self.heights(scores[on_rays]), self.heights(blurred[on_rays])
        height = self.heights(blurred[rows, columns])
        is_inside = self._distances <= self.radius
        peak = np.nan_to_num(sharp[..., is_inside]).max(axis=(1, 2), initial=0)

        # A ray is within the object until it has sunk to about half of the summit's height.
        shares = np.nan_to_num(smooth) / np.maximum(height, 1e-30)[:, None, None]
        lowest = np.minimum.accumulate(shares, axis=-1)
        lengths = 0.25 + np.clip((lowest - 0.3) / 0.4, 0, 1) @ np.diff(RINGS, prepend=0)
        diameters = np.add(*np.split(lengths, 2, axis=1))
        far = _mean(sharp[..., FAR])
        traits = {
            "height": height,
            "peak": np.maximum(peak, self.heights(scores[rows, columns])),
            "core": _mean(sharp[..., CORE]),
            "near": _mean(sharp[..., NEAR]),
            "far": far,
            "roughness": np.sqrt(_mean((sharp[..., FAR] - far[:, None, None]) ** 2)),
            "grain": _mean(np.abs(sharp - np.roll(sharp, 1, axis=1))[..., FAR]),
            "size": np.sqrt(np.mean(lengths**2, axis=1)),
            "width": diameters.min(axis=1),
            "length": diameters.max(axis=1),
            "saddle": np.clip(np.where(shares >= 1, lowest, 0).max(axis=(1, 2)), 0, 1),
            "rival": np.clip(shares[..., CORE.stop :].max(axis=(1, 2)), 0, 100),
        }
        return np.column_stack([traits[name] for name in TRAITS])


def _mean(samples: Floats) -> Floats:
    """Average each summit's valid samples. With none, the ground is taken to be typical."""
    counts = np.count_nonzero(~np.isnan(samples), axis=(1, 2))
    return np.nansum(samples, axis=(1, 2)) / np.maximum(counts, 1)
