"""The algorithm `bagsight:applyemil`."""

from qgis.core import QgsProcessingParameterRasterDestination

from ..core import log
from ..core.errors import BagsightError
from ..core.io.output import Outputs
from .common import recent_models
from .common.base import EMIL_GROUP, Algorithm
from .common.inputs import Inputs
from .common.parameters import (
    OTHER_RASTER_HELP,
    add_scale,
    add_spectral_raster,
    bags_output,
    features,
    integer,
    model_input,
)
from .common.sinks import claim
from .common.styles import CLASSIFIED_BAGS, SCORES


class ApplyEmil(Algorithm):
    """Maps a raster, or classifies polygons, with an eMIL model."""

    NAME = "applyemil"
    TITLE = "Apply eMIL"
    GROUP = EMIL_GROUP
    HELP = (
        "Maps the target with a model from 'Train eMIL', or says which of some polygons hold it, "
        "or both. Higher always means more like the target.\n"
        "A polygon or window of about the size trained on holds the target if it scores above 0. "
        "Single pixels score lower, so look at a map's highest values rather than at its sign.\n"
        "The raster may be the one trained on, or another of the same kind of ground. It is "
        "read block by block, so it can be larger than memory."
    )
    LOOKS = (("OUTPUT", SCORES), ("OUTPUT_BAGS", CLASSIFIED_BAGS))
    MODEL_KIND = recent_models.EMIL

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, f"The raster to search. {OTHER_RASTER_HELP}")
        self.add(model_input(self), "A model file that 'Train eMIL' wrote.")
        self.add(
            features("BAGS", "Bags to classify", optional=True),
            "Polygons such as parcels, in any CRS. Each is judged as one bag, most surely if it is "
            "about as large as the bags trained on. They do not limit the map.",
        )
        self.add(
            integer("WINDOW", "Window of the map (pixels)", 1, low=1),
            "1 scores each pixel by itself. A larger odd number scores the square of that width "
            "round each pixel as a bag.",
        )
        add_scale(self)
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "eMIL map", optional=True),
            "A float32 GeoTIFF on the raster's own grid, with NaN for nodata.",
        )
        self.add(
            bags_output("Classified bags", by_default=True),
            "The bags with more fields. 'predicted': 1 if the bag holds the target, else 0. "
            "'score': above 0 for class 1. 'distance': how far its ellipsoid reaches past the "
            "boundary. 'bound': the most of its pixels that can lie on the other class's side, by "
            "Chebyshev. 'peak': its best pixel's score. 'pixels': how many were valid.",
        )

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import apply_emil

        # The dialog always offers a temporary layer, which with no bags is simply not made.
        if "OUTPUT_BAGS" in inputs.destinations and not inputs.is_set("BAGS"):
            raise BagsightError("There are no bags to classify. Give BAGS, or skip OUTPUT_BAGS.")
        sink = (
            claim(inputs, outputs, "OUTPUT_BAGS", copy_of="BAGS") if inputs.is_set("BAGS") else None
        )
        if inputs.is_set("BAGS") and not sink:
            log.warn("The bags are ignored, since no output is given for them.")
        table = apply_emil(
            inputs.cube,
            inputs["MODEL"],
            inputs.destinations.get("OUTPUT"),
            bags=inputs.optional_features("BAGS") if sink else None,
            window=inputs["WINDOW"],
            exclude_bands=inputs["EXCLUDE_BANDS"],
            scale=inputs["SCALE"],
            outputs=outputs,
        )
        if sink and table is not None:
            sink.write_joined("BAGS", table)
