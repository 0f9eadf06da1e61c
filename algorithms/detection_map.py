"""The algorithm `bagsight:detectionmap`."""

from qgis.core import (
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterString,
)

from ..core.data.options import BACKGROUNDS
from ..core.io.output import Outputs
from ..core.solvers.scoring import choices
from .common.base import STEPS, Algorithm
from .common.inputs import Inputs
from .common.parameters import (
    LIBRARY_HELP,
    OTHER_RASTER_HELP,
    add_mask,
    add_scale,
    add_spectral_raster,
    choice,
    explain,
    model_or_library,
    with_drop_down,
)
from .common.scheduler import add_scheduler, requested_client
from .common.styles import SCORES

DETECTOR_NAMES = {
    "model": "The model's own detector",
    "ace": "Adaptive cosine estimator",
    "smf": "Spectral matched filter",
    "cem": "Constrained energy minimisation",
    "sam": "Spectral angle",
    "abundance": "The target's share of the pixel",
    "local-ace": "Adaptive cosine, against the neighbours",
    "local-smf": "Matched filter, against the neighbours",
    "blend": "The automatic method's blend",
}
BACKGROUND_NAMES = {
    "auto": "Automatic",
    "model": "Those that were learned",
    "scene": "This raster's own",
}


class DetectionMap(Algorithm):
    """Scores every pixel of a raster against a model or a library spectrum."""

    NAME = "detectionmap"
    TITLE = "Target detection map"
    GROUP = STEPS
    HELP = (
        "Scores every pixel of a raster by how like the target it is. Higher always means more "
        "like the target.\n"
        "The target is a model from 'Learn target signature from MI bags', or a spectrum in a "
        "library. The raster may be from another flight or sensor. It is read block by block, so "
        "it can be larger than memory."
    )
    LOOKS = (("OUTPUT", SCORES),)

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, f"The raster to search. {OTHER_RASTER_HELP}")
        self.add(
            model_or_library(self),
            f"A model from 'Learn target signature from MI bags', or a library. {LIBRARY_HELP}",
        )
        self.add(
            with_drop_down(
                QgsProcessingParameterString("SPECTRUM", "Spectrum in the library", optional=True),
                "MODEL",
            ),
            "Its name, a part of that which no other has, or its number, such as #3. Not needed "
            "if the library has only one, or one called 'target'.",
        )
        detectors = {"model": "the one that suits the model's method, and ace for a library"}
        detectors |= choices()
        self.add(
            choice("DETECTOR", "Detector", detectors, "model", DETECTOR_NAMES), explain(detectors)
        )
        self.add(
            choice("BACKGROUND", "Background statistics", BACKGROUNDS, "auto", BACKGROUND_NAMES),
            "What ACE, SMF, CEM and a blend suppress. 'auto': the model's, once any change of "
            "light is undone, unless this scene is still unlike the one learned on. 'model': the "
            "background that the model was learned from. 'scene': this raster's own pixels. A "
            "library has none, so 'auto' takes the scene's, less what is plainly target.",
        )
        add_mask(self, "They stay out of the scene's background statistics too.")
        add_scale(self)
        add_scheduler(self)
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Detection map"),
            "A float32 GeoTIFF on the raster's own grid, with NaN for nodata.",
        )

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import detection_map

        client = requested_client(inputs)
        detection_map(
            inputs.cube,
            inputs["MODEL"],
            inputs.destinations["OUTPUT"],
            spectrum=inputs["SPECTRUM"],
            detector=inputs["DETECTOR"],
            background=inputs["BACKGROUND"],
            mask=inputs.optional_features("MASK"),
            client=client,
            exclude_bands=inputs["EXCLUDE_BANDS"],
            scale=inputs["SCALE"],
            outputs=outputs,
        )
