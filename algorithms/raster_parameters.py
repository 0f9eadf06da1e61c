"""The parameters shared by every algorithm that reads a spectral raster."""

from qgis.core import QgsProcessingParameterRasterLayer, QgsProcessingParameterString

from .base import Algorithm


def add_spectral_raster(algorithm: Algorithm, help: str) -> None:
    algorithm.add(QgsProcessingParameterRasterLayer("INPUT", "Spectral raster"), help)
    algorithm.add(
        QgsProcessingParameterString("WAVELENGTHS", "Wavelengths", optional=True),
        "The centre of every band, in place of what the raster says: numbers in nanometres or "
        "micrometres, such as 450, 550, 650, or the path of a text file or ENVI header that "
        "lists them.",
        advanced=True,
    )
    algorithm.add(
        QgsProcessingParameterString("BAND_WIDTHS", "Band widths", optional=True),
        "The full width at half maximum of every band, or one number for all. Spectra from a "
        "library or another sensor are averaged over these widths.",
        advanced=True,
    )
    algorithm.add(
        QgsProcessingParameterString("EXCLUDE_BANDS", "Bands to exclude", optional=True),
        "Band numbers or wavelength ranges to leave out, such as: 1-4, 1340-1450 nm",
        advanced=True,
    )
