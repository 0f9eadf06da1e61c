"""The input that the two tools for samples share."""

from qgis.core import QgsProcessingParameterRasterLayer

from .base import Algorithm
from .parameters import add_exclusions, integer


def add_checked_map(algorithm: Algorithm, help: str) -> None:
    """Declare a class map or a map of scores as the raster, and the band to read."""
    algorithm.add(QgsProcessingParameterRasterLayer("INPUT", "Map"), help)
    add_exclusions(algorithm)
    algorithm.add_advanced(
        integer("BAND", "Band", 1, low=1),
        "The band that holds the classes or the scores, such as one class's in a map of several.",
    )
