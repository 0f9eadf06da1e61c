"""A large generated raster, for timings."""

from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin

from ...core.data.sources import RasterSource

SIDE, MATERIALS = 1024, 12


def write_cube(path: Path, bands: int) -> RasterSource:
    rng = np.random.default_rng(0)
    spectra = rng.uniform(1000, 6000, (MATERIALS, bands))
    grid = {"crs": "EPSG:32633", "transform": from_origin(0, SIDE, 1, 1)}
    with rasterio.open(path, "w", "GTiff", SIDE, SIDE, bands, dtype="int16", **grid) as cube:
        for row in range(SIDE):
            pixels = rng.normal(rng.dirichlet(np.full(MATERIALS, 0.3), SIDE) @ spectra, 20)
            cube.write(pixels.T[:, None].astype(np.int16), window=((row, row + 1), (0, SIDE)))
    return RasterSource(str(path))
