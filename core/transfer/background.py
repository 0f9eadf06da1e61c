"""Whose background a map is made against: the model's, or that of the scene which is mapped."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

import numpy as np

from .. import log
from ..data.arrays import Floats
from ..data.background import Background
from ..data.ensemble import SPACE_PIXELS, Ensemble, Space
from ..data.model import Detector
from ..errors import BagsightError
from ..io.maps.precision import as_fast_as_safe, in_a_row
from ..io.maps.stream import Stream
from ..io.raster.sampling import LINES, ONE_READ_PIXELS, sample_pixels
from ..progress import Progress
from ..solvers.detectors import RULES, scorer
from .adaptation import Adaptation, screen
from .step import LIBRARY, Transfer

STATISTICS_PIXELS, STATISTICS_PER_BAND = 2**16, 300  # a sample has the more of these
# A field spectrum differs a little from the image's, by about as much in every band. This share of
# the mean variance is added to each band's, or whitening would enlarge those differences and sink
# dark, flat materials such as bitumen. It was set on the HySU panels.
FIELD_ERROR = 0.01
# As shares of the variance in the scene learned on. Among tiles of one real image whose ground is
# unlike, about one pair in a thousand stays within these bounds.
MAIN_COMPONENTS, LEAST_VARIANCE, MOST_VARIANCE = 2, 0.5, 2.5


def detectors_for(
    stream: Stream, moved: Transfer, rule: str, choice: str, progress: Progress
) -> dict[str, Detector]:
    """Return the detector of each class, set against the background that it is to map with.

    Args:
        stream, moved: The part of the scene to map, and the model that was brought to it.
        rule, choice: How to score, and the user's choice among `BACKGROUNDS`.
    """
    detectors = {name: replace(one, rule=rule) for name, one in moved.model.detectors.items()}
    is_library = moved.model.method == LIBRARY
    if not _uses_scene(rule, choice, moved):
        return detectors
    if RULES[rule].is_local:
        space = _space(stream, progress)
        return {name: replace(one, space=space) for name, one in detectors.items()}
    if rule == "blend" and isinstance(moved.model.detector.fit.learned, Ensemble):
        space = _space(stream, progress)
        return {name: _in_space(one, space, choice) for name, one in detectors.items()}
    if is_library and choice != "scene":
        return _allowing_for_field_spectra(
            _adapted(stream, detectors, moved.pixels, True, progress)
        )
    return _adapted(stream, detectors, moved.pixels, rule == "blend", progress)


def _uses_scene(rule: str, choice: str, moved: Transfer) -> bool:
    unlike = "This scene is unlike the one learned on"
    if RULES[rule].is_local:
        log.assume(f"The detector {rule} always takes its background from this scene.")
        return True
    if not RULES[rule].uses_background:
        if moved.is_unlike:
            log.warn(f"{unlike}, and {rule} cannot adapt.")
        return False
    if moved.model.method == LIBRARY:
        log.assume("A library has no background, so this scene's own is used.")
        return True
    if choice != "auto":
        if choice == "model" and moved.is_unlike:
            log.warn(f"{unlike}. Its own background may do better.")
        return choice == "scene"
    if moved.is_unlike:
        log.assume(f"{unlike}, so its own background is used.")
    else:
        log.info("This scene is like the one learned on, so the model's background is used.")
    return moved.is_unlike


def _space(stream: Stream, progress: Progress) -> Space:
    """Measure the part of a scene that is to be mapped, from a sample of patches."""
    rng, mask = np.random.default_rng(0), stream.mask
    some = sample_pixels(
        stream.scene, SPACE_PIXELS, rng, progress, inside=mask, with_contrasts=True
    )
    if not len(some.pixels):
        raise BagsightError("The mask covers no valid pixel of the raster.")
    return Space.estimate(some.pixels, some.around)


def _allowing_for_field_spectra(detectors: dict[str, Detector]) -> dict[str, Detector]:
    own = next(iter(detectors.values())).background
    error = FIELD_ERROR * own.covariance.diagonal().mean() * np.eye(len(own.mean))
    background = Background(own.mean, own.covariance + error)
    return {name: replace(one, background=background) for name, one in detectors.items()}


def _in_space(detector: Detector, space: Space, choice: str) -> Detector:
    learned = detector.fit.learned
    if isinstance(learned, Ensemble):
        moves_cover = choice == "scene" or _varies_alike(learned.space, space)
        learned = learned.against(space, moves_cover)
    return replace(detector, fit=replace(detector.fit, learned=learned))


def _varies_alike(learned: Space, other: Space) -> bool:
    """Whether two scenes have the same kinds of ground, so that their means can be compared.

    Ground that one of them lacks takes variance from a main component, or adds it to any.
    """
    to_components = learned.background.whitener @ learned.components[1]
    covariance = to_components.T @ other.background.covariance @ to_components
    least = np.linalg.eigvalsh(covariance[:MAIN_COMPONENTS, :MAIN_COMPONENTS])[0]
    return bool(least > LEAST_VARIANCE and np.linalg.eigvalsh(covariance)[-1] < MOST_VARIANCE)


def _adapted(
    stream: Stream,
    detectors: dict[str, Detector],
    sample: Floats,
    screens: bool,
    progress: Progress,
) -> dict[str, Detector]:
    """Give the classes one background, from the scene's pixels less any that are screened out."""
    (name, first), *others = detectors.items()
    adaptation = Adaptation(first)
    if screens:
        rng, step = np.random.default_rng(0), progress.part(0, 0.2)
        some = sample_pixels(
            stream.scene, ONE_READ_PIXELS, rng, step, inside=stream.mask, pattern=LINES
        )
        targets = np.vstack([one.spectra for one in detectors.values()])
        adaptation = Adaptation(first, screen(some.pixels, targets))

    def trial(pixels: Floats) -> Floats:
        return in_a_row(scorer(adaptation.adapted([adaptation.sums([pixels])])), pixels)

    own = _measured(as_fast_as_safe(stream, sample, trial), adaptation, progress.part(0.2, 1))
    return {name: own} | {
        other: replace(one, background=own.background, learned_against=own.learned_against)
        for other, one in others
    }


def _measured(stream: Stream, adaptation: Adaptation, progress: Progress) -> Detector:
    """Measure a large scene on a sample, unless nodata or a mask leaves too little of that."""

    def sums(some: Stream, step: Progress) -> Floats:
        with closing(some.each_batch(adaptation.sums, step)) as tables:
            return adaptation.merged(tables)

    wanted = max(STATISTICS_PIXELS, STATISTICS_PER_BAND * len(stream.scene.bands))
    if sample := stream.sampled(wanted):
        table = sums(sample, progress.part(0, 0.5))
        if (count := adaptation.count(table)) >= wanted / 3:
            log.info(f"The scene's statistics are from {count:,} of its pixels.")
            return adaptation.adapted([table])
    return adaptation.adapted([sums(stream, progress.part(0.5 if sample else 0, 1))])
