"""What is learned of percent cover: a few kernel regressions, whose covers are averaged."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

import numpy as np

from ...data.arrays import Floats, like, neighbour_means, squared_gaps, unit_length
from ...data.background import Background
from ...data.blas import times
from ...data.detector import Detector
from ...data.scorer import Scorer
from ...data.stored import Part, array, expect
from ..kernel import Kernel
from .regression import ramp
from .total import Validation

PERCENT_COVER = "percent cover"  # the name of its map's band
PIXELS_AT_ONCE = 16_384
# Between these distances from the plots' ground, a pixel's cover fades to the plots' mean. That cut
# the error by up to two fifths where a kind of ground was missed, and cost little elsewhere.
FADE = 1.5, 3.0


@dataclass(frozen=True)
class Inputs:
    """What a regression sees of a pixel.

    Args:
        is_shape: Whether it sees only the shape of a spectrum, so that shade does not matter.
        has_neighbours: Whether it sees the mean of the eight neighbours too.
    """

    is_shape: bool
    has_neighbours: bool

    def of(self, own: Floats, around: Floats) -> Floats:
        """Return the inputs, given the components of some pixels and of their neighbours."""
        parts = [own, around] if self.has_neighbours else [own]
        return np.hstack([unit_length(part) if self.is_shape else part for part in parts])


@dataclass(frozen=True, eq=False)
class Regressions:
    """Regressions on the same inputs and the same kernel.

    Args:
        weights, biases: For each, a row of weights on the kernel's terms, and a constant.
        shares: How much each counts in the map.
    """

    inputs: Inputs
    kernel: Kernel
    weights: Floats
    biases: Floats
    shares: Floats

    def covers(self, own: Floats, around: Floats) -> Floats:
        """Return their part of the cover of some pixels."""
        kernel = self.kernel
        centred = self.inputs.of(own, around) - like(kernel.centre, own)
        coordinates = times(like(kernel.projection, own).T, centred.T)
        straight, bent = np.split(self.weights, [len(coordinates)], axis=1)
        values = times(like(straight, own), coordinates) + like(self.biases, own)[:, None]
        values += kernel.weighted_distances(bent, coordinates)
        return like(self.shares, own) @ ramp(values)

    @classmethod
    def from_dict(cls, part: Part, components: int) -> Regressions:
        inputs = Inputs(bool(part["inputs"]["is_shape"]), bool(part["inputs"]["has_neighbours"]))
        kernel = Kernel.from_dict(part["kernel"], components * (2 if inputs.has_neighbours else 1))
        weights = array(part, "weights", None, kernel.size)
        biases, shares = (array(part, key, len(weights)) for key in ("biases", "shares"))
        expect((shares >= 0).all(), "shares")
        return cls(inputs, kernel, weights, biases, shares)


@dataclass(frozen=True, eq=False)
class PercentCover(Detector):
    """Gives each pixel a cover from 0 to 100.

    Args:
        ground: Takes a pixel to its principal components. Its landmarks are the plots' ground.
        origin: The components of its centre, so that those of a black pixel are 0.
        metric: Takes components to the landmarks' space. Within 1 of any is like the plots.
        regressions: Their shares add up to 1.
        validation: How it did on plots that were held out.
    """

    ground: Kernel
    origin: Floats
    metric: Floats
    regressions: tuple[Regressions, ...]
    validation: Validation

    KIND, TOOL = "one of percent cover", "'Apply a percent cover model' (bagsight:covermap)"

    @property
    def name(self) -> str:
        return PERCENT_COVER

    def scorer(self, background: Background) -> Scorer:
        return Scorer(self.components, self._cover_image, margin=1)

    def components(self, pixels: Floats) -> Floats:
        centred = pixels - like(self.ground.centre, pixels)
        return times(centred, like(self.ground.projection, pixels)) + like(self.origin, pixels)

    def covers(self, own: Floats, around: Floats) -> Floats:
        """Return covers from 0 to 1, given the components of some pixels and their neighbours.

        On ground that no plot shows, a regression may say anything: a pond that is as dark as a
        wood comes out as wood. So the cover fades to the plots' mean as the ground gets stranger.
        """
        covers = np.sum([one.covers(own, around) for one in self.regressions], axis=0)
        doubts = ((self._strangeness(own) - FADE[0]) / (FADE[1] - FADE[0])).clip(0, 1)
        return (covers + doubts * (float(self.validation.observed.mean()) - covers)).clip(0, 1)

    def _strangeness(self, own: Floats) -> Floats:
        """Return how far some pixels are from the nearest ground in the plots."""
        points = times(own, like(self.metric, own))
        return np.sqrt(squared_gaps(like(self.ground.landmarks, own), points).min(axis=0))

    def unlike_covers(self, pixels: Floats) -> Floats:
        """Return the cover, from 0 to 1, of those of some pixels that are like no plot."""
        own = self.components(pixels)
        return self.covers(own, own)[self._strangeness(own) > 1]

    def _cover_image(self, image: Floats) -> Floats:
        own = image.reshape(-1, image.shape[-1])
        around = neighbour_means(image).reshape(own.shape)
        covers = np.empty(len(own), image.dtype)
        for first in range(0, len(own), PIXELS_AT_ONCE):
            some = slice(first, first + PIXELS_AT_ONCE)
            near = np.where(np.isnan(around[some]), own[some], around[some])
            covers[some] = self.covers(own[some], near)
        return 100 * covers.reshape(image.shape[:2])

    def resample(self, weights: Floats, background: Background) -> PercentCover:
        return replace(self, ground=self.ground.resample(weights, background))

    def to_dict(self, background: Background) -> Part:
        return {"percent": asdict(self)}

    @classmethod
    def from_dict(cls, part: Part, background: Background) -> PercentCover:
        stored = part["percent"]
        ground = Kernel.from_dict(stored["ground"], len(background.mean))
        count = ground.projection.shape[1]
        regressions = tuple(Regressions.from_dict(one, count) for one in stored["regressions"])
        expect(np.isclose(sum(one.shares.sum() for one in regressions), 1), "regressions")
        validation = Validation.from_dict(stored["validation"])
        origin, metric = array(stored, "origin", count), array(stored, "metric", count, count)
        return cls(ground, origin, metric, regressions, validation)
