"""The algorithm `bagsight:findtargets`."""

from qgis.core import QgsProcessingOutputMultipleLayers

from ..core.data.options import LearnOptions
from ..core.data.sources import USUAL_GPS_ERROR
from ..core.io.output import Outputs
from .common.base import WHOLE_JOBS, Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.learning_parameters import DIAGNOSIS_HELP, add_bag_parameters, add_method, read_labels
from .common.parameters import (
    LIMITS_HELP,
    add_detections_output,
    add_estimate_outputs,
    add_keep,
    add_limit_parameters,
    add_map_output,
    add_mask,
    add_naming_library,
    bags_output,
    optional_model_output,
    read_limit,
    report_output,
    requested_waypoints,
    return_estimate,
)
from .common.sinks import claim
from .common.styles import DETECTIONS, DIAGNOSED_BAGS, SCORES


class FindTargets(Algorithm):
    """Learns from rough labels, maps the target and lists the detections, in one run."""

    NAME = "findtargets"
    TITLE = "Find targets from rough labels"
    GROUP = WHOLE_JOBS
    HELP = (
        "Goes from rough labels to a ranked list of places to visit, a map and a report.\n"
        "Give a spectral raster, and GPS points or polygons where you know the target to be. It "
        "may be anywhere inside a polygon, and may fill less than a pixel. Four or more places on "
        f"different ground work best. Points are taken to be up to {USUAL_GPS_ERROR:g} metres off, "
        "unless you give their position error. Nothing else needs filling in.\n"
        "To find several kinds of thing at once, give a label field that names their classes.\n"
        f"{LIMITS_HELP}\n"
        "After checking some detections, set their 'review' field, and run again with that layer "
        "as the reviewed detections.\n"
        "No data at hand? Run 'Make an example scene' first."
    )
    LOOKS = (("OUTPUT", DETECTIONS), ("OUTPUT_MAP", SCORES), ("OUTPUT_BAGS", DIAGNOSED_BAGS))
    REPORT_TITLE = "Report on the targets"

    def initAlgorithm(self, configuration: object = None) -> None:
        add_bag_parameters(self)
        add_limit_parameters(self)
        add_keep(self)
        add_mask(self, "Bags outside them still teach.")
        add_naming_library(self)
        add_method(self, advanced=True)
        add_detections_output(self)
        add_map_output(self)
        self.add(bags_output("Diagnosed bags", by_default=True), DIAGNOSIS_HELP)
        self.add(
            optional_model_output(),
            "What was learned. 'Apply a target model' applies it to other rasters.",
        )
        self.add(
            report_output(self),
            "One HTML file to hand on: the map, the detections, the learned spectrum, a check of "
            "the labels, what was assumed, and the command that repeats the run.",
        )
        add_estimate_outputs(self)
        self.addOutput(QgsProcessingOutputMultipleLayers("ALL_MAPS", "The map of each raster"))

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import find_targets

        options = LearnOptions(inputs["METHOD"], inputs["EXCLUDE_BANDS"], inputs["SEED"])
        limit = read_limit(inputs)
        sink = claim(inputs, outputs, "OUTPUT")
        bags = claim(inputs, outputs, "OUTPUT_BAGS", copy_of="BAGS")
        found = find_targets(
            inputs.cube,
            read_labels(inputs),
            options,
            limit,
            more_rasters=inputs.more_cubes,
            mask=inputs.optional_features("MASK"),
            library=inputs["LIBRARY"] or None,
            diagnose=bags is not None,
            output_waypoints=requested_waypoints(inputs),
            output_map=inputs.destinations.get("OUTPUT_MAP"),
            output_model=inputs.destinations.get("OUTPUT_MODEL"),
            report=requested_report(inputs),
            with_crs=False,
            outputs=outputs,
        )
        if bags and found.bags is not None:
            bags.write_joined("BAGS", found.bags)
        if sink:
            sink.write_detections(found.detections)
        return_estimate(inputs, found.detections.attrs)
        inputs.figures["ALL_MAPS"] = [str(path) for path in found.map_files]
