"""From a raster and a model, or a spectrum in a library, to a detection map."""

from __future__ import annotations

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from .. import log
from ..data.arrays import Floats, LocalScorer, Scorer, thinned
from ..data.background import Background
from ..data.blend import AMPLE_PIXELS_PER_BAND
from ..data.ensemble import SPACE_PIXELS, Ensemble, Space
from ..data.library import Library
from ..data.model import TARGET, Detector, Model
from ..data.options import BACKGROUNDS, BandList, band_text, check_choice
from ..data.scores import BEST_CLASS
from ..data.signature import Fit, Signature
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.labels.geometry import describe_extents, to_grid
from ..io.maps.arrays import map_array
from ..io.maps.cluster import drop_parts, on_cluster
from ..io.maps.map_file import claim_map, fingerprint, job_of
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.regions import Region
from ..io.raster.sampling import LINES, ONE_READ_PIXELS, sample_pixels
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.detectors import RULES, choices, scorer
from ..solvers.detectors.adaptation import Adaptation, screen
from ..solvers.detectors.classes import class_scorer
from .matching import Matched, load_spectra, match, match_library, recalibrated

if TYPE_CHECKING:
    from distributed import Client
    from xarray import DataArray

LIBRARY_DETECTOR = "ace"
LARGE_VALUES = 2**24  # pixels times bands; a smaller map takes no time worth saving
TRIAL_PIXELS = 2048  # or more, since a blend would regularise few pixels more than a whole scene
# The largest error of single precision, in standard deviations of the scores. In statistics over a
# whole scene the roundings cancel, and the map's own error is far smaller.
TOLERANCE = 0.01
STATISTICS_PIXELS, STATISTICS_PER_BAND = 2**16, 300  # a sample has the more of these


@job
def detection_map(
    raster: Raster,
    model: Model | Library | PathLike,
    output: PathLike | None = None,
    *,
    spectrum: str | int = "",
    detector: str = "model",
    background: str = "auto",
    mask: GeoDataFrame | None = None,
    exclude_bands: BandList = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    client: Client | None = None,
    skip_finished: bool | None = None,
    outputs: Outputs | None = None,
    progress: Progress = NO_PROGRESS,
) -> bool | np.ndarray | DataArray:
    """Score every valid pixel for its likeness to the target, on the raster's own grid.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        model: A learned signature or a spectral library, or the file of either.
        output: The GeoTIFF to write, which is a COG if its name ends in `.cog.tif`.
        spectrum: The name, or the number from 1, of the library's spectrum to seek.
        detector: How to score, such as `ace` or `smf`. `model` is the model's own way.
        background: Whose statistics to use: those of the `model` or of this `scene`. `auto` first
            undoes any change of gain and offset, and takes the scene's if it is still unlike.
        mask: Polygons outside which nothing is scored. With no CRS, they are in the raster's.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the model's units. By default it is worked out.
        block_pixels: The most pixels to read at once. It does not change the result.
        client: A Dask client, whose cluster does the work, window by window.
        skip_finished: Keep a map that such a run made from the same inputs. A client implies it.

    Returns:
        Whether the map was written, which is false only if a finished one was kept. With no
        `output`, the map itself: a `DataArray` for an xarray raster, and else a NumPy array.
    """
    check_choice("background", background, BACKGROUNDS)
    if output is None and client is not None:
        raise BagsightError("A client needs an output file. Or give an xarray cube on Dask.")
    with Outputs.of_job(outputs) as outputs, ExitStack() as stack:
        given = load_spectra(model, outputs)
        name = choose_detector(given, detector)
        scene = stack.enter_context(open_scene(raster))
        outputs.protect(scene.cube.files)
        area, tag = None if mask is None else to_grid(mask, scene).dropna(), ""
        skips = client is not None if skip_finished is None else skip_finished
        if skips or client is not None:
            shapes = None if area is None else area.to_numpy()
            settings = given, spectrum, name, background, shapes, band_text(exclude_bands), scale
            tag = fingerprint(scene.cube, *settings)
        if skips and output and job_of(output) == tag:
            log.info(f"'{output}' is already finished, from the same inputs, so it is kept.")
            return False
        draft = None if output is None else claim_map(outputs, output)

        step = progress.part(0, 0.04)
        if isinstance(given, Library):
            chosen = given.choose(spectrum)
            log.info(f"The target is the library's '{chosen.name}'.")
            found = match_library(scene, given, [chosen], exclude_bands, scale, step)
            scene, sample, adapts = found.scene, found.pixels, RULES[name].uses_background
            fit = Fit(Signature(found.spectra[0], "spectrum"))
            targets = {TARGET: Detector(name, fit, Background.estimate(sample))}
            if adapts:
                log.assume("A library has no background, so this scene's own is used.")
        else:
            if spectrum not in ("", None):
                log.warn(f"The spectrum '{spectrum}' is ignored, since this is no library.")
            matched = match(scene, given, exclude_bands, scale, step)
            if background == "auto":
                matched = recalibrated(matched)
            scene, sample = matched.scene, matched.pixels
            targets = {key: replace(one, rule=name) for key, one in matched.model.detectors.items()}
            adapts = _uses_scene(name, background, matched)
        stream = Stream(scene, None if area is None else _region(area, scene), block_pixels)
        if client is not None and output:
            stream = replace(stream, runner=stack.enter_context(on_cluster(client, output, tag)))
        is_ensemble = isinstance(next(iter(targets.values())).fit.learned, Ensemble)
        if RULES[name].is_local or (adapts and name == "blend" and is_ensemble):
            space, adapts = _space(stream, progress.part(0.04, 0.04)), False
            targets = {key: _in_space(one, space, background) for key, one in targets.items()}
        screens = name == "blend" or (isinstance(given, Library) and background != "scene")
        step = progress.part(0.04, 1)
        if draft is None:
            return map_values(stream, targets, sample, step, adapts=adapts, screens=screens)
        map_scene(stream, targets, sample, draft, step, adapts=adapts, screens=screens, job=tag)
        outputs.afterwards(partial(drop_parts, draft.name))
    return True


