"""The algorithm `bagsight:unmix`."""

from typing import Any

from qgis.core import (
    QgsProcessingParameterFile,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from ..core.data.options import BRIGHTNESSES
from ..core.progress import Progress
from . import styles
from .base import Algorithm
from .inputs import Inputs
from .loading import Look
from .parameters import choice


class AbundanceMaps(Algorithm):
    NAME = "unmix"
    TITLE = "Abundance maps"
    HELP = (
        "Unmixes every pixel into its shares of a few materials, the endmembers. The shares are "
        "never negative, and sum to one.\n"
        "The endmembers are a model's target and background, or the columns of a CSV table of "
        "spectra. Each gets a band with its name. The last band is the residual: where it is "
        "high, the pixel holds something else.\n"
        "A spectrum learned from mixed pixels is a mixture too, so its shares overstate the pure "
        "material's. To find a faint target, 'Target detection map' does better."
    )
    LOOKS = (("OUTPUT", Look(styles.abundances, 1)),)

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add(
            QgsProcessingParameterRasterLayer("INPUT", "Spectral raster"),
            "The raster to unmix. For a model, it needs the bands and units learned on.",
        )
        kinds = "Models and spectra (*.json *.csv *.txt);;All files (*.*)"
        self.add(
            QgsProcessingParameterFile("MODEL", "Model or spectral library", fileFilter=kinds),
            "A learned signature's model file, or a table with wavelengths or band numbers in its "
            "first column and a named spectrum in each of the others.",
        )
        self.add(
            choice("BRIGHTNESS", "Brightness", BRIGHTNESSES, "auto"),
            "'fixed': a pixel is exactly a mixture, as in fully constrained least squares. 'free': "
            "it may also be brighter or darker, as in shade. 'auto': fixed, unless the spectra "
            "are not on the raster's scale.",
            advanced=True,
        )
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Abundance maps"),
            "A float32 GeoTIFF with a named band for each endmember, and then the residual's root "
            "mean square in the raster's units.",
        )

    def execute(self, inputs: Inputs, progress: Progress) -> dict[str, Any]:
        from ..core.workflows import abundance_maps

        outputs = inputs.outputs()
        abundance_maps(
            inputs.raster(),
            inputs.file("MODEL"),
            outputs["OUTPUT"],
            brightness=inputs.text("BRIGHTNESS"),
            progress=progress,
        )
        return outputs
