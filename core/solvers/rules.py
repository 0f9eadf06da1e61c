"""The table of the classic rules by which spectra score pixels: the choices of `DETECTOR`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from ..data.arrays import Floats, like, unit_length
from ..data.background import Background
from ..data.blas import times
from ..data.mixture import Mixture
from ..data.scorer import Scorer, side_by_side
from ..data.space import Space
from ..errors import BagsightError
from .auto.experts import Expert
from .auto.scoring import Committee
from .efumi.em import target_abundance
from .kernel import Kernel


@dataclass(frozen=True, eq=False)
class Targets:
    """What a rule is given. The first three have an entry for each material that is sought.

    Args:
        spectra: Each one's spectrum, in physical units.
        directions: Each one's step from the mean of the `background`.
        mixtures: The background's endmembers, where eFUMI learned the material.
        space: The statistics of the scene to map, for a local rule.
    """

    spectra: Floats
    directions: Floats
    mixtures: list[Mixture | None]
    background: Background
    space: Space | None


@dataclass(frozen=True)
class Rule:
    """A way to score pixels, by which a higher score is more like the target.

    Args:
        prepare: Returns a scorer that gives a pixel a score for each of the targets.
        summary: A line for the help text.
        uses_background: Whether it gains from statistics of the scene that it maps.
        is_local: Whether it needs a `Space`, which is always measured on the scene that it maps.
    """

    prepare: Callable[[Targets], Scorer]
    summary: str
    uses_background: bool = True
    is_local: bool = False


def _ace(targets: Targets) -> Scorer:
    return Scorer(targets.background.cosines(targets.directions))


def _smf(targets: Targets) -> Scorer:
    return _matched_filter(targets.directions, targets.background)


def _cem(targets: Targets) -> Scorer:
    return _matched_filter(targets.spectra, targets.background.uncentred())


def _matched_filter(directions: Floats, background: Background) -> Scorer:
    weights = np.column_stack([background.filter_weights(one) for one in directions])

    def of_pixels(pixels: Floats) -> Floats:
        return times(pixels - like(background.mean, pixels), like(weights, pixels))

    return Scorer(of_pixels)


def _sam(targets: Targets) -> Scorer:
    shapes = unit_length(targets.spectra).T

    def of_pixels(pixels: Floats) -> Floats:
        # Near 0, an angle has only half the digits of its cosine, so this needs double precision.
        cosines = times(unit_length(pixels.astype(float)), shapes)
        return -np.arccos(np.clip(cosines, -1, 1))

    return Scorer(of_pixels)


def _abundance(targets: Targets) -> Scorer:
    scorers = []
    for spectrum, mixture in zip(targets.spectra, targets.mixtures):
        if mixture is None:
            raise BagsightError(
                "Abundance needs the background endmembers of an eFUMI model, and this one has "
                "none. Learn with 'efumi', or choose another detector."
            )
        scorers.append(Scorer(partial(target_abundance, target=spectrum, mixture=mixture)))
    return side_by_side(scorers, targets.spectra.shape[1])


def _local(targets: Targets, is_cosine: bool) -> Scorer:
    """Each target is a class of one material, which has one expert in the local view."""
    space = cast(Space, targets.space)
    experts = [Expert("local", is_cosine, one[None], 0, 1, 1) for one in targets.directions]
    classes = [[[expert]] for expert in experts]
    return Committee(space, Kernel.none(space.background.mean), classes).scorer()


RULES = {
    "ace": Rule(_ace, "adaptive cosine estimator, signed, from -1 to 1"),
    "smf": Rule(_smf, "matched filter, in standard deviations of the background"),
    "cem": Rule(_cem, "constrained energy minimisation: the matched filter about zero"),
    "sam": Rule(
        _sam, "spectral angle in radians, negated so that 0 is best", uses_background=False
    ),
    "abundance": Rule(
        _abundance, "the target's share of the pixel; eFUMI models only", uses_background=False
    ),
    "local-ace": Rule(
        partial(_local, is_cosine=True),
        "ACE on each pixel less its neighbours; for targets of a pixel or two",
        is_local=True,
    ),
    "local-smf": Rule(
        partial(_local, is_cosine=False),
        "the matched filter on each pixel less its neighbours",
        is_local=True,
    ),
}
