"""The algorithm `bagsight:identify`."""

from qgis.core import QgsProcessingParameterFeatureSink

from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.inputs import Inputs
from .common.parameters import LIBRARY_HELP, add_scale, add_spectral_raster, features, library
from .common.sinks import claim
from .common.styles import NAMED_DETECTIONS


class IdentifyDetections(Algorithm):
    """Gives each detection the library's material that fits it best."""

    NAME = "identify"
    TITLE = "Name detections from a library"
    GROUP = STEPS
    HELP = (
        "Says what each detection is made of, and how much of its pixel that fills.\n"
        "Each is set against the ground round it, so a material that fills only part of a pixel "
        "can be named. If no spectrum of the library fits, the material is 'unknown'.\n"
        "The raster and the library must both hold reflectance."
    )
    LOOKS = (("OUTPUT", NAMED_DETECTIONS),)

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, "The raster in which the detections were found.")
        self.add(
            features("DETECTIONS", "Detections"),
            "Points or polygons, in any CRS, from Bagsight or from anywhere else.",
        )
        self.add(library(), f"The spectra to choose from. {LIBRARY_HELP}")
        add_scale(self)
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", "Named detections"),
            "The detections with more fields. 'material': the spectrum that fits best, or "
            "'unknown'. 'fill': the share of its fullest pixel. 'runner_up': the next best.",
        )

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import identify_detections

        sink = claim(inputs, outputs, "OUTPUT", copy_of="DETECTIONS")
        names = identify_detections(
            inputs.cube,
            inputs.features("DETECTIONS"),
            inputs["LIBRARY"],
            exclude_bands=inputs["EXCLUDE_BANDS"],
            scale=inputs["SCALE"],
        )
        if sink:
            sink.write_joined("DETECTIONS", names)
