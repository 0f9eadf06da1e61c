"""The algorithm `bagsight:anomalies`."""

from ..core.data.options import ANOMALY_DETECTORS
from ..core.io.output import Outputs
from .common.base import WHOLE_JOBS, Algorithm
from .common.inputs import Inputs
from .common.parameters import (
    LIMITS_HELP,
    add_detections_output,
    add_limit_parameters,
    add_map_output,
    add_spectral_raster,
    choice,
    read_limit,
    requested_waypoints,
)
from .common.sinks import claim
from .common.styles import DETECTIONS, SCORES

DETECTOR_NAMES = {
    "both": "The scene and its neighbours",
    "global": "The whole scene",
    "local": "Its neighbours",
}


class FindAnomalies(Algorithm):
    """Lists the places whose spectra are the most unusual."""

    NAME = "anomalies"
    TITLE = "Find anomalies"
    GROUP = WHOLE_JOBS
    HELP = (
        "Lists whatever is unusual in a raster, for when you have no labels yet. It uses the RX "
        "detector.\n"
        "With further dates, it lists the patches that changed instead, each with its area. It "
        "uses IR-MAD, so the dates may differ in light, units and sensor.\n"
        f"{LIMITS_HELP}\n"
        "Set the 'review' field to confirmed on the places that hold what you seek, and to "
        "rejected on some that do not. Then give the layer to 'Find targets from rough labels' as "
        "its bags, to find the fainter ones."
    )
    LOOKS = (("OUTPUT", DETECTIONS), ("OUTPUT_MAP", SCORES))

    def tags(self) -> list[str]:
        return [*super().tags(), "change", "dates"]

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, "A hyperspectral or multispectral raster, in any units.")
        add_limit_parameters(self)
        self.add(
            choice(
                "DETECTOR", "Compare each pixel with", ANOMALY_DETECTORS, "both", DETECTOR_NAMES
            ),
            "'global': the whole scene, which suits things of several pixels. 'local': its eight "
            "neighbours, which suits things of a pixel or less. 'both': the mean of the two. "
            "With further dates it has no effect.",
        )
        add_detections_output(self)
        add_map_output(self)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import find_anomalies

        limit = read_limit(inputs)
        sink = claim(inputs, outputs, "OUTPUT")
        detections = find_anomalies(
            inputs.cube,
            limit,
            detector=inputs["DETECTOR"],
            exclude_bands=inputs["EXCLUDE_BANDS"],
            output_map=inputs.destinations.get("OUTPUT_MAP"),
            output_waypoints=requested_waypoints(inputs),
            with_crs=False,
            outputs=outputs,
        )
        if sink:
            sink.write_detections(detections)
