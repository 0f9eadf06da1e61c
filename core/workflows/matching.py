"""The steps that every use of a model shares: opening it, and laying it on a raster."""

import math
from dataclasses import dataclass
from typing import Generic

import numpy as np

from ..data.arrays import Floats
from ..data.model import EmilModel, Kind, Model, typical_brightness, typical_distance
from ..errors import BagsightError
from ..io.model_file import read_model
from ..io.output import PathLike, refuse_overwrite
from ..io.scene import Scene
from ..progress import Progress
from ..solvers.scales import Scale, model_scale
from .alignment import align, span

OTHER_SCENE = 2.0  # times the squared distance from the background in the scene learned on
MOST_WAVELENGTHS = 0.9


@dataclass(frozen=True, eq=False)
class Matched(Generic[Kind]):
    """A scene and a model on the same bands and in the same units, and a sample of the pixels.

    The raster's values are multiplied by `factor`. It `differs` if it is another kind of scene.
    """

    scene: Scene
    model: Kind
    pixels: Floats
    factor: float
    differs: bool
    is_resampled: bool


def load_model(
    model: Model | EmilModel | PathLike, kind: type[Kind], output: PathLike | None
) -> Kind:
    """Open a model if it is a file. One of the other kind is sent to its own algorithm."""
    if not isinstance(model, (Model, EmilModel)):
        refuse_overwrite([output], [model])
        model = read_model(model)
    if isinstance(model, kind):
        return model
    if isinstance(model, EmilModel):
        raise BagsightError(
            "The model is an eMIL classifier, not a signature. Give it to 'Apply eMIL' "
            "(bagsight:applyemil)."
        )
    raise BagsightError(
        "The model is a signature, not an eMIL classifier. Give it to 'Target detection map' "
        "(bagsight:detectionmap)."
    )


def match(
    scene: Scene, model: Kind, excluded: str, scale: float | None, progress: Progress
) -> Matched[Kind]:
    given = given_scale(scale)
    found = align(scene, model.bands, "model", excluded, progress)
    if 0 < span(found.bands) < MOST_WAVELENGTHS * span(model.bands):
        progress.warn(
            f"The raster covers only {span(found.bands) / span(model.bands):.0%} of the model's "
            f"wavelengths ({model.bands}), so the target may stand out less."
        )
    if not np.array_equal(found.weights, np.eye(len(model.bands))):
        model = model.resample(found.weights, found.bands)
    chosen = given or model_scale(found.pixels, model.scene, model.background)
    if chosen.factor != 1:
        progress.assume(f"The raster is multiplied by {chosen.factor:.4g}, to the model's units.")
    found = found.scaled(chosen.factor)
    if not chosen.is_sure:
        progress.warn(
            "The raster may not be in the model's units: its values are taken to be about "
            f"{typical_brightness(found.pixels):.3g}, and the model was learned on about "
            f"{model.scene.brightness:.3g}. Set the scale under Advanced, or learn on this raster."
        )
    distance = typical_distance(found.pixels, model.background)
    differs = distance > OTHER_SCENE * model.scene.squared_distance
    return Matched(found.scene, model, found.pixels, chosen.factor, differs, not found.is_exact)


def given_scale(scale: float | None) -> Scale | None:
    if scale is not None and not (scale > 0 and math.isfinite(scale)):
        raise BagsightError(f"The scale is {scale:g}. Give a number above 0, or leave it unset.")
    return None if scale is None else Scale(scale)
