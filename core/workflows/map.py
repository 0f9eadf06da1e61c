"""From a raster and a model, or a spectrum in a library, to a detection map."""

from dataclasses import replace

from geopandas import GeoDataFrame

from ..data.background import Background
from ..data.library import Library
from ..data.model import Model, SceneSummary
from ..data.options import BACKGROUNDS, check_choice
from ..data.signature import Fit, Signature
from ..data.sources import RasterSource
from ..errors import BagsightError
from ..io.map_file import check_map_name
from ..io.output import PathLike, refuse_overwrite
from ..io.placement import describe_extents, to_grid
from ..io.regions import Region
from ..io.scene import Scene, open_scene
from ..io.stream import Stream
from ..progress import NO_PROGRESS, Progress
from ..solvers.detectors import DETECTORS, scorer
from .library_matching import Laid, lay, load_spectra
from .matching import Matched, match
from .precision import precision_for
from .statistics import Adaptation, without_targets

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
            scene, target, sample = laid.scene, _as_model(laid), laid.pixels
            if adapts:
                progress.assume("A library has no background, so this scene's own is used.")
        else:
            if spectrum:
                progress.warn(f"The spectrum '{spectrum}' is ignored, since this is no library.")
            matched = match(scene, given, exclude_bands, scale, step)
            scene, target, sample = matched.scene, matched.model, matched.pixels
            adapts = _uses_scene(name, background, matched, progress)
        region = None if mask is None else _region(mask, scene, progress.part(0.04, 0.05))
        stream = Stream(scene, region, block_pixels)

        step = progress.part(0.05, 1)
        if adapts:
            adaptation = Adaptation(name, target)
            if name == "blend" or (isinstance(given, Library) and background != "scene"):
                keep = without_targets(target, stream, step.part(0, 0.05))
                adaptation = replace(adaptation, keep=keep)
            precision = precision_for(
                scene, sample, lambda x: adaptation.to_pixels(x)(x, NO_PROGRESS)
            )
            stream = replace(stream, precision=precision)
            score, step = adaptation.to_scene(stream, step.part(0.05, 0.5)), step.part(0.5, 1)
        else:
            score = scorer(name, target, target.background)
            stream = replace(
                stream, precision=precision_for(scene, sample, lambda x: score(x, NO_PROGRESS))
            )
        stream.write_map(output, score, name, step)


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
    background = Background.estimate(laid.pixels)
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
