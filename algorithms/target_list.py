"""The algorithm `bagsight:targetlist`."""

from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.learning_parameters import add_known_targets, read_known_targets
from .common.parameters import (
    LIMITS_HELP,
    OTHER_RASTER_HELP,
    add_detections_output,
    add_estimate_outputs,
    add_keep,
    add_limit_parameters,
    add_map_output,
    add_mask,
    add_naming_library,
    add_scale,
    add_spectral_raster,
    model_input,
    read_limit,
    report_output,
    requested_waypoints,
    return_estimate,
)
from .common.sinks import claim
from .common.styles import DETECTIONS, SCORES


class TargetList(Algorithm):
    """Lists the targets of a saved model on any raster, with a map and a report."""

    NAME = "targetlist"
    TITLE = "Apply a target model"
    GROUP = STEPS
    HELP = (
        "Goes from a model to a ranked list of places to visit, a map and a report. The model is "
        "from 'Find targets from rough labels' or 'Learn target signature from MI bags'.\n"
        f"The raster may be of another day, place or sensor. {LIMITS_HELP}"
    )
    LOOKS = (("OUTPUT", DETECTIONS), ("OUTPUT_MAP", SCORES))
    REPORT_TITLE = "Report on the applied target model"

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, f"The raster to search. {OTHER_RASTER_HELP}")
        self.add(model_input(self), "A model of one or more targets.")
        add_limit_parameters(self)
        add_keep(self)
        add_mask(self, "Nothing is sought there.")
        add_known_targets(
            self,
            "Known targets",
            "Places on this raster that are known to hold a target. They do not change the model.",
        )
        add_naming_library(self)
        add_scale(self)
        add_detections_output(self)
        add_map_output(self)
        self.add(report_output(self), "One HTML file with the map and the detections.")
        add_estimate_outputs(self)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import target_list

        limit = read_limit(inputs)
        sink = claim(inputs, outputs, "OUTPUT")
        detections = target_list(
            inputs.cube,
            inputs["MODEL"],
            limit,
            labels=read_known_targets(inputs),
            mask=inputs.optional_features("MASK"),
            library=inputs["LIBRARY"] or None,
            exclude_bands=inputs["EXCLUDE_BANDS"],
            scale=inputs["SCALE"],
            output_map=inputs.destinations.get("OUTPUT_MAP"),
            output_waypoints=requested_waypoints(inputs),
            report=requested_report(inputs),
            with_crs=False,
            outputs=outputs,
        )
        if sink:
            sink.write_detections(detections)
        return_estimate(inputs, detections.attrs)
