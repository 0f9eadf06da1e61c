"""PRISMA Level 2D, as ASI's Products Specification Document lays it out."""

from __future__ import annotations

from dataclasses import replace

from rasterio.crs import CRS
from rasterio.transform import Affine

from ..hdf import Hdf
from ..raster.grid import Grid
from .arrays import Arrays
from .containers import hdf_reader
from .delivery import Delivery
from .product import Channel, Product, refusal, spectrum_of

FIELDS = "/HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields"
FULL_SCALE = 65535


@hdf_reader
def _read(file: Hdf, path: str, _: Delivery) -> Product | None:
    swaths = [name for name in file.members("/HDFEOS/SWATHS") if name.startswith("PRS_L")]
    if not swaths:
        return None
    if "PRS_L2D_HCO" not in swaths:
        what = f"PRISMA Level {swaths[0].split('_')[1][1:]}, which is not on a map"
        raise refusal(path, what, "the scene as Level 2D (PRS_L2D_STD) from ASI")
    cubes = [f"{FIELDS}/{part}_Cube" for part in ("VNIR", "SWIR")]
    height, _count, width = file.shape(cubes[0])
    left, top, right, bottom = (
        file.figures("/", f"Product_{corner}corner_{axis}")[0]
        for corner in ("UL", "LR")
        for axis in ("easting", "northing")
    )
    # The corners are the centres of pixels.
    steps = Affine.scale((right - left) / (width - 1), (bottom - top) / (height - 1))
    transform = Affine.translation(left, top) * steps * Affine.translation(-0.5, -0.5)
    grid = Grid(width, height, transform, CRS.from_epsg(int(file.figures("/", "Epsg_Code")[0])))
    channels = _channels(file, "Vnir") + _channels(file, "Swir")
    channels = [replace(one, band=band) for band, one in enumerate(channels, 1)]
    return Product("PRISMA Level 2D", channels, arrays=Arrays(path, cubes, "ybx", grid))


def _channels(file: Hdf, part: str) -> list[Channel]:
    """Describe one spectrometer's bands. A band that was not taken has a wavelength of 0."""
    low, high = (file.figures("/", f"L2Scale{part}{end}") for end in ("Min", "Max"))
    centres, widths = (file.figures("/", f"List_{kind}_{part}") for kind in ("Cw", "Fwhm"))
    good = file.figures("/", f"List_Cw_{part}_Flags", 1)
    # A dark pixel may be 0 in some bands. Only one that is 0 in all of them is fill.
    return spectrum_of(centres, widths, good, (high - low) / FULL_SCALE, low, float("nan"))
