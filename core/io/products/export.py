"""A product written as a plain raster that any program opens: a VRT, or else a GeoTIFF."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rasterio

from ...errors import BagsightError
from ...progress import Progress
from ..maps.geotiff import NAME_TAG, Checksum, has_derived_name, read_checksum
from ..output import Outputs, PathLike
from ..raster.masked import tiles
from ..raster.opening import ignoring_missing_georeference
from ..raster.scene import Scene
from .product_cube import ProductCube
from .vrt import band_tags, virtual_raster

TILED = {
    "driver": "GTiff",
    "tiled": True,
    "compress": "deflate",
    "zlevel": 1,
    "bigtiff": "if_safer",
}
SIDE = 128


def can_be_virtual(cube: ProductCube) -> bool:
    """Whether a VRT can show a `cube`. An HDF array would be too slow, or need a lookup table."""
    return cube.product.arrays is None


def write_product(cube: ProductCube, outputs: Outputs, path: PathLike, progress: Progress) -> None:
    """Write a `cube` among the `outputs` to `path`, whose suffix chooses the format."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".tif", ".tiff") and not (suffix == ".vrt" and can_be_virtual(cube)):
        kinds = ".vrt or .tif" if can_be_virtual(cube) else ".tif, since a VRT cannot show it"
        raise BagsightError(f"Write {cube.product.title} to a file that ends in {kinds}.")
    if suffix == ".vrt":
        _write_virtual(cube, outputs, path, progress)
    else:
        outputs.claim(path).write(partial(_write_copy, cube, progress), read_checksum)


def _profile(cube: ProductCube) -> dict[str, object]:
    grid = cube.grid
    place = {"transform": grid.georeference, "crs": grid.crs}
    return {"width": grid.width, "height": grid.height, **place, **TILED}


def _write_virtual(cube: ProductCube, outputs: Outputs, path: PathLike, progress: Progress) -> None:
    """A VRT cannot test bits, so the clouds go into a small file beside it."""
    draft = outputs.claim(path)
    clouds, is_cloudy = draft.final.with_suffix(".clouds.tif"), False
    if cube.has_clouds:
        mask = outputs.claim(clouds, has_derived_name)
        is_cloudy = mask.write(partial(_write_clouds, cube, progress), read_checksum).total > 0
    if not is_cloudy:
        outputs.omit(clouds, has_derived_name)
    every = replace(cube.bands, numbers=np.arange(cube.bands.total) + 1)
    pairs = zip(cube.product.channels, cube.encoding(every).nodata.tolist())
    channels = [replace(one, nodata=nodata) for one, nodata in pairs]
    folder = os.path.dirname(os.path.abspath(path))
    draft.write_text(virtual_raster(channels, cube.grid, clouds.name if is_cloudy else "", folder))


def _write_clouds(cube: ProductCube, progress: Progress, file: Path) -> Checksum:
    windows, checksum = [*tiles(cube.grid)], Checksum()
    with rasterio.open(file, "w", count=1, dtype="uint8", **_profile(cube)) as mask:
        mask.update_tags(**{NAME_TAG: file.name})
        for window, step in zip(windows, progress.split(len(windows))):
            step.report(0)
            flags = cube.clouds(window).reshape(1, window.height, -1).astype(np.uint8)
            checksum.add(flags)
            mask.write(flags, window=window)
    return checksum


def _write_copy(cube: ProductCube, progress: Progress, file: Path) -> Checksum:
    """Only the good bands are copied, as reflectance, in the order of their wavelengths."""
    bands = cube.bands
    order = np.argsort(bands.numbers if bands.wavelengths is None else bands.wavelengths)
    scene = Scene(cube, bands).select(order)
    shape = {"count": len(bands), "blockxsize": SIDE, "blockysize": SIDE, "interleave": "band"}
    with ignoring_missing_georeference():
        copy = rasterio.open(file, "w", dtype="float32", nodata=np.nan, **shape, **_profile(cube))
    checksum = Checksum()
    with copy:
        for band, number in enumerate(scene.bands.numbers, 1):
            copy.set_band_description(band, cube.product.channels[number - 1].name)
            copy.update_tags(band, **band_tags(cube.product.channels[number - 1]))
        blocks = replace(cube.layout, rows=SIDE, columns=SIDE)
        windows = blocks.windows(
            cube.grid.window, cube.grid.width, max(2**22 // len(bands), SIDE**2)
        )
        for window, step in zip(windows, progress.split(len(windows))):
            step.report(0)
            values = np.moveaxis(scene.read(window), -1, 0).astype(np.float32)
            checksum.add(values)
            copy.write(values, window=window)
    return checksum
