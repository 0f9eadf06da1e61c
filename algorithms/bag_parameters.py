"""The parameters shared by every algorithm that learns from bags."""

from qgis.core import QgsProcessingParameterField, QgsProcessingParameterString

from ..core.data.options import LearnOptions
from ..core.data.sources import USUAL_GPS_ERROR, Labels
from ..core.solvers.learners import LEARNERS
from .base import Algorithm
from .inputs import Inputs
from .parameters import choice, explain, features, integer, number
from .raster_parameters import add_spectral_raster

DIAGNOSIS_HELP = (
    "The bags, with fields by which to check the labels. 'role': positive or negative. 'score': "
    "under the model. 'held_out': under a model learned without that bag. 'chance': how often "
    "background scores as high as that. 'peak_x', 'peak_y': its most target-like pixel, in the "
    "raster's CRS. 'flag': 'ok', 'looks empty' or 'holds target'."
)
REPORT_HELP = (
    "One HTML file to hand on: what was learned, a check of the labels, what was assumed, and the "
    "command that repeats the run."
)


def add_bag_parameters(algorithm: Algorithm, position_error: float | None = 0.0) -> None:
    add_spectral_raster(
        algorithm,
        "A hyperspectral or multispectral raster, in any units. Nodata pixels and dead bands are "
        "left out.",
    )
    algorithm.add(
        features("BAGS", "Bags (polygons, lines or points)"),
        "Rough labels, in any CRS. Each feature is one bag of pixels. A positive bag holds the "
        "target somewhere, perhaps in less than a pixel; a negative bag holds none.",
    )
    add_label_field(algorithm, "BAGS")
    unset = f" If not set, {USUAL_GPS_ERROR:g} for points, and 0 for lines and polygons."
    algorithm.add(
        number("POSITION_ERROR", "Position error (metres)", position_error),
        "How far the target may be from a positive feature, such as the error of a GPS point. "
        "Positive features grow by this many metres, also on a raster in degrees or feet."
        + unset
        * (position_error is None),
    )
    algorithm.add(
        features("NEGATIVE_BAGS", "Negative bags", optional=True),
        "A second layer, of places without the target. With no negatives, or under ten negative "
        "pixels a band, the rest of the scene serves, less a guard ring round the positive bags.",
    )
    algorithm.add(
        features("REVIEWED", "Reviewed detections", optional=True),
        "Detections of an earlier run, with their 'review' field set. The confirmed ones join the "
        "positive bags. The rejected ones join the negative, and what is like them scores lower.",
    )
    algorithm.add(
        integer("SEED", "Random seed", LearnOptions.seed, low=0),
        "Seeds the sampling of large bags, and the learner's random choices. The same inputs and "
        "seed give the same model.",
        advanced=True,
    )


def add_label_field(algorithm: Algorithm, layer: str, advanced: bool = False) -> None:
    algorithm.add(
        QgsProcessingParameterField(
            "LABEL_FIELD", "Label field", parentLayerParameterName=layer, optional=True
        ),
        "The field that says which features are positive: 1/0, 1/-1, true/false, yes/no, "
        "positive/negative, target/background or confirmed/rejected. Without it, all are.",
        advanced,
    )
    algorithm.add(
        QgsProcessingParameterString("POSITIVE_VALUE", "Positive value", optional=True),
        "For a label field of class names: features with this value are positive, and the others "
        "negative. Letter case does not matter.",
        advanced,
    )


def add_method(algorithm: Algorithm, advanced: bool = False) -> None:
    algorithm.add(
        choice("METHOD", "Method", LEARNERS, LearnOptions.method),
        explain({name: learner.summary for name, learner in LEARNERS.items()}),
        advanced,
    )


def read_labels(inputs: Inputs, layer: str = "BAGS") -> Labels:
    field = inputs.text("LABEL_FIELD")
    return Labels(
        inputs.features(layer, field),
        label_field=field or None,
        positive_value=inputs.text("POSITIVE_VALUE").strip() or None,
        negatives=inputs.optional_features("NEGATIVE_BAGS"),
        position_error=inputs.optional_number("POSITION_ERROR"),
        reviewed=inputs.optional_features("REVIEWED"),
    )
