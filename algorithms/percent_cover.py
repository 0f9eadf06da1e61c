"""The algorithm `bagsight:percentcover`."""

from qgis.core import QgsProcessingOutputMultipleLayers, QgsProcessingParameterField

from ..core.data.sources import USUAL_GPS_ERROR
from ..core.io.output import Outputs
from .common import recent_models
from .common.base import WHOLE_JOBS, Algorithm
from .common.command import requested_report
from .common.cover_outputs import add_cover_outputs
from .common.inputs import Inputs
from .common.learning_parameters import add_error_field, add_rasters
from .common.parameters import features, integer, number, optional_model_output, return_estimate
from .common.scheduler import add_scheduler, requested_client
from .common.styles import PERCENT_COVER


class PercentCover(Algorithm):
    """Learns percent cover from field plots, maps it and gives the hectares that are covered."""

    NAME = "percentcover"
    TITLE = "Map percent cover from plots"
    GROUP = WHOLE_JOBS
    HELP = (
        "Maps how much of each pixel something covers, from field plots in which its percent cover "
        "was judged. It gives the total in hectares with a 95% interval, and its error on plots "
        "that were held out.\n"
        "Use 30 plots or more, laid at random or on a grid. Keep those with no cover. Exclude any "
        "cloud, and any ground that the survey was not about."
    )
    LOOKS = (("OUTPUT", PERCENT_COVER),)
    REPORT_TITLE = "Report on percent cover"
    MODEL_KIND = recent_models.PERCENT_COVER

    def initAlgorithm(self, configuration: object = None) -> None:
        add_rasters(self)
        self.add(
            features("BAGS", "Plots (polygons, points or lines)"),
            "Field plots, in any CRS. A plot's cover is taken to be the mean of its pixels'.",
        )
        self.add(
            QgsProcessingParameterField("COVER_FIELD", "Field of percent cover", None, "BAGS"),
            "Each plot's cover, from 0 to 100. It may be text, such as 45% or 12,5. A range such "
            "as 5-25 counts as its middle. Plots with no value are left out.",
        )
        self.add(
            number("PLOT_SIZE", "Plot size for points and lines (metres)", None),
            "How wide the plot round a point or a line is. If not set, the plot is the ground "
            "within the position error.",
        )
        self.add(
            number("POSITION_ERROR", "Position error (metres)", None),
            f"How far a plot may be from where it was recorded. If not set, {USUAL_GPS_ERROR:g} "
            "for points, and for polygons it is judged from the fit.",
        )
        add_error_field(self, advanced=True)
        self.add_advanced(
            integer("SEED", "Random seed", 0, low=0),
            "Deals the plots into folds. The error and the interval depend on it, but not the map.",
        )
        add_scheduler(self)
        add_cover_outputs(self)
        self.add(optional_model_output(), "'Apply a percent cover model' maps other rasters by it.")
        self.addOutput(QgsProcessingOutputMultipleLayers("ALL_MAPS", "The map of each raster"))

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows.percent import percent_cover

        estimate = percent_cover(
            inputs.cube,
            inputs.features("BAGS"),
            inputs["COVER_FIELD"],
            inputs.destinations["OUTPUT"],
            plot_size=inputs["PLOT_SIZE"],
            position_error=inputs["POSITION_ERROR"],
            error_field=inputs["ERROR_FIELD"] or None,
            more_rasters=inputs.more_cubes,
            exclude_bands=inputs["EXCLUDE_BANDS"],
            seed=inputs["SEED"],
            output_model=inputs.destinations.get("OUTPUT_MODEL"),
            report=requested_report(inputs),
            client=requested_client(inputs),
            outputs=outputs,
        )
        return_estimate(inputs, estimate.figures)
        inputs.figures["ALL_MAPS"] = [str(path) for path in estimate.map_files]
