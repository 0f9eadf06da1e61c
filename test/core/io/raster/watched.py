"""A file that notes what is read of it."""

import threading

from bagsight.core.data.sources import RasterSource
from bagsight.core.io.raster.gdal_cube import GdalCube


class WatchedFile(GdalCube):
    def __init__(self, raster):
        super().__init__(RasterSource.of(raster))
        self.windows, self.threads = [], set()

    def read_numbers(self, window, bands):
        self.windows.append(window)
        self.threads.add(threading.current_thread().name)
        return super().read_numbers(window, bands)

    @property
    def pixels_read(self):
        return sum(window.width * window.height for window in self.windows)