def choose_detector(given: Model | Library, choice: str) -> str:
    """Return the rule that the user's `choice` means for the model or library that is `given`."""
    own = LIBRARY_DETECTOR if isinstance(given, Library) else given.detector.rule
    name = own if choice == "model" else choice
    check_choice("detector", name, [*choices(), *[own] * (own not in choices())])
    if isinstance(given, Library) and name in ("abundance", "blend"):
        raise BagsightError(
            f"The detector '{name}' needs a learned model. Choose another, or give the library to "
            "'Abundance maps'."
        )
    return name


def _uses_scene(detector: str, choice: str, matched: Matched) -> bool:
    unlike = "This scene is unlike the one learned on"
    if RULES[detector].is_local:
        log.assume(f"The detector {detector} always takes its background from this scene.")
        return True
    if not RULES[detector].uses_background:
        if matched.differs:
            log.warn(f"{unlike}, and {detector} cannot adapt.")
        return False
    if choice != "auto":
        if choice == "model" and matched.differs:
            log.warn(f"{unlike}. Its own background may do better.")
        return choice == "scene"
    if matched.differs:
        log.assume(f"{unlike}, so its own background is used.")
    else:
        log.info("This scene is like the one learned on, so the model's background is used.")
    return matched.differs


def _space(stream: Stream, progress: Progress) -> Space:
    """Measure the part of a scene that is to be mapped, from a sample of patches."""
    rng, mask = np.random.default_rng(0), stream.mask
    some = sample_pixels(
        stream.scene, SPACE_PIXELS, rng, progress, inside=mask, with_contrasts=True
    )
    if not len(some.pixels):
        raise BagsightError("The mask covers no valid pixel of the raster.")
    return Space.estimate(some.pixels, some.around)


def _in_space(detector: Detector, space: Space, background: str) -> Detector:
    learned = detector.fit.learned
    if RULES[detector.rule].is_local or not isinstance(learned, Ensemble):
        return replace(detector, space=space)
    learned = learned.against(space, moves_cover=background == "scene")
    return replace(detector, fit=replace(detector.fit, learned=learned))


def _region(geometries: GeoSeries, scene: Scene) -> Region:
    if geometries.empty:
        raise BagsightError("The mask has no geometry. Give polygons, or leave it out.")
    region = Region(geometries)
    extent = region.extent(scene.grid.window)
    if not extent.width * extent.height:
        raise BagsightError(
            f"The mask's polygons miss the raster. {describe_extents(geometries, scene)}"
        )
    return region


