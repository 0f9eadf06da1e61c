"""Cubes whose bands are not where GDAL looks for them, so that it shows their side.

GDAL takes the first axis of an HDF or netCDF array for the bands, unless names say otherwise.
"""

import re

import numpy as np
from rasterio.io import DatasetReader

from ..data.arrays import LARGEST_MEASUREMENT
from ..errors import BagsightError

CONVERT = (
    "Convert it to a GeoTIFF or ENVI file first: EnMAP-Box imports EMIT and PRISMA products, and "
    "gdalmdimtranslate can transpose any array."
)
PROBES = 16, 48, 48
_PRODUCTS = re.compile(r"/PRS_L\w+/.*_Cube\"?$|/Reflectance/Reflectance_Data\"?$", re.IGNORECASE)
_GROUND_AXES = re.compile(
    r"[xy]|lat(itude)?|lon(gitude)?|(down|cross|along|across)_?track|northing|easting|"
    r"(number_of_)?(rows?|col(umn)?s?|lines?|samples?)|ortho_[xy]",
    re.IGNORECASE,
)


def is_known_to_lie_sideways(name: str) -> bool:
    """Whether a subdataset is the cube of a PRISMA or NEON product."""
    return bool(_PRODUCTS.search(name))


def check_axes(dataset: DatasetReader, has_wavelengths: bool) -> None:
    if not dataset.driver.startswith(("HDF", "netCDF")):
        return
    axis = dataset.tags().get("NETCDF_DIM_EXTRA", "").strip("{}")
    if (
        is_known_to_lie_sideways(dataset.name)
        or _GROUND_AXES.fullmatch(axis)
        or (not has_wavelengths and dataset.transform.is_identity and _looks_sideways(dataset))
    ):
        raise BagsightError(
            f"'{dataset.name}' has its bands on the wrong axis: it reads as {dataset.count} bands "
            f"of {dataset.height} x {dataset.width} pixels, which is the cube's side. {CONVERT}"
        )


def _looks_sideways(dataset: DatasetReader) -> bool:
    """Pixels share much of a spectrum, so the mean varies more along it than over the ground."""
    count, *shape = np.minimum(PROBES, (dataset.count, *dataset.shape)).tolist()
    numbers = np.linspace(1, dataset.count, count).round().astype(int).tolist()
    probes = dataset.read(numbers, out_shape=(count, *shape), out_dtype=float, masked=True)
    probes = np.ma.masked_outside(np.ma.masked_invalid(probes), -9998, LARGEST_MEASUREMENT)
    if dataset.count < PROBES[0] or not probes.count():
        return False
    by_band, by_row, by_column = (probes.mean(axis=a).var() for a in ((1, 2), (0, 2), (0, 1)))
    return bool(max(by_row, by_column) > max(5 * by_band, 0.2 * probes.var()))
