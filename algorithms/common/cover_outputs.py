"""The outputs of the algorithms that map percent cover."""

from qgis.core import QgsProcessingOutputNumber, QgsProcessingParameterRasterDestination

from .base import Algorithm
from .parameters import report_output


def add_cover_outputs(algorithm: Algorithm) -> None:
    """Declare the map, the report and the figures."""
    algorithm.add(
        QgsProcessingParameterRasterDestination("OUTPUT", "Percent cover"),
        "A float32 GeoTIFF on the raster's own grid, from 0 to 100, with NaN for nodata.",
    )
    algorithm.add(
        report_output(algorithm),
        "One HTML file with the total, the map, and a plot of predicted against observed cover.",
    )
    for name, title in (
        ("HECTARES", "The hectares that are covered"),
        ("HECTARES_LOW", "The low end of their 95% interval"),
        ("HECTARES_HIGH", "The high end of their 95% interval"),
        ("RMSE", "The error on held-out plots, in points of cover"),
    ):
        algorithm.addOutput(QgsProcessingOutputNumber(name, title))
