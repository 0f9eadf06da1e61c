"""AVIRIS: the netCDF files of AVIRIS-NG and AVIRIS-3, and the classic sensor's gain files.

Its other ENVI files say all in their headers, and are read as plain rasters.
"""

from __future__ import annotations

import re

import numpy as np
from rasterio.crs import CRS
from rasterio.transform import Affine

from ..files import as_file
from ..hdf import Hdf
from ..raster.envi_header import Header, numbers
from ..raster.grid import Grid
from .arrays import Arrays
from .containers import hdf_reader
from .delivery import Delivery
from .product import RADIANCE, Product, reader, refusal, spectrum_of

PROJECTION = "/transverse_mercator"
WANTED = "the flight line's RFL_ORT file from the ORNL DAAC"
CLASSIC_NODATA = -50


@hdf_reader
def _read(file: Hdf, path: str, _: Delivery) -> Product | None:
    if file.has("/radiance/radiance"):
        raise refusal(path, "AVIRIS radiance, which is not on a map", WANTED)
    data = "/reflectance/reflectance"
    if not (file.has(data) and file.has(PROJECTION)):
        return None
    east, north = file.whole("/easting"), file.whole("/northing")  # of the pixels' centres
    steps = Affine.scale(*((axis[-1] - axis[0]) / (len(axis) - 1) for axis in (east, north)))
    transform = Affine.translation(east[0], north[0]) * steps * Affine.translation(-0.5, -0.5)
    if stated := file.attribute(PROJECTION, "GeoTransform"):  # which may also turn the grid
        transform = Affine.from_gdal(*map(float, str(stated).split()))
    wkt = file.attribute(PROJECTION, "crs_wkt") or file.attribute(PROJECTION, "spatial_ref")
    grid = Grid(len(east), len(north), transform, CRS.from_user_input(wkt))
    channels = spectrum_of(
        file.whole("/reflectance/wavelength"), file.whole("/reflectance/fwhm", np.nan)
    )
    return Product("AVIRIS reflectance", channels, arrays=Arrays(path, [data], "byx", grid))


@reader(r"(?P<id>f\d{6}t\d\dp\d\dr\d\d)rdn\w*_ort_img(\.hdr)?")
def _read_classic(delivery: Delivery, match: re.Match[str]) -> Product | None:
    """Describe a classic flight line, which stores each band times a factor from 300 to 1200."""
    name = re.escape(match[0].removesuffix(".hdr"))
    image, factors = delivery.first(name), delivery.first(rf"{match['id']}\w*[._]gain")
    header = Header.beside(as_file(image)) if image else None
    if not (image and factors and header and "wavelength" in header.fields):
        return None
    gains = [
        1 / float(line.split()[0]) for line in delivery.text(factors).splitlines() if line.strip()
    ]
    centres, widths = (numbers(header.fields.get(key, "nan")) for key in ("wavelength", "fwhm"))
    channels = spectrum_of(np.array(centres), widths, True, gains, 0, CLASSIC_NODATA, image)
    doubt = f"The flight line {RADIANCE} its reflectance from the AVIRIS data portal."
    return Product("AVIRIS Classic radiance", channels, metadata=[factors], doubts=[doubt])
