"""The algorithm `bagsight:unmix`."""

from qgis.core import QgsProcessingParameterBoolean, QgsProcessingParameterRasterDestination

from ..core.data.options import BRIGHTNESSES
from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.inputs import Inputs
from .common.parameters import (
    LIBRARY_HELP,
    OTHER_RASTER_HELP,
    add_scale,
    add_spectra,
    add_spectral_raster,
    choice,
    model_or_library,
)
from .common.styles import ABUNDANCES

BRIGHTNESS_NAMES = {"auto": "Automatic", "fixed": "An exact mixture", "free": "Shade allowed"}


class AbundanceMaps(Algorithm):
    """Unmixes a raster into the shares of a model's or a library's endmembers."""

    NAME = "unmix"
    TITLE = "Abundance maps"
    GROUP = STEPS
    HELP = (
        "Unmixes every pixel into its shares of a few materials, the endmembers. The shares are "
        "never negative. They sum to one, less the share of any ground that a library lacks.\n"
        "The endmembers are a model's target and background, or the spectra of a "
        "library. Each gets a band with its name. The last band is the residual: where it is "
        "high, the pixel holds something else.\n"
        "A spectrum learned from mixed pixels is a mixture too, so its shares overstate the pure "
        "material's. To find a faint target, 'Target detection map' does better."
    )
    LOOKS = (("OUTPUT", ABUNDANCES),)

    def initAlgorithm(self, configuration: object = None) -> None:
        add_spectral_raster(self, f"The raster to unmix. {OTHER_RASTER_HELP}")
        self.add(
            model_or_library(self),
            f"A learned signature's model file, or a library. {LIBRARY_HELP}",
        )
        add_spectra(self, "MODEL")
        self.add_advanced(
            QgsProcessingParameterBoolean("OTHER_BAND", "Add a band for other ground", False),
            "The share of ground that the library lacks, as a band 'other' before the residual.",
        )
        self.add_advanced(
            choice("BRIGHTNESS", "Brightness", BRIGHTNESSES, "auto", BRIGHTNESS_NAMES),
            "'fixed': a pixel is exactly a mixture, as in fully constrained least squares. 'free': "
            "it may also be brighter or darker, as in shade. 'auto': fixed, unless the spectra "
            "are not on the raster's scale.",
        )
        add_scale(self)
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Abundance maps"),
            "A float32 GeoTIFF with a named band for each endmember, and then the residual's root "
            "mean square in the raster's units.",
        )

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import abundance_maps

        abundance_maps(
            inputs.cube,
            inputs["MODEL"],
            inputs.destinations["OUTPUT"],
            spectra=inputs["SPECTRA"],
            brightness=inputs["BRIGHTNESS"],
            other_band=inputs["OTHER_BAND"],
            exclude_bands=inputs["EXCLUDE_BANDS"],
            scale=inputs["SCALE"],
            outputs=outputs,
        )
