"""The parameters shared by every algorithm that learns from bags."""

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..core.data.options import LearnOptions
from ..core.data.sources import Labels
from .base import Algorithm
from .inputs import Inputs
from .parameters import integer, number

DIAGNOSIS_HELP = (
    "The bags, with fields by which to check the labels. 'role': positive or negative. 'score': "
    "under the model. 'held_out': under a model learned without that bag. 'chance': how often "
    "background scores as high as that. 'peak_x', 'peak_y': its most target-like pixel, in the "
    "raster's CRS. 'flag': 'ok', 'looks empty' or 'holds target'."
)


def add_bag_parameters(algorithm: Algorithm) -> None:
    any_geometry = [Qgis.ProcessingSourceType.VectorAnyGeometry]
    algorithm.add(
        QgsProcessingParameterRasterLayer("INPUT", "Spectral raster"),
        "A hyperspectral or multispectral raster, in any units. Nodata pixels and dead bands are "
        "left out.",
    )
    algorithm.add(
        QgsProcessingParameterFeatureSource(
            "BAGS", "Bags (polygons, lines or points)", any_geometry
        ),
        "Rough labels, in any CRS. Each feature is one bag of pixels. A positive bag holds the "
        "target somewhere, perhaps in less than a pixel; a negative bag holds none.",
    )
    algorithm.add(
        QgsProcessingParameterField(
            "LABEL_FIELD", "Label field", parentLayerParameterName="BAGS", optional=True
        ),
        "The field that says which bags are positive: 1/0, 1/-1, true/false, yes/no, "
        "positive/negative or target/background. Without it, every feature is positive.",
    )
    algorithm.add(
        QgsProcessingParameterString("POSITIVE_VALUE", "Positive value", optional=True),
        "For a label field of class names: features with this value are positive, and the others "
        "negative. Letter case does not matter.",
    )
    algorithm.add(
        QgsProcessingParameterFeatureSource(
            "NEGATIVE_BAGS", "Negative bags", any_geometry, optional=True
        ),
        "A second layer, of places without the target. With no negatives, or under ten negative "
        "pixels a band, the rest of the scene serves, less a guard ring round the positive bags.",
    )
    algorithm.add(
        number("POSITION_ERROR", "Position error (metres)", 0.0),
        "How far the target may be from a positive feature, such as the error of a GPS point. "
        "Positive features grow by this many metres, also on a raster in degrees or feet.",
    )
    algorithm.add(
        QgsProcessingParameterString("EXCLUDE_BANDS", "Bands to exclude", optional=True),
        "Band numbers or wavelength ranges to leave out, such as: 1-4, 1340-1450 nm",
    )
    algorithm.add(
        integer("SEED", "Random seed", LearnOptions.seed, low=0),
        "Seeds the sampling of large bags, and the learner's random choices. The same inputs and "
        "seed give the same model.",
        advanced=True,
    )


def read_labels(inputs: Inputs) -> Labels:
    field = inputs.text("LABEL_FIELD")
    return Labels(
        inputs.features("BAGS", field),
        label_field=field or None,
        positive_value=inputs.text("POSITIVE_VALUE").strip() or None,
        negatives=inputs.optional_features("NEGATIVE_BAGS"),
        position_error=inputs.number("POSITION_ERROR"),
    )
