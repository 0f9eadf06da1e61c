"""Views as a newcomer would write them, in a module that a Dask worker can import."""

import numpy as np
from bagsight.core.data.bands import Bands
from bagsight.core.io.raster.cube import View
from scipy.ndimage import uniform_filter1d


class Smoothed(View):
    """Each band averaged with its two neighbours."""

    def read(self, window):
        values, valid = self.cube.read(window)
        return uniform_filter1d(values, 3, axis=-1), valid


class Dates(View):
    """The bands of a later date on the same grid, after those of the first."""

    def __init__(self, first, later):
        count = len(first.bands) + len(later.bands)
        super().__init__(first, Bands(count, np.arange(count) + 1))
        self.later = later

    def read(self, window):
        values, valid = self.cube.read(window)
        later_values, later_valid = self.later.read(window)
        return np.dstack([values, later_values]), valid & later_valid
