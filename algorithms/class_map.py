"""The algorithm `bagsight:classmap`."""

from functools import partial

from ..core.io.output import Outputs
from .common import recent_models
from .common.base import STEPS, Algorithm
from .common.class_parameters import CLASS_LOOKS, add_class_parameters, run_class_job
from .common.inputs import Inputs
from .common.learning_parameters import add_further_rasters
from .common.parameters import OTHER_RASTER_HELP, add_scale, add_spectral_raster, model_input


class ClassMap(Algorithm):
    """Maps the classes of a saved model on any raster, and measures their areas."""

    NAME = "classmap"
    TITLE = "Apply a class model"
    GROUP = STEPS
    HELP = (
        "Maps land cover by a model from 'Map classes from rough labels', and gives the hectares "
        "of each class.\n"
        "The raster may be of another day, place or sensor. Crops and leaves change with the "
        "season, so check such a map with truth, or with 'Draw a sample to check'."
    )
    LOOKS = CLASS_LOOKS
    REPORT_TITLE = "Report on the applied class model"
    MODEL_KIND = recent_models.CLASSES

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, f"The raster to classify. {OTHER_RASTER_HELP}")
        add_further_rasters(self, "Where they overlap, the ground counts once.")
        self.add(
            model_input(self),
            "A model from 'Map classes from rough labels'.",
        )
        add_scale(self)
        add_class_parameters(self)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import class_map

        job = partial(class_map, inputs.cube, inputs["MODEL"], scale=inputs["SCALE"])
        run_class_job(job, inputs, outputs)
