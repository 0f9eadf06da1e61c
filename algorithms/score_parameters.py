"""The parameters of every algorithm that reads a map of scores."""

from qgis.core import QgsProcessingParameterRasterLayer

from .base import Algorithm
from .parameters import integer


def add_score_map(algorithm: Algorithm) -> None:
    algorithm.add(
        QgsProcessingParameterRasterLayer("INPUT", "Detection map"),
        "A raster in which higher means more like the target, from Bagsight or any other tool.",
    )
    algorithm.add(
        integer("BAND", "Band", 1, low=1),
        "The band that holds the scores, such as one endmember's in the abundance maps.",
        advanced=True,
    )
