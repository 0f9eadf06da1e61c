"""Tanager's ortho products, as Planet's Tanager Product Specifications lay them out."""

from __future__ import annotations

import re

import numpy as np
from rasterio.crs import CRS
from rasterio.transform import from_bounds

from ..hdf import Hdf
from ..raster.grid import Grid
from .arrays import Arrays
from .containers import hdf_reader
from .delivery import Delivery
from .product import RADIANCE, Clouds, Product, refusal, spectrum_of

GRID = "/HDFEOS/GRIDS/HYP"
FIELDS = f"{GRID}/Data Fields"
WANTED = "the scene's ortho_sr_hdf5 file from Planet"


@hdf_reader
def _read(file: Hdf, path: str, _: Delivery) -> Product | None:
    if file.has("/HDFEOS/SWATHS/HYP"):
        raise refusal(path, "a basic Tanager product, which is not on a map", WANTED)
    kinds = [one for one in ("surface_reflectance", "toa_radiance") if file.has(f"{FIELDS}/{one}")]
    if not kinds:
        return None
    data = f"{FIELDS}/{kinds[0]}"
    layout = file.texts("/HDFEOS INFORMATION/StructMetadata.0")[0]
    _count, height, width = file.shape(data)
    (left, top), (right, bottom) = (
        map(float, re.findall(rf"{key}=\(([^,]+),([^)]+)\)", layout)[0])
        for key in ("UpperLeftPointMtrs", "LowerRightMtrs")
    )
    crs = CRS.from_epsg(int(file.figures(GRID, "epsg_code")[0]))
    grid = Grid(width, height, from_bounds(left, bottom, right, top, width, height), crs)
    channels = spectrum_of(
        file.figures(data, "wavelengths"),
        file.figures(data, "fwhm", np.nan),
        file.figures(data, "good_wavelengths", 1),
    )
    masks = (f"{FIELDS}/{name}" for name in ("beta_cloud_mask", "beta_cirrus_mask"))
    clouds = [Clouds(Arrays(path, [mask], "yx", grid)) for mask in masks if file.has(mask)]
    title = f"Tanager {kinds[0].replace('_', ' ')}"
    doubts = [f"The scene {RADIANCE} {WANTED}."] if "radiance" in title else []
    return Product(title, channels, clouds, [], Arrays(path, [data], "byx", grid), doubts=doubts)
