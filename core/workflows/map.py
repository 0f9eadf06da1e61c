"""From a raster and a model, or a spectrum in a library, to a detection map."""

from collections.abc import Iterator

import numpy as np
from geopandas import GeoDataFrame

from ..data.arrays import Floats
from ..data.background import Background
from ..data.library import Library
from ..data.model import Model, SceneSummary
from ..data.options import BACKGROUNDS, check_choice
from ..data.signature import Fit, Signature
from ..data.sources import RasterSource
from ..errors import BagsightError
from ..io.output import PathLike, refuse_overwrite
from ..io.placement import describe_extents, to_grid
from ..io.regions import Region
from ..io.sampling import ONE_READ_PIXELS, sample_pixels
from ..io.scene import Scene, open_scene
from ..io.stream import Stream, check_map_name
from ..progress import NO_PROGRESS, Progress
from ..solvers.detectors import DETECTORS, scorer
from ..solvers.screening import screen
from .library_matching import Laid, lay, load_spectra
from .matching import Matched, match

LIBRARY_DETECTOR = "ace"


def detection_map(
    raster: RasterSource,
    model: Model | Library | PathLike,
    output: PathLike,
    *,
    spectrum: str = "",
    detector: str = "model",
    background: str = "auto",
    mask: GeoDataFrame | None = None,
    exclude_bands: str = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    progress: Progress = NO_PROGRESS,
) -> None:
    """Score every valid pixel, and write the scores on the raster's own grid.

    `spectrum` chooses from a library. `scale` takes the raster's values to the model's units.
    """
    progress = progress.recording()
    check_choice("background", background, BACKGROUNDS)
    check_map_name(output)
    given = load_spectra(model, output)
    name = _detector(given, detector)

    with open_scene(raster) as scene:
        refuse_overwrite([output], scene.files)
        step, adapts = progress.part(0, 0.04), DETECTORS[name].uses_background
        if isinstance(given, Library):
            chosen = given.choose(spectrum)
            progress.info(f"The target is the library's '{chosen.name}'.")
            laid = lay(scene, given, [chosen], exclude_bands, scale, step)
            scene, target = laid.scene, _as_model(laid)
            if adapts:
                progress.assume("A library has no background, so this scene's own is used.")
        else:
            if spectrum:
                progress.warn(f"The spectrum '{spectrum}' is ignored, since this is no library.")
            matched = match(scene, given, exclude_bands, scale, step)
            scene, target = matched.scene, matched.model
            adapts = _uses_scene(name, background, matched, progress)
        region = None if mask is None else _region(mask, scene, progress.part(0.04, 0.05))
        stream = Stream(scene, region, block_pixels)

        statistics, done = target.background, 0.05
        if adapts:
            done = 0.5
            screens = name == "blend" or (isinstance(given, Library) and background != "scene")
            blocks = _background_pixels(stream, target, screens, progress.part(0.05, done))
            target, statistics = DETECTORS[name].adapt(target, blocks)
        stream.write_map(output, scorer(name, target, statistics), name, progress.part(done, 1))


def _background_pixels(
    stream: Stream, model: Model, screens: bool, progress: Progress
) -> Iterator[Floats]:
    blocks = (block.pixels for block in stream.blocks(progress.part(0.1, 1)))
    if not screens:
        return blocks
    rng, step = np.random.default_rng(0), progress.part(0, 0.1)
    sample = sample_pixels(stream.scene, ONE_READ_PIXELS, rng, step, inside=stream.mask).pixels
    materials = model.fit.blend.materials if model.fit.blend else ()
    targets = np.array([material.spectra[0] for material in materials] or [model.spectrum])
    return map(screen(sample, targets), blocks)


def _detector(given: Model | Library, choice: str) -> str:
    own = LIBRARY_DETECTOR if isinstance(given, Library) else given.detector
    name = own if choice == "model" else choice
    check_choice("detector", name, DETECTORS)
    if isinstance(given, Library) and name in ("abundance", "blend"):
        raise BagsightError(
            f"The detector '{name}' needs a learned model. Choose another, or give the library to "
            "'Abundance maps'."
        )
    return name


def _as_model(laid: Laid) -> Model:
    """Its background is only a sample's, until the detector has been over the scene."""
    background = Background.estimate([laid.pixels])
    fit = Fit(Signature(laid.spectra[0], "spectrum"))
    summary = SceneSummary.of(laid.pixels, background)
    return Model("library", LIBRARY_DETECTOR, laid.bands, background, fit, summary, {})


def _uses_scene(detector: str, choice: str, matched: Matched[Model], progress: Progress) -> bool:
    unlike = "This scene is unlike the one learned on"
    if not DETECTORS[detector].uses_background:
        if matched.differs:
            progress.warn(f"{unlike}, and {detector} cannot adapt.")
        return False
    if choice != "auto":
        if choice == "model" and matched.differs:
            progress.warn(f"{unlike}. Its own background may do better.")
        return choice == "scene"
    if matched.differs:
        progress.assume(f"{unlike}, so its own background is used.")
    else:
        progress.info("This scene is like the one learned on, so the model's background is used.")
    return matched.differs


def _region(mask: GeoDataFrame, scene: Scene, progress: Progress) -> Region:
    geometries = to_grid(mask, scene).dropna()
    if geometries.empty:
        raise BagsightError("The mask has no geometry. Give polygons, or leave it out.")
    region = Region(geometries, progress)
    extent = region.extent(scene.window)
    if not extent.width * extent.height:
        raise BagsightError(
            f"The mask's polygons miss the raster. {describe_extents(geometries, scene)}"
        )
    return region
