"""From a raster and a model, or a spectrum in a library, to a detection map."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from geopandas import GeoDataFrame, GeoSeries

from ..data.arrays import Floats, Scorer
from ..data.background import Background
from ..data.library import Library
from ..data.model import Model, SceneSummary
from ..data.options import BACKGROUNDS, check_choice
from ..data.signature import Fit, Signature
from ..data.sources import Raster
from ..errors import BagsightError
from ..io.fingerprint import fingerprint
from ..io.map_file import check_map_name, job_of
from ..io.mosaic import drop_parts, on_cluster
from ..io.output import PathLike, refuse_overwrite
from ..io.placement import describe_extents, to_grid
from ..io.regions import Region
from ..io.scene import Scene, open_scene
from ..io.stream import Stream
from ..progress import NO_PROGRESS, Progress
from ..solvers.detectors import DETECTORS, scorer
from .library_matching import Laid, lay, load_spectra
from .matching import Matched, match
from .precision import as_fast_as_safe
from .statistics import Adaptation, without_targets

if TYPE_CHECKING:
    from distributed import Client

LIBRARY_DETECTOR = "ace"


@dataclass(frozen=True, eq=False)
class _Target:
    """A model and a scene on the same bands, and a sample of its pixels.

    If the detector `adapts`, it takes its background from this scene.
    """

    scene: Scene
    model: Model
    sample: Floats
    adapts: bool


def detection_map(
    raster: Raster,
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
    client: "Client | None" = None,
    skip_finished: bool | None = None,
    progress: Progress = NO_PROGRESS,
) -> bool:
    """Score every valid pixel, write the scores on the raster's own grid, and say whether it did.

    `spectrum` chooses from a library. `scale` takes the raster's values to the model's units.
    A Dask `client` does the work, window by window. With `skip_finished`, which a client implies,
    a map that such a run made from the same inputs is left as it is.
    """
    progress = progress.recording()
    check_choice("background", background, BACKGROUNDS)
    check_map_name(output)
    given = load_spectra(model, output)
    name = choose_detector(given, detector)

    with open_scene(raster) as scene, ExitStack() as stack:
        refuse_overwrite([output], scene.files)
        area, job = None if mask is None else to_grid(mask, scene).dropna(), ""
        skips = client is not None if skip_finished is None else skip_finished
        if skips or client is not None:
            shapes = None if area is None else area.to_numpy()
            job = fingerprint(
                scene, given, spectrum, name, background, shapes, exclude_bands, scale
            )
        if skips and job_of(output) == job:
            progress.info(f"'{output}' is already finished, from the same inputs, so it is kept.")
            return False

        step = progress.part(0, 0.04)
        if isinstance(given, Library):
            chosen = given.choose(spectrum)
            progress.info(f"The target is the library's '{chosen.name}'.")
            laid = lay(scene, given, [chosen], exclude_bands, scale, step)
            target = _of_library(laid, name, progress)
        else:
            if spectrum:
                progress.warn(f"The spectrum '{spectrum}' is ignored, since this is no library.")
            matched = match(scene, given, exclude_bands, scale, step)
            adapts = _uses_scene(name, background, matched, progress)
            target = _Target(matched.scene, matched.model, matched.pixels, adapts)
        region = None if area is None else _region(area, scene, progress.part(0.04, 0.05))
        stream = Stream(target.scene, region, block_pixels)
        if client is not None:
            runner = stack.enter_context(on_cluster(client, output, job, progress))
            stream = replace(stream, runner=runner)
        screens = name == "blend" or (isinstance(given, Library) and background != "scene")
        stream, score = _prepare(stream, target, name, screens, progress.part(0.05, 0.5))
        stream.write_map(
            output, score, name, progress.part(0.5 if target.adapts else 0.05, 1), job=job
        )
    drop_parts(output)
    return True


def _prepare(
    stream: Stream, target: _Target, name: str, screens: bool, progress: Progress
) -> tuple[Stream, Scorer]:
    """Return the stream in a precision that serves, and the scorer, adapted if it is to be."""
    if not target.adapts:
        score = scorer(name, target.model, target.model.background)
        return as_fast_as_safe(stream, target.sample, score), score
    adaptation = Adaptation(name, target.model)
    if screens:
        keep = without_targets(target.model, stream, progress.part(0, 0.1))
        adaptation = replace(adaptation, keep=keep)
    stream = as_fast_as_safe(stream, target.sample, adaptation.trial)
    return stream, adaptation.to_scene(stream, progress.part(0.1, 1))


def choose_detector(given: Model | Library, choice: str) -> str:
    own = LIBRARY_DETECTOR if isinstance(given, Library) else given.detector
    name = own if choice == "model" else choice
    check_choice("detector", name, DETECTORS)
    if isinstance(given, Library) and name in ("abundance", "blend"):
        raise BagsightError(
            f"The detector '{name}' needs a learned model. Choose another, or give the library to "
            "'Abundance maps'."
        )
    return name


def _of_library(laid: Laid, detector: str, progress: Progress) -> _Target:
    """Its background is only a sample's, until the detector has been over the scene."""
    background = Background.estimate(laid.pixels)
    fit = Fit(Signature(laid.spectra[0], "spectrum"))
    summary = SceneSummary.of(laid.pixels, background)
    model = Model("library", LIBRARY_DETECTOR, laid.bands, background, fit, summary, {})
    if adapts := DETECTORS[detector].uses_background:
        progress.assume("A library has no background, so this scene's own is used.")
    return _Target(laid.scene, model, laid.pixels, adapts)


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


def _region(geometries: GeoSeries, scene: Scene, progress: Progress) -> Region:
    if geometries.empty:
        raise BagsightError("The mask has no geometry. Give polygons, or leave it out.")
    region = Region(geometries, progress)
    extent = region.extent(scene.window)
    if not extent.width * extent.height:
        raise BagsightError(
            f"The mask's polygons miss the raster. {describe_extents(geometries, scene)}"
        )
    return region
