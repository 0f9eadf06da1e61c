"""A sensor's product, made into a raster that any program opens."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

import rasterio

from .. import log
from ..data.sources import RasterSource
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.output import Outputs, PathLike
from ..io.products.export import write_product
from ..io.products.product_cube import ProductCube, open_product
from ..progress import Progress, job


def require_product(path: PathLike, mask_clouds: bool = True) -> ProductCube:
    """Open a sensor's product, and refuse any other file."""
    cube = open_product(replace(RasterSource.of(path), masks_clouds=mask_clouds))
    if cube:
        return cube
    raise BagsightError(
        f"'{path}' is no product that Bagsight knows, or is not there. Give the metadata file, the "
        "archive or a band's file of Landsat, Sentinel-2, EMIT, EnMAP, NEON, PRISMA, DESIS, "
        "AVIRIS, PlanetScope or Tanager. A plain raster needs no opening: give it to any tool."
    )


@job
def import_product(
    product: PathLike,
    output: PathLike,
    *,
    mask_clouds: bool = True,
    progress: Progress | None = None,
) -> None:
    """Write a sensor's product as one raster of reflectance from 0 to 1, with wavelengths.

    Every job takes a product as it is, so this is for looking at one, or for other programs.

    Args:
        product: Its metadata file, container, archive or folder, or the file of one band.
        output: A `.vrt`, which copies no band unless its address is signed, or a `.tif`. HDF and
            netCDF products need a `.tif`.
        mask_clouds: Whether what the product flags as cloud or its shadow becomes nodata.
    """
    with Outputs() as outputs:
        convert_product(product, mask_clouds, outputs, outputs.claim(output))


def convert_product(product: PathLike, mask_clouds: bool, outputs: Outputs, draft: Draft) -> None:
    """Write a product to a file that a run has claimed, and log what was assumed in reading it."""
    with rasterio.Env(), closing(require_product(product, mask_clouds)) as cube:
        outputs.protect(cube.files)
        for note in cube.notes:
            log.assume(note)
        write_product(cube, outputs, draft)
