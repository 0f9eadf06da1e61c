"""The parameters that end a list of detections, and that list."""

from qgis.core import Qgis, QgsProcessingParameterFeatureSink, QgsProcessingParameterNumber

from ..core.data.options import MAX_DETECTIONS, USUAL_FALSE_ALARMS, Limit
from .base import Algorithm
from .inputs import Inputs
from .parameters import integer, number

LIMITS_HELP = (
    "Give at most one limit. With none, the list has every detection that stands clear of the "
    f"background, and about {USUAL_FALSE_ALARMS} more."
)


def add_limit_parameters(algorithm: Algorithm) -> None:
    algorithm.add(
        integer("TOP_N", "Number of detections", None, low=1),
        f"List this many of the highest peaks, up to {MAX_DETECTIONS:,}. {LIMITS_HELP}",
    )
    algorithm.add(
        number("FALSE_ALARMS_PER_HA", "Or false alarms per hectare", None),
        "Go down the peaks until this many false ones a hectare are to be expected, as estimated "
        "from the map's lower peaks. Another material that is like the target adds to them.",
    )
    real = Qgis.ProcessingNumberParameterType.Double
    algorithm.add(
        QgsProcessingParameterNumber("THRESHOLD", "Or score threshold", real, optional=True),
        "List every patch of touching pixels that score this or more, on the map's own scale.",
    )


def add_detections_output(algorithm: Algorithm) -> None:
    polygons = Qgis.ProcessingSourceType.VectorPolygon
    algorithm.add(
        QgsProcessingParameterFeatureSink("OUTPUT", "Detections", polygons),
        "An outline for each, with its 'rank' and 'score'; the 'chance' that it is background; its "
        "peak as 'x' and 'y' in the raster's CRS, and as 'lon' and 'lat'; 'area_m2' and 'pixels'; "
        "'in_bag' and 'bag', if it lies in a training bag; and 'review', for you to set to "
        "confirmed or rejected.",
    )


def read_limit(inputs: Inputs) -> Limit:
    top_n = inputs.optional_number("TOP_N")
    return Limit(
        None if top_n is None else int(top_n),
        inputs.optional_number("FALSE_ALARMS_PER_HA"),
        inputs.optional_number("THRESHOLD"),
    )
