"""The algorithm `bagsight:classify`."""

from qgis.core import (
    Qgis,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterField,
    QgsProcessingParameterRasterDestination,
)

from ..core.io.output import Outputs
from .common.base import WHOLE_JOBS, Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.learning_parameters import add_bag_parameters, read_labels
from .common.parameters import features, optional_model_output, report_output
from .common.sinks import claim
from .common.styles import CLASSES, TABLE


class Classify(Algorithm):
    """Learns land cover from rough labels, maps the classes and measures their areas."""

    NAME = "classify"
    TITLE = "Map classes from rough labels"
    GROUP = WHOLE_JOBS
    HELP = (
        "Maps land cover, and gives the hectares of each class. There is no threshold to choose.\n"
        "Draw a few rough polygons on each class, and name it in the label field. A polygon may "
        "spill over other ground, as long as most of it is of its class. Ground that is like none "
        "of the classes gets no class. Exclude any cloud.\n"
        "With truth, the report has a confusion matrix, and the areas get 95% intervals.\n"
        "For things of only a few pixels, use 'Find targets from rough labels'."
    )
    LOOKS = (("OUTPUT", CLASSES), ("OUTPUT_AREAS", TABLE))

    def initAlgorithm(self, configuration: object = None) -> None:
        add_bag_parameters(self, has_reviews=False)
        self.add(
            features("TRUTH", "Truth", optional=True),
            "Points or polygons whose class is known, and which were not learned from. For honest "
            "intervals, they must be a random sample.",
        )
        self.add(
            QgsProcessingParameterField(
                "TRUTH_FIELD", "Class field of the truth", None, "TRUTH", optional=True
            ),
            "The field that names each true class. If not set, the one named as the label field.",
        )
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Class map"),
            "A GeoTIFF on the raster's own grid. 0 is no class, and the classes count from 1 in "
            "the order of their sorted names. 255 is nodata.",
        )
        table = Qgis.ProcessingSourceType.Vector
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT_AREAS", "Areas", table, optional=True),
            "Each 'class' with its mapped 'hectares'. With truth, also its estimated 'true_ha', "
            "the 95% interval from 'low_ha' to 'high_ha', and the accuracies.",
        )
        self.add(optional_model_output(), "'Target detection map' gives each class's chance by it.")
        self.add(report_output(), "One HTML file with the map, the areas and any confusion matrix.")
        self.addOutput(QgsProcessingOutputMultipleLayers("ALL_MAPS", "The map of each raster"))

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import classify

        sink = claim(inputs, outputs, "OUTPUT_AREAS")
        classified = classify(
            inputs.cube,
            read_labels(inputs),
            inputs.destinations["OUTPUT"],
            more_rasters=inputs.more_cubes,
            truth=inputs.optional_features("TRUTH"),
            truth_field=inputs["TRUTH_FIELD"] or None,
            exclude_bands=inputs["EXCLUDE_BANDS"],
            seed=inputs["SEED"],
            output_model=inputs.destinations.get("OUTPUT_MODEL"),
            report=requested_report(inputs),
            outputs=outputs,
        )
        if sink:
            sink.write_table(classified.areas)
        inputs.figures["ALL_MAPS"] = [str(path) for path in classified.map_files]
