"""Each source of a virtual raster keeps its own scale, or the raster is refused."""

import os
import pickle
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from bagsight.core.errors import BagsightError
from bagsight.core.io.raster.gdal_cube import GdalCube
from bagsight.test.rasters import as_source, bands_of, read, write_envi
from bagsight.test.scenes import write_raster

CUBE = np.random.default_rng(0).integers(1, 250, (6, 7, 3)).astype(np.int16)
NM = np.array([450, 550, 650])


def tile(folder, place, cube=CUBE, **fields):
    info = ["UTM", 1, 1, 500_000 + 14 * place, 5_000_000, 2, 2, 33, "North", "WGS-84"]
    return write_envi(folder / f"tile{place}.img", cube, map_info=info, **fields)


def build(path, *arguments):
    if not shutil.which("gdalbuildvrt") and not os.environ.get("CI"):
        pytest.skip("GDAL's programs are not installed")
    subprocess.run(["gdalbuildvrt", "-q", path, *arguments], check=True)
    return path


@pytest.fixture
def mixed(tmp_path):
    holed = CUBE.copy()
    holed[0, 0] = -9
    first = tile(tmp_path, 0, reflectance_scale_factor=10_000)
    second = tile(tmp_path, 2, holed, reflectance_scale_factor=1000, data_ignore_value=-9)
    expected = np.hstack([CUBE / 10_000, np.full(CUBE.shape, np.nan), holed / 1000])
    expected[0, 14] = np.nan
    return build(tmp_path / "a.vrt", first, second), pytest.approx(expected, nan_ok=True)


def test_each_source_has_its_own_factor_and_gaps_stay_gaps(mixed, log):
    path, expected = mixed
    assert read(path, log) == expected
    assert log.said("each is read with its own")


def test_a_worker_reads_the_same(mixed, monkeypatch):
    path, expected = mixed
    monkeypatch.chdir(path.parent)
    cube = GdalCube(as_source(path.name))
    monkeypatch.chdir(path.parents[1])
    with pickle.loads(pickle.dumps(cube)) as twin:
        assert twin.read(cube.grid.window)[0] == expected
    cube.close()


def test_a_scale_copied_from_the_first_geotiff_is_not_used_for_all(tmp_path):
    for name in ("a.tif", "b.tif"):
        grid = rasterio.Affine(2, 0, 14 * (name == "b.tif"), 0, -2, 100)
        write_raster(tmp_path / name, CUBE, transform=grid)
        with rasterio.open(tmp_path / name, "r+") as file:
            file.scales = [0.01] * 3
    path = build(tmp_path / "a.vrt", tmp_path / "a.tif", tmp_path / "b.tif")
    with rasterio.open(tmp_path / "b.tif", "r+") as file:
        file.scales, file.offsets = [0.02] * 3, [-0.1] * 3
    assert read(path) == pytest.approx(np.hstack([CUBE / 100, CUBE / 50 - 0.1]), abs=1e-6)


def test_each_band_of_a_stack_has_its_sources_scale(tmp_path):
    first = tile(tmp_path, 0, CUBE[..., :1], data_gain_values=[0.5])
    second = tile(tmp_path, 0.0, CUBE[..., 1:2], reflectance_scale_factor=100)
    path = build(tmp_path / "a.vrt", "-separate", first, second)
    assert read(path) == pytest.approx(CUBE[..., :2] * [0.5, 0.01])


def test_virtual_sources_may_differ_from_each_other(tmp_path):
    tiles = [tile(tmp_path, k, reflectance_scale_factor=10 ** (k + 2)) for k in (0, 1)]
    path = build(tmp_path / "a.vrt", *(build(t.with_suffix(".vrt"), t) for t in tiles))
    assert read(path) == pytest.approx(np.hstack([CUBE / 100, CUBE / 1000]))


def test_scales_that_cannot_be_applied_are_refused(mixed, tmp_path):
    message = r"differ in scale: .*tile0\.img, .*tile2\.img\. Build one"
    with pytest.raises(BagsightError, match=message):
        read(build(tmp_path / "outer.vrt", mixed[0]))
    mixed[0].write_text(
        mixed[0].read_text().replace("</VRTRasterBand>", "<Scale>3</Scale></VRTRasterBand>")
    )
    with pytest.raises(BagsightError, match=message):
        read(mixed[0])


def test_sources_must_agree_on_wavelengths(tmp_path):
    first = tile(tmp_path, 0, wavelength=NM)
    path = build(tmp_path / "a.vrt", first, tile(tmp_path, 1, wavelength=NM + 1, bbl=[1, 0, 1]))
    assert bands_of(path).wavelengths.tolist() == [450, 650]
    tile(tmp_path, 1, wavelength=NM[::-1])
    with pytest.raises(BagsightError, match=r"450 nm in .*tile0.* 650 nm in .*tile1"):
        bands_of(path)
    assert bands_of(path, wavelengths="450 550 650").wavelengths.tolist() == [450, 550, 650]
