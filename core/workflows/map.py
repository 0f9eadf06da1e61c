"""From a raster and a model to a detection map."""

from geopandas import GeoDataFrame

from ..data.model import Model
from ..data.options import BACKGROUNDS, check_choice
from ..data.sources import RasterSource
from ..errors import BagsightError
from ..io.output import PathLike, refuse_overwrite
from ..io.placement import describe_extents, to_grid
from ..io.regions import Region
from ..io.scene import Scene, open_scene
from ..io.stream import Stream
from ..progress import NO_PROGRESS, Progress
from ..solvers.detectors import DETECTORS, scorer
from .matching import load_model, match


def detection_map(
    raster: RasterSource,
    model: Model | PathLike,
    output: PathLike,
    *,
    detector: str = "model",
    background: str = "auto",
    mask: GeoDataFrame | None = None,
    block_pixels: int | None = None,
    progress: Progress = NO_PROGRESS,
) -> None:
    """Score every valid pixel, and write the scores on the raster's own grid."""
    check_choice("background", background, BACKGROUNDS)
    model = load_model(model, Model, output)
    name = model.detector if detector == "model" else detector
    check_choice("detector", name, DETECTORS)

    with open_scene(raster) as scene:
        refuse_overwrite([output], scene.files)
        scene, model, differs = match(scene, model, progress.part(0, 0.04))
        region = None if mask is None else _region(mask, scene, progress.part(0.04, 0.05))
        stream = Stream(scene, region, block_pixels)

        statistics, done = model.background, 0.05
        if not DETECTORS[name].uses_background:
            if differs:
                progress.warn(f"This scene is unlike the one learned on, and {name} cannot adapt.")
        elif _uses_scene(background, differs, progress):
            done = 0.5
            blocks = stream.blocks(progress.part(0.05, done))
            model, statistics = DETECTORS[name].adapt(model, (block.pixels for block in blocks))
        score = scorer(name, model, statistics)
        stream.write_map(output, score, name, progress.part(done, 1))


def _uses_scene(choice: str, differs: bool, progress: Progress) -> bool:
    if choice == "model" and differs:
        progress.warn("This scene is unlike the one learned on. Its own background may do better.")
    elif choice == "auto" and differs:
        progress.assume("This scene is unlike the one learned on, so its own background is used.")
    elif choice == "auto":
        progress.info("This scene is like the one learned on, so the model's background is used.")
    return choice == "scene" or (choice == "auto" and differs)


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
