"""The algorithm `bagsight:extractdetections`."""

from ..core.data.sources import USUAL_GPS_ERROR
from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.inputs import Inputs
from .common.learning_parameters import add_error_field, add_label_field, read_labels
from .common.parameters import (
    LIMITS_HELP,
    add_detections_output,
    add_limit_parameters,
    add_score_map,
    features,
    number,
    read_limit,
    requested_waypoints,
)
from .common.sinks import claim
from .common.styles import DETECTIONS


class ExtractDetections(Algorithm):
    """Ranks the peaks of a detection map, as a layer of outlines."""

    NAME = "extractdetections"
    TITLE = "Extract detections"
    GROUP = STEPS
    HELP = (
        "Turns a detection map into a ranked list of places to visit.\n"
        "A detection is a peak, with the touching pixels down to about half its height; with a "
        f"threshold, down to that. {LIMITS_HELP}\n"
        "After checking some, set their 'review' field, and give the layer to a learning "
        "algorithm as its reviewed detections. The map is read block by block, so it can be "
        "larger than memory."
    )
    LOOKS = (("OUTPUT", DETECTIONS),)

    def initAlgorithm(self, configuration: object = None) -> None:
        add_score_map(self)
        add_limit_parameters(self)
        self.add(
            features("BAGS", "Training bags", optional=True),
            "The labels that the map was learned from, so that 'in_bag' can tell new detections "
            "from known ones.",
        )
        self.add(
            number("POSITION_ERROR", "Their position error (metres)", None),
            "The positive training bags grow by this many metres, as they did for learning. "
            f"If not set, {USUAL_GPS_ERROR:g} for points, and 0 for lines and polygons.",
        )
        add_error_field(self, advanced=True)
        add_label_field(self, "BAGS", advanced=True)
        add_detections_output(self)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import extract_detections

        limit = read_limit(inputs)
        sink = claim(inputs, outputs, "OUTPUT")
        detections = extract_detections(
            inputs.cube,
            limit,
            band=inputs["BAND"],
            labels=read_labels(inputs) if inputs.is_set("BAGS") else None,
            output_waypoints=requested_waypoints(inputs),
            with_crs=False,
            outputs=outputs,
        )
        if sink:
            sink.write_detections(detections)
