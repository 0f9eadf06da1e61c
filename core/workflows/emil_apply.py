"""From a raster and an eMIL classifier to a map, and to a verdict on each of some polygons."""

from collections.abc import Callable
from functools import partial

from geopandas import GeoDataFrame
from pandas import DataFrame

from ..data.classifier import Classifier
from ..data.model import EmilModel
from ..data.options import MAX_WINDOW
from ..data.sources import Raster
from ..errors import BagsightError
from ..io.focal import Focal
from ..io.map_file import check_map_name
from ..io.output import PathLike, refuse_overwrite
from ..io.scene import open_scene
from ..io.stream import Stream
from ..progress import NO_PROGRESS, Progress
from ..solvers.emil.grid import window_scores
from .emil_bags import classify_features
from .matching import load_model, match
from .precision import as_fast_as_safe


def apply_emil(
    raster: Raster,
    model: EmilModel | PathLike,
    output: PathLike | None = None,
    *,
    bags: GeoDataFrame | None = None,
    window: int = 1,
    write_bags: Callable[[DataFrame], None] | None = None,
    exclude_bands: str = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    progress: Progress = NO_PROGRESS,
) -> DataFrame | None:
    """Write the map if there is an `output`, and return a row for each of the `bags`, if any.

    `write_bags` gets those rows first, so that if it fails, no old map has been replaced.
    """
    progress = progress.recording()
    _check_request(output, bags, window)
    model = load_model(model, EmilModel, output)
    with open_scene(raster) as scene:
        refuse_overwrite([output], scene.files)
        matched = match(scene, model, exclude_bands, scale, progress.part(0, 0.04))
        fit, lost = matched.model.fit, len(model.bands) - len(matched.model.bands)
        if lost or matched.is_resampled:
            cause = "is resampled" if matched.is_resampled else f"lacks {lost} of the model's bands"
            progress.warn(
                f"This raster {cause}, so targets will score lower than in training, and may be "
                "classed as background."
            )
        if matched.differs:
            progress.warn(
                "This scene is unlike the one trained on, and eMIL cannot adapt. Train on this "
                "scene, or learn a signature, which can."
            )
        stream, table, done = Stream(matched.scene, block_pixels=block_pixels), None, 0.04
        if bags is not None:
            done = 0.5 if output else 1.0
            table = classify_features(stream, bags, fit, progress.part(0.04, done))
            if write_bags:
                write_bags(table)
        if output:
            stream = as_fast_as_safe(stream, matched.pixels, fit.classifier.score_pixels)
            _map(stream, output, fit.classifier, window, progress.part(done, 1))
    return table


def _check_request(output: PathLike | None, bags: GeoDataFrame | None, window: int) -> None:
    if output:
        check_map_name(output)
    elif bags is None:
        raise BagsightError("There is nothing to do. Ask for the map, or for classified bags.")
    if window not in range(1, MAX_WINDOW + 1, 2):
        raise BagsightError(
            f"The window is {window} pixels wide, but must be an odd number from 1 to "
            f"{MAX_WINDOW}, so that it has a centre."
        )


def _map(
    stream: Stream, output: PathLike, classifier: Classifier, side: int, progress: Progress
) -> None:
    name, focal = "eMIL", None
    if side > 1:
        name = f"eMIL in {side} x {side} windows"
        focal = Focal(
            partial(window_scores, side=int(side), kappa=classifier.kappa), int(side) // 2
        )
    stream.write_map(output, classifier.score_pixels, name, progress, focal=focal)
