"""The algorithm `bagsight:extractdetections`."""

from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.inputs import Inputs
from .common.learning_parameters import add_known_targets, read_known_targets
from .common.parameters import (
    LIMITS_HELP,
    add_detections_output,
    add_estimate_outputs,
    add_keep,
    add_limit_parameters,
    add_score_map,
    read_limit,
    requested_waypoints,
    return_estimate,
)
from .common.sinks import claim
from .common.styles import DETECTIONS


class ExtractDetections(Algorithm):
    """Ranks the objects on a detection map, as a layer of outlines."""

    NAME = "extractdetections"
    TITLE = "Extract detections"
    GROUP = STEPS
    HELP = (
        "Turns a detection map into a ranked list of places to visit.\n"
        "Each object is compared with the targets that the map was learned from, which gives its "
        f"confidence. With a threshold, a detection is a patch above that. {LIMITS_HELP}\n"
        "After checking some, set their 'review' field, and give the layer to a learning "
        "algorithm as its reviewed detections. The map is read block by block, so it can be "
        "larger than memory."
    )
    LOOKS = (("OUTPUT", DETECTIONS),)

    def initAlgorithm(self, configuration: object = None) -> None:
        add_score_map(self)
        add_limit_parameters(self)
        add_keep(self)
        add_known_targets(
            self,
            "Training bags",
            "The labels that the map was learned from, so that 'in_bag' can tell new detections "
            "from known ones.",
        )
        add_detections_output(self)
        add_estimate_outputs(self)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import extract_detections

        limit = read_limit(inputs)
        sink = claim(inputs, outputs, "OUTPUT")
        detections = extract_detections(
            inputs.cube,
            limit,
            band=inputs["BAND"],
            labels=read_known_targets(inputs),
            output_waypoints=requested_waypoints(inputs),
            with_crs=False,
            outputs=outputs,
        )
        if sink:
            sink.write_detections(detections)
        return_estimate(inputs, detections.attrs)