def map_scene(
    stream: Stream,
    detectors: dict[str, Detector],
    sample: Floats,
    draft: Draft,
    progress: Progress,
    *,
    adapts: bool = False,
    screens: bool = False,
    job: str = "",
) -> None:
    """Write the map of detectors that are on the scene's bands and in its units.

    Args:
        stream: The scene, and how to read it.
        detectors: What scores it, by class. Named classes each get a band, after that of the best.
        sample: Some of its pixels, on which to try single precision.
        draft: The map's file.
        adapts: Whether a first pass takes the background from this scene.
        screens: Whether that pass leaves out what is plainly target.
        job: A fingerprint to tag the map with.
    """
    stream, score, step = _prepared(stream, detectors, sample, progress, adapts, screens)
    first = next(iter(detectors.values()))
    name = first.rule.replace("emil", "eMIL")
    name += f" in {first.window} x {first.window} windows" * (first.window > 1)
    stream.write_map(draft, score, name, step, _band_names(detectors), job)


def map_values(
    stream: Stream,
    detectors: dict[str, Detector],
    sample: Floats,
    progress: Progress,
    *,
    adapts: bool = False,
    screens: bool = False,
) -> np.ndarray | DataArray:
    """Return the map of a `stream`. `detectors`, `sample`, `adapts` and `screens` are as above."""
    stream, score, step = _prepared(stream, detectors, sample, progress, adapts, screens)
    return map_array(stream, score, _band_names(detectors), step)


def _band_names(detectors: dict[str, Detector]) -> list[str]:
    return [BEST_CLASS, *detectors] * ([*detectors] != [TARGET])


def _prepared(
    stream: Stream,
    detectors: dict[str, Detector],
    sample: Floats,
    progress: Progress,
    adapts: bool,
    screens: bool,
) -> tuple[Stream, Scorer | LocalScorer, Progress]:
    """Return the stream at its precision, the scorer, and what is left of the progress."""
    each, names = [*detectors.values()], _band_names(detectors)
    adaptation = Adaptation(each[0])
    if adapts and screens:
        rng, step = np.random.default_rng(0), progress.part(0, 0.05)
        some = sample_pixels(
            stream.scene, ONE_READ_PIXELS, rng, step, inside=stream.mask, pattern=LINES
        )
        adaptation = Adaptation(
            each[0], screen(some.pixels, np.vstack([one.spectra for one in each]))
        )

    def scorer_for(first: Detector) -> Scorer | LocalScorer:
        """The classes share the first one's background, whichever it now is."""
        shared = {"background": first.background, "learned_against": first.learned_against}
        own = [first, *(replace(one, **shared) for one in each[1:])]  # type: ignore[arg-type]
        return class_scorer(own) if names else scorer(first)

    def trial(pixels: Floats) -> Floats:
        first = adaptation.adapted([adaptation.sums([pixels])]) if adapts else each[0]
        return _in_a_row(scorer_for(first), pixels)

    stream, detector = as_fast_as_safe(stream, sample, trial), each[0]
    if adapts:
        detector = _adapted(stream, adaptation, progress.part(0.05, 0.25))
    return stream, scorer_for(detector), progress.part(0.25 * adapts, 1)


def _adapted(stream: Stream, adaptation: Adaptation, progress: Progress) -> Detector:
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
    return adaptation.adapted([sums(stream, progress.part(0.5 * bool(sample), 1))])


def _in_a_row(score: Scorer | LocalScorer, pixels: Floats) -> Floats:
    if isinstance(score, LocalScorer):  # any pixels will do as neighbours
        return score.of_image(score.of_pixels(pixels).reshape(1, len(pixels), -1))[0]
    return score(pixels)


def as_fast_as_safe(stream: Stream, sample: Floats, score: Scorer | LocalScorer) -> Stream:
    """Take a `stream` to single precision, twice as fast, if a `score` agrees on a `sample`."""
    scene = stream.scene
    if scene.grid.width * scene.grid.height * len(scene.bands) < LARGE_VALUES:
        return stream
    some = thinned(sample, max(TRIAL_PIXELS, 2 * AMPLE_PIXELS_PER_BAND * sample.shape[1]))
    try:
        with np.errstate(all="ignore"):
            double, single = (_in_a_row(score, some.astype(kind)) for kind in (float, np.float32))
    except (BagsightError, np.linalg.LinAlgError):
        return stream
    is_safe = np.abs(single - double).max() <= TOLERANCE * double.std()
    return replace(stream, precision=np.float32) if is_safe else stream
