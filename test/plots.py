"""A scene whose percent cover is known, and field plots on it."""

import numpy as np
import shapely
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, on_map, write_raster
from scipy.ndimage import gaussian_filter

SIDE, PLOT = 60, 4  # pixels, of 2 m


def meadow(seed=0):
    """Return a cube under uneven light, and each pixel's cover from 0 to 100."""
    rng = np.random.default_rng(seed)
    patches, soil, light = gaussian_filter(rng.normal(size=(3, SIDE, SIDE)), (0, 3, 3)) * 10
    cover, soil = (0.25 + 0.4 * patches).clip(0, 1)[..., None], (0.5 + soil / 3).clip(0, 1)
    ground = soil[..., None] * SPECTRA[1] + (1 - soil[..., None]) * SPECTRA[2]
    cube = (cover * SPECTRA[0] + (1 - cover) * ground) * np.exp(0.15 * light)[..., None]
    return cube + rng.normal(0, 0.003, cube.shape), 100 * cover[..., 0]


def plots_on(cover, count=30, within=SIDE):
    """Lay square plots at random, and judge the cover of each to a few points."""
    rng = np.random.default_rng(1)
    rows, columns = rng.integers(0, within - PLOT, (2, count))
    exact = np.array([cover[r : r + PLOT, c : c + PLOT].mean() for r, c in zip(rows, columns)])
    judged = (exact + rng.normal(0, np.minimum(3, exact / 4))).clip(0, 100).round(1)
    return on_map(shapely.box(columns, rows, columns + PLOT, rows + PLOT), cover=judged)


class Meadow:
    def __init__(self, folder, seed=0):
        self.cube, self.cover = meadow(seed)
        self.raster = write_raster(folder / f"meadow_{seed}.tif", self.cube, WAVELENGTHS)
        self.plots = plots_on(self.cover)
        self.hectares = self.cover.sum() / 100 * 4 / 10_000
