"""The algorithm `bagsight:findtargets`."""

from qgis.core import QgsProcessingParameterFileDestination, QgsProcessingParameterRasterDestination

from ..core.data.options import LearnOptions
from ..core.data.sources import USUAL_GPS_ERROR
from ..core.progress import Progress
from .common.base import Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.learning_parameters import DIAGNOSIS_HELP, add_bag_parameters, add_method, read_labels
from .common.parameters import (
    LIMITS_HELP,
    MODEL_FILES,
    add_detections_output,
    add_limit_parameters,
    bags_output,
    read_limit,
    report_output,
)
from .common.sinks import claim
from .common.styles import DETECTIONS, DIAGNOSED_BAGS, SCORES


class FindTargets(Algorithm):
    """Learns from rough labels, maps the target and lists the detections, in one run."""

    NAME = "findtargets"
    TITLE = "Find targets from rough labels"
    HELP = (
        "Goes from rough labels to a ranked list of places to visit, a map and a report.\n"
        "Give a spectral raster, and GPS points or polygons where you know the target to be. It "
        "may be anywhere inside a polygon, and may fill less than a pixel. Four or more places on "
        f"different ground work best. Points are taken to be up to {USUAL_GPS_ERROR:g} metres off, "
        "unless you give their position error. Nothing else needs filling in.\n"
        f"{LIMITS_HELP}\n"
        "After checking some detections, set their 'review' field, and run again with that layer "
        "as the reviewed detections.\n"
        "No data at hand? Run 'Make an example scene' first."
    )
    LOOKS = (("OUTPUT", DETECTIONS), ("OUTPUT_MAP", SCORES), ("OUTPUT_BAGS", DIAGNOSED_BAGS))

    def initAlgorithm(self, configuration: object = None) -> None:
        add_bag_parameters(self, position_error=None)
        add_limit_parameters(self)
        add_method(self, advanced=True)
        add_detections_output(self)
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT_MAP", "Detection map", optional=True),
            "Every pixel's score, as a float32 GeoTIFF on the raster's own grid.",
        )
        self.add(bags_output("Diagnosed bags", by_default=True), DIAGNOSIS_HELP)
        self.add(
            QgsProcessingParameterFileDestination(
                "OUTPUT_MODEL", "Model", MODEL_FILES, optional=True
            ),
            "What was learned. 'Target detection map' applies it to other rasters.",
        )
        self.add(
            report_output(),
            "One HTML file to hand on: the map, the detections, the learned spectrum, a check of "
            "the labels, what was assumed, and the command that repeats the run.",
        )

    def execute(self, inputs: Inputs, progress: Progress) -> None:
        from ..core.workflows import find_targets

        options = LearnOptions(inputs["METHOD"], inputs["EXCLUDE_BANDS"], inputs["SEED"])
        limit = read_limit(inputs)
        with claim(inputs, "OUTPUT") as sink, claim(inputs, "OUTPUT_BAGS") as bags:
            find_targets(
                inputs.cube,
                read_labels(inputs),
                options,
                limit,
                output_map=inputs.outputs.get("OUTPUT_MAP"),
                output_model=inputs.outputs.get("OUTPUT_MODEL"),
                write_detections=sink.write_detections if sink else None,
                write_bags=bags.write_bags if bags else None,
                report=requested_report(inputs),
                with_crs=False,
                progress=progress,
            )
