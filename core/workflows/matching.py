"""The steps that every use of a model shares: opening it, and laying it on a raster's bands."""

from ..data.arrays import Floats
from ..data.model import EmilModel, Kind, Model, SceneSummary
from ..errors import BagsightError
from ..io.model_file import read_model
from ..io.output import PathLike, refuse_overwrite
from ..io.scene import Scene
from ..io.survey import survey
from ..progress import Progress

# Beyond these ratios to the scene learned on, a raster is in other units, or is another scene.
OTHER_UNITS = 30.0
OTHER_SCENE = 2.0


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


def match(scene: Scene, model: Kind, progress: Progress) -> tuple[Scene, Kind, bool]:
    """Return both on the live bands that they share, and whether this is another kind of scene."""
    scene = scene.select(model.bands.positions_in(scene.bands))
    look = survey(scene, progress)
    model = model.select(look.live)
    return scene.select(look.live), model, _differs(model, look.pixels)


def _differs(model: Model | EmilModel, pixels: Floats) -> bool:
    """Whether the model's background fits this scene much worse than the one learned on."""
    here, there = SceneSummary.of(pixels, model.background), model.scene
    if not there.brightness / OTHER_UNITS <= here.brightness <= there.brightness * OTHER_UNITS:
        raise BagsightError(
            f"The raster is not in the model's units: its values are about {here.brightness:.3g}, "
            f"and the model was learned on values of about {there.brightness:.3g}. Rescale the "
            "raster, or learn on it."
        )
    return here.squared_distance > OTHER_SCENE * there.squared_distance
