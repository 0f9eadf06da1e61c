"""The parameters shared by every algorithm that lays a model or a library on a raster."""

from typing import TypedDict

from qgis.core import QgsProcessingParameterFile

from .base import Algorithm
from .inputs import Inputs
from .parameters import number

LIBRARY_HELP = (
    "A library may be a CSV or text table, an ENVI library or ASCII plot, an ECOSTRESS, ASD or "
    "USGS text file, or an EnMAP-Box GeoPackage or GeoJSON."
)
OTHER_RASTER_HELP = (
    "It may have other bands and units than the model: they are matched by wavelength, resampled "
    "and rescaled."
)


class Matching(TypedDict):
    exclude_bands: str
    scale: float | None


def model_or_library() -> QgsProcessingParameterFile:
    kinds = "Models and libraries (*.json *.csv *.txt *.sli *.lib *.hdr *.gpkg *.geojson)"
    return QgsProcessingParameterFile(
        "MODEL", "Model or spectral library", fileFilter=f"{kinds};;All files (*)"
    )


def add_scale(algorithm: Algorithm) -> None:
    algorithm.add(
        number("SCALE", "Scale of the raster", None),
        "What the raster's values must be multiplied by to be in the units of the model or "
        "library, such as 0.0001. If not set, it is judged from the values, and the log says how.",
        advanced=True,
    )


def read_matching(inputs: Inputs) -> Matching:
    return {"exclude_bands": inputs.text("EXCLUDE_BANDS"), "scale": inputs.optional_number("SCALE")}
