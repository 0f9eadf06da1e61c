"""The algorithm `bagsight:classify`."""

from functools import partial

from ..core.io.output import Outputs
from .common import recent_models
from .common.base import WHOLE_JOBS, Algorithm
from .common.class_parameters import CLASS_LOOKS, add_class_parameters, run_class_job
from .common.inputs import Inputs
from .common.learning_parameters import add_bag_parameters, read_labels
from .common.parameters import optional_model_output


class Classify(Algorithm):
    """Learns land cover from rough labels, maps the classes and measures their areas."""

    NAME = "classify"
    TITLE = "Map classes from rough labels"
    GROUP = WHOLE_JOBS
    HELP = (
        "Maps land cover, gives the hectares of each class, and says how right the map should be. "
        "There is no threshold to choose.\n"
        "Draw a rough polygon on each of a few separate fields of each class, and name the class "
        "in the label field. A polygon may spill over other ground, as long as most of it is of "
        "its class. Ground that is like none of the classes gets no class. Exclude any cloud.\n"
        "With truth, the report has a confusion matrix, and the areas get 95% intervals.\n"
        "For things of only a few pixels, use 'Find targets from rough labels'."
    )
    LOOKS = CLASS_LOOKS
    REPORT_TITLE = "Report on the class map"
    MODEL_KIND = recent_models.CLASSES

    def initAlgorithm(self, configuration: object = None) -> None:
        add_bag_parameters(self, has_reviews=False)
        add_class_parameters(self)
        self.add(optional_model_output(), "'Apply a class model' maps other rasters by it.")

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import classify

        job = partial(
            classify,
            inputs.cube,
            read_labels(inputs),
            seed=inputs["SEED"],
            output_model=inputs.destinations.get("OUTPUT_MODEL"),
        )
        run_class_job(job, inputs, outputs)
