"""The algorithm `bagsight:searchlibrary`."""

from ..core.io.output import Outputs
from .common.base import WHOLE_JOBS, Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.parameters import (
    LIBRARY_HELP,
    LIMITS_HELP,
    add_detections_output,
    add_limit_parameters,
    add_map_output,
    add_scale,
    add_spectra,
    add_spectral_raster,
    library,
    read_limit,
    report_output,
    requested_waypoints,
)
from .common.sinks import claim
from .common.styles import DETECTIONS, SCORES


class SearchLibrary(Algorithm):
    """Maps every spectrum of a library, and lists what it finds."""

    NAME = "searchlibrary"
    TITLE = "Find library materials"
    GROUP = WHOLE_JOBS
    HELP = (
        "Goes from a spectral library to one ranked list of places, with no labels.\n"
        "Each place is listed once, with the spectrum that scores it highest as its 'class'. Its "
        "'material' is a second opinion, which is 'unknown' if no spectrum really fits.\n"
        "The raster and the library must both hold reflectance. Leave out the spectra of ground "
        f"that is common in the scene.\n{LIMITS_HELP}"
    )
    LOOKS = (("OUTPUT", DETECTIONS), ("OUTPUT_MAP", SCORES))
    REPORT_TITLE = "Report on the library materials"

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, "The raster to search. Its bands are matched by wavelength.")
        self.add(library(), f"The spectra to seek. {LIBRARY_HELP}")
        add_spectra(self, "LIBRARY")
        add_limit_parameters(self)
        add_scale(self)
        add_detections_output(self)
        add_map_output(self)
        self.add(report_output(self), "One HTML file with the map and the detections.")

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import search_library

        limit = read_limit(inputs)
        sink = claim(inputs, outputs, "OUTPUT")
        detections = search_library(
            inputs.cube,
            inputs["LIBRARY"],
            limit,
            spectra=inputs["SPECTRA"],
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
