from dataclasses import replace

import numpy as np
import pytest
import rasterio
from bagsight.core.data.sources import RasterSource
from bagsight.core.errors import BagsightError
from bagsight.core.io.raster.band_choice import live_bands
from bagsight.core.io.raster.encoding import is_complete
from bagsight.core.io.raster.scene import open_scene
from bagsight.test.rasters import read
from bagsight.test.scenes import write_raster
from rasterio.enums import ColorInterp
from rasterio.windows import Window


@pytest.fixture
def cube():
    return np.random.default_rng(0).integers(1, 250, (6, 7, 5)).astype(np.float32)


def gaps(source):
    return np.argwhere(~is_complete(read(source))).tolist()


def test_nodata_nan_infinity_and_zero_borders_are_gaps(tmp_path, cube):
    cube[0, 1, 2], cube[1, 1, 0], cube[2, 1, 4], cube[3, 1] = -9999.9, np.nan, np.inf, 0
    cube[4, 1, 1], cube[5, 1, 1] = -3, 0  # real values
    assert gaps(write_raster(tmp_path / "a.tif", cube, nodata=-9999.9)) == [
        [r, 1] for r in range(4)
    ]


@pytest.mark.parametrize("fill", [-9999, -32768, 65535, np.finfo("f4").min, np.finfo("f8").min])
def test_an_undeclared_fill_is_a_gap(tmp_path, cube, fill):
    cube = cube.astype(float)
    cube[0, 0], cube[1, 1], cube[2, 2] = fill, 255, -3  # the last two are grey, and real
    assert gaps(write_raster(tmp_path / "a.tif", cube)) == [[0, 0]]


@pytest.mark.parametrize("fill", [0, -9999])
def test_fill_beside_a_dead_band_stays_out_of_the_survey(tmp_path, cube, log, fill):
    cube[0], cube[..., 4] = fill, -0.01
    with open_scene(write_raster(tmp_path / "a.tif", cube)) as scene:
        assert live_bands(scene)[1].pixels == pytest.approx(cube[1:, :, :4].reshape(-1, 4))


def test_a_fourth_band_that_gdal_calls_alpha_is_data(tmp_path, cube):
    cube[0, 0, 3] = 0
    source = write_raster(tmp_path / "a.tif", cube[..., :4].astype(np.uint8))
    with rasterio.open(source.path) as file:
        assert file.colorinterp[3] == ColorInterp.alpha
    assert read(source) == pytest.approx(cube[..., :4])


def test_nodata_is_tested_before_scaling(tmp_path, cube):
    cube[0, 0, 0], cube[1, 1, 1] = 300, 598
    source = write_raster(tmp_path / "a.tif", cube.astype(np.int16), nodata=300)
    with rasterio.open(source.path, "r+") as file:
        file.scales, file.offsets = [0.5] * 5, [1] * 5
    assert gaps(source) == [[0, 0]]
    assert read(source)[1:] == pytest.approx(cube[1:] / 2 + 1)
    assert gaps(replace(source, nodata={2: [(300, 300)]})) == [[0, 0], [1, 1]]


def test_mask_and_alpha_bands(tmp_path, cube, log):
    visible = np.full((6, 7), 255, np.uint8)
    visible[2, 3] = 0
    masked = write_raster(tmp_path / "mask.tif", cube)
    with rasterio.open(masked.path, "r+") as file:
        file.write_mask(visible)
    alpha = write_raster(tmp_path / "alpha.tif", np.dstack([cube, visible]).astype(np.uint8))
    with rasterio.open(alpha.path, "r+") as file:
        file.colorinterp = [*file.colorinterp[:5], ColorInterp.alpha]
    assert gaps(masked) == gaps(alpha) == [[2, 3]]
    assert read(alpha, log).shape == cube.shape
    assert log.said("transparency: 6")


def test_dead_bands_go_before_pixels_are_masked(tmp_path, cube, log):
    dead = np.broadcast_to(np.float32([-1, np.nan, -0.01]), (6, 7, 3))
    source = write_raster(tmp_path / "a.tif", np.dstack([cube, dead, cube[..., :1]]), nodata=-1)
    with rasterio.open(source.path, "r+") as file:
        file.update_tags(9, bbl="0.0")
    assert read(source, log) == pytest.approx(cube)
    assert log.said("mostly nodata: 6-7")
    assert log.said("constant: 8")
    assert log.said("marked bad in the file: 9")


def test_a_small_island_of_data_is_found(tmp_path, cube):
    sea = np.zeros((300, 300, 5), np.float32)
    sea[200:206, 50:57] = cube
    assert is_complete(read(write_raster(tmp_path / "a.tif", sea))).sum() == 42


def test_envi_header(tmp_path, cube):
    source = write_raster(tmp_path / "a.img", cube, driver="ENVI")
    with open(tmp_path / "a.hdr", "a") as header:
        header.write("wavelength = {0.4, 0.5, 0.6, 0.7, 0.8}\nwavelength units = Unknown\n")
        header.write("bbl = {1, 1.0, 0, 1, 1}\nreflectance scale factor = 100\n")
    (tmp_path / "a.img.aux.xml").unlink(missing_ok=True)
    assert read(source) == pytest.approx(cube[..., [0, 1, 3, 4]] / 100)
    with open_scene(source) as scene:
        assert scene.bands.wavelengths == pytest.approx([400, 500, 700, 800])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cube: cube[..., :1], "at least two bands"),
        (np.ones_like, "at least two bands"),
        (lambda cube: cube * np.nan, "nothing but nodata"),
        (lambda cube: cube * 1j, "complex"),
    ],
)
def test_rasters_without_spectra_are_refused(tmp_path, cube, change, message):
    with pytest.raises(BagsightError, match=message):
        read(write_raster(tmp_path / "a.tif", change(cube)))


def test_missing_and_truncated_files_are_refused(tmp_path, planted):
    with pytest.raises(BagsightError, match="Cannot open"):
        read(RasterSource(str(tmp_path / "none.tif")))
    source = write_raster(tmp_path / "cut.tif", planted.cube)
    with open(source.path, "r+b") as file:
        file.truncate(100_000)
    with pytest.raises(BagsightError, match="cut short"):
        read(source)


def test_a_window_may_reach_beyond_the_raster(tmp_path, cube):
    with open_scene(write_raster(tmp_path / "a.tif", cube)) as scene:
        image = scene.read_image(Window(-1, -2, 10, 5))
    right = np.pad(cube[:3], [(2, 0), (1, 2), (0, 0)], constant_values=np.nan)
    np.testing.assert_array_equal(image, right)
