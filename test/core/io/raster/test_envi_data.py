"""The project's own reading of ENVI's bytes, against the array that was written."""

import gzip

import numpy as np
import pytest
import rasterio
from bagsight.core.io.raster import envi_data
from bagsight.core.io.raster.scene import open_scene
from bagsight.test.rasters import write_envi
from rasterio.windows import Window

CUBE = np.random.default_rng(0).integers(1, 30_000, (13, 17, 6))


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize(("kind", "order", "offset"), [("i2", 0, 0), ("u2", 1, 7), ("f4", 1, 128)])
@pytest.mark.parametrize("beside", [0, 20_000])  # so many more columns leave tall windows to GDAL
def test_any_window_and_bands(tmp_path, interleave, kind, order, offset, beside):
    values = np.pad(CUBE.astype(kind), [(0, 0), (0, beside), (0, 0)])
    path = write_envi(tmp_path / "a.img", values, interleave, order, offset=offset)
    with rasterio.open(path) as dataset:
        read = envi_data.EnviData.of(dataset).read(Window(0, 0, 17, 13), np.arange(1, 7))
    assert (read is None) == (beside > 0 and interleave != "bip")
    rng = np.random.default_rng(1)
    with open_scene(path, holds_spectra=False) as scene:
        for _ in range(25):
            rows, columns = (np.sort(rng.choice(size + 1, 2, False)).tolist() for size in (13, 17))
            window, bands = Window.from_slices(rows, columns), rng.permutation(6)[rng.integers(6) :]
            expected = CUBE[window.toslices()][..., bands]
            np.testing.assert_array_equal(scene.select(bands).read_image(window), expected)


def test_a_compressed_file_is_left_to_gdal(tmp_path):
    path = write_envi(tmp_path / "a.img", CUBE.astype("i2"), file_compression=1)
    path.write_bytes(gzip.compress(path.read_bytes(), 0))  # as long as the plain one
    with open_scene(path) as scene:
        np.testing.assert_array_equal(scene.read_image(scene.grid.window), CUBE)
