"""Which spectrum of a library a pixel holds, and how much of it, beside its own surroundings.

A pixel is taken to be its surroundings, with a share replaced by one material. What is left over
must be no more than the scene's roughness, and the error of a field spectrum in an image.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..data.arrays import Floats, squared_lengths, thinned
from ..data.blas import times
from ..data.space import Space
from .anomalies import usual_rows
from .auto.views import smoothness

# A field spectrum is off by about this share of its size, mostly in a smooth way.
MISMATCH, ROUGH_MISMATCH = 0.05, 0.1
MAX_JUDGED = 32  # pixels of one thing
SCENE_SHARE = 0.25  # of the scene's covariance, by which a pixel may differ from its surroundings
FULLEST = 1.2  # a sunlit panel can be brighter than its spectrum
LEAST_GROUND = 0.1  # of its variation that even a full pixel keeps
LEAST_GAIN = 20.0  # twice the log of the likelihood ratio, against nothing being there
# What is left over may be so many times the usual, and its excess this share of what fits.
MOST_MISFIT, MOST_EXCESS = 2.5, 0.5
# A pixel that is like its surroundings is a material if it is this near, at such a brightness.
PURE_MISFIT, PURE_BRIGHTNESS = 0.08, (0.7, 1.4)


@dataclass(frozen=True)
class Naming:
    """What a thing is made of.

    Args:
        material: The position of its spectrum in the library, or `None` if nothing fits.
        fill: That spectrum's share of the fullest pixel.
        runner_up: The position of the next best spectrum, or of the nearest miss.
    """

    material: int | None
    fill: float
    runner_up: int | None


class Namer:
    """Names things in one scene from a library's spectra.

    It learns the scene's noise from a sample of pixels, and the mean of each one's neighbours.
    """

    def __init__(self, spectra: Floats, pixels: Floats, around: Floats) -> None:
        usual = usual_rows(pixels, 0.05)
        space = Space.estimate(pixels[usual], around[usual])
        bands = pixels.shape[1]
        noise = space.roughness + SCENE_SHARE * space.background.covariance
        # In these axes the noise is white, and the mismatch has independent parts.
        self._spreads, self._axes = linalg.eigh(
            smoothness(bands) + ROUGH_MISMATCH * np.eye(bands), noise
        )
        self._spectra = spectra
        self._turned = spectra @ self._axes
        self._errors = MISMATCH**2 * squared_lengths(spectra)[:, None] / bands * self._spreads

    def _ground(self, surroundings: Floats) -> Floats:
        """Return the mean of the plainer half of the surroundings.

        A median by band would be no mixture of them, and so would itself look like a material.
        """
        ground = surroundings.mean(axis=0)
        for _ in range(3):
            oddness = self._oddness(surroundings, ground)
            ground = surroundings[oddness <= np.median(oddness)].mean(axis=0)
        return ground

    def _oddness(self, pixels: Floats, ground: Floats) -> Floats:
        """Return each pixel's squared distance from the ground, in units of the noise."""
        return squared_lengths(times(pixels - ground, self._axes))

    def name(self, pixels: Floats, surroundings: Floats) -> Naming:
        """Name the spectrum that fills the most of a thing's pixels, against the ground nearby."""
        ground = self._ground(surroundings)
        usual = max(float(np.median(self._oddness(surroundings, ground))), len(ground) / 2)
        if len(pixels) > MAX_JUDGED:  # a small thing in a rough outline must not be missed
            pixels = pixels[np.argsort(-self._oddness(pixels, ground))]
            pixels = np.vstack([pixels[: MAX_JUDGED // 4], thinned(pixels, 3 * MAX_JUDGED // 4)])
        fills, gains, fits = np.stack([self._fit(one, ground, usual) for one in pixels], axis=1)
        votes = np.where((gains == gains.max(axis=1, keepdims=True)) & (fits > 0), fills, 0)
        if not votes.any():
            return self._pure(np.median(pixels, axis=0), int(gains.sum(axis=0).argmax()))
        best = int(votes.sum(axis=0).argmax())
        order = np.argsort(-gains[votes[:, best] > 0].sum(axis=0))
        second = next((int(one) for one in order if one != best), None)
        return Naming(best, min(float(votes[:, best].max()), 1.0), second)

    def _fit(self, pixel: Floats, ground: Floats, usual: float) -> Floats:
        """Return each material's fill, its gain in likelihood, and whether it fits."""
        away = (pixel - ground) @ self._axes
        steps = self._turned - ground @ self._axes
        plain = self._spectra - ground
        fills = np.clip(plain @ (pixel - ground) / (squared_lengths(plain) + 1e-30), 0, 1)
        fills, weights = self._fills(away, steps, fills, is_thinned=False)
        misfits = (weights * (away - fills[:, None] * steps) ** 2).sum(axis=1)
        gains = squared_lengths(away) - misfits + np.log(weights).sum(axis=1)
        explained = (weights * steps**2).sum(axis=1) * fills**2
        allowed = np.minimum(MOST_MISFIT * usual + 10, usual + MOST_EXCESS * explained)
        fills = self._fills(away, steps, fills, is_thinned=True)[0]
        return np.array([fills, gains, (gains > LEAST_GAIN) & (misfits < allowed)])

    def _fills(
        self, away: Floats, steps: Floats, fills: Floats, is_thinned: bool
    ) -> tuple[Floats, Floats]:
        """Refine the fills by weighted least squares, and return the weights too.

        The mismatch grows with the fill. The ground's variation is thinned by it, which gives a
        truer fill. The misfit is judged without that, since the sensor's noise is not thinned.
        """
        for _ in range(3):
            ground = np.maximum(1 - fills[:, None], LEAST_GROUND) ** 2 if is_thinned else 1
            weights = 1 / (ground + fills[:, None] ** 2 * self._errors)
            lengths = (weights * steps**2).sum(axis=1) + 1e-30
            fills = np.clip((weights * steps) @ away / lengths, 0, FULLEST)
        return fills, weights

    def _pure(self, pixel: Floats, nearest: int) -> Naming:
        """Match a pixel by itself, since within a roof or a field its surroundings are alike."""
        scales = self._spectra @ pixel / (squared_lengths(self._spectra) + 1e-30)
        misfits = squared_lengths(
            pixel - np.clip(scales, *PURE_BRIGHTNESS)[:, None] * self._spectra
        )
        best, *rest = np.argsort(misfits).tolist()
        if misfits[best] > PURE_MISFIT**2 * squared_lengths(pixel):
            return Naming(None, np.nan, nearest)
        return Naming(best, 1.0, rest[0] if rest else None)
