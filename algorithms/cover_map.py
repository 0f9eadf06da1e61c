"""The algorithm `bagsight:covermap`."""

from ..core.io.output import Outputs
from .common import recent_models
from .common.base import STEPS, Algorithm
from .common.command import requested_report
from .common.cover_outputs import add_cover_outputs
from .common.inputs import Inputs
from .common.parameters import (
    OTHER_RASTER_HELP,
    add_scale,
    add_spectral_raster,
    model_input,
    return_estimate,
)
from .common.scheduler import add_scheduler, requested_client
from .common.styles import PERCENT_COVER


class CoverMap(Algorithm):
    """Maps percent cover on any raster by a saved model."""

    NAME = "covermap"
    TITLE = "Apply a percent cover model"
    GROUP = STEPS
    HELP = (
        "Maps percent cover by a model from 'Map percent cover from plots', and gives the total in "
        "hectares with a 95% interval.\n"
        "No plot checks the map of another raster, so its interval is wider. The raster should "
        "show the same kind of ground in the same season, in pixels of about the same size."
    )
    LOOKS = (("OUTPUT", PERCENT_COVER),)
    REPORT_TITLE = "Report on the applied cover model"
    MODEL_KIND = recent_models.PERCENT_COVER

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, f"The raster to map. {OTHER_RASTER_HELP}")
        self.add(
            model_input(self),
            "A model from 'Map percent cover from plots'.",
        )
        add_scale(self)
        add_scheduler(self)
        add_cover_outputs(self)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows.percent import cover_map

        estimate = cover_map(
            inputs.cube,
            inputs["MODEL"],
            inputs.destinations["OUTPUT"],
            exclude_bands=inputs["EXCLUDE_BANDS"],
            scale=inputs["SCALE"],
            report=requested_report(inputs),
            client=requested_client(inputs),
            outputs=outputs,
        )
        return_estimate(inputs, estimate.figures)
