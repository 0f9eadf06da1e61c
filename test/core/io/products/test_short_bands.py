"""Where one band's file does not reach, the pixel is nodata, however the bands are put together."""

import json

import numpy as np
import pytest
import rasterio
from bagsight.core.workflows import import_product
from bagsight.test.core.io.raster.test_virtual import build
from bagsight.test.rasters import read
from bagsight.test.scenes import GRID, write_raster

CENTRES = {"blue": 0.49, "green": 0.56, "red": 0.66, "nir": 0.84}
GAP = 13  # of 20 columns, so that the band is mostly missing


def write_bands(folder, kind, nodata):
    """Return the files, and the values that they hold, with NaN where the last one falls short."""
    values = np.random.default_rng(0).integers(1, 200, (8, 20, 4)).astype(kind)
    values[3, 15, 3] = values[4, 16, 0] = 0
    files = [folder / f"site_{name}.tif" for name in CENTRES]
    for band, (file, start) in enumerate(zip(files, [0, 0, 0, GAP])):
        place = GRID * rasterio.Affine.translation(start, 0)
        write_raster(file, values[:, start:, band, None], transform=place, nodata=nodata)
    expected = values.astype(float)
    expected[:, :GAP, 3] = np.nan
    return files, expected


def write_item(files, **more):
    assets = {
        name: {"href": file.name, "eo:bands": [{"name": name, "center_wavelength": centre}]}
        for file, (name, centre) in zip(files, CENTRES.items())
    }
    path = files[0].with_name("item.json")
    path.write_text(json.dumps({"stac_version": "1.0.0", "id": "a", "assets": assets | more}))
    return path


@pytest.mark.parametrize(
    ("kind", "nodata"), [("uint8", None), ("int16", -9), ("float32", None), ("float32", -9)]
)
def test_the_gap_is_nodata_and_the_band_and_its_zeros_stay(kind, nodata, tmp_path, log):
    files, expected = write_bands(tmp_path, kind, nodata)
    imported = [tmp_path / "out.vrt", tmp_path / "out.tif"]
    for path in imported:
        import_product(files[0], path)
        with rasterio.open(path) as file:
            seen = np.moveaxis(file.read(masked=True).astype(float).filled(np.nan), 0, -1)
        np.testing.assert_array_equal(seen, expected)
    stack = build(tmp_path / "stack.vrt", "-separate", *files)
    for raster in (files[0], files[3], write_item(files), stack, *imported):
        with log.progress.running():
            np.testing.assert_array_equal(read(raster, log), expected)
    assert log.warned("65% of the pixels lack a value in some band (4)")


def test_a_zero_stays_data_in_a_virtual_raster_with_clouds(tmp_path):
    files, expected = write_bands(tmp_path, "uint16", None)
    classes = np.full((8, 20, 1), 4, np.uint8)
    classes[0], expected[0] = 9, np.nan
    write_raster(tmp_path / "classes.tif", classes)
    import_product(write_item(files, scl={"href": "classes.tif"}), tmp_path / "out.vrt")
    np.testing.assert_array_equal(read(tmp_path / "out.vrt"), expected)


def test_nodata_that_only_a_file_states_counts_in_a_stac_item(tmp_path):
    files, expected = write_bands(tmp_path, "uint8", 7)
    expected[expected == 7] = np.nan
    np.testing.assert_array_equal(read(write_item(files)), expected)
